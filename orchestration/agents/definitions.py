"""The user's own agent definitions: Markdown files, with YAML front matter, as Claude Code has them."""

import re
from contextlib import suppress
from pathlib import Path

import yaml
from pydantic import BaseModel

from sdd.text import read_text

FOLDERS = [".claude/agents", ".dera-core/development/agents"]  # The later one wins.


class Definition(BaseModel):
    prompt: str
    model: str = ""
    tools: list[str] = []


def find(checkout: Path) -> dict[str, Definition]:
    """Every definition, by its file's name and by the name in its front matter."""
    found = {}
    for folder in [Path.home() / FOLDERS[0], *(checkout / name for name in FOLDERS)]:
        for file in sorted(folder.rglob("*.md")):
            parts = re.fullmatch(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", text := read_text(file), re.DOTALL)
            fields = _front_matter(parts[1]) if parts else {}
            model = fields.get("model", "")
            found[file.stem] = found[fields.get("name", file.stem)] = Definition(
                prompt=(parts[2] if parts else text).strip(),
                model="" if model == "inherit" else model,
                tools=[
                    name
                    for name in re.findall(r"[\w*]+", re.sub(r"\(.*?\)", "", fields.get("tools", "")))
                    if name != "*"
                ],
            )
    return found


def _front_matter(text: str) -> dict[str, str]:
    """Key by key, because descriptions with colons and examples often make the whole of it invalid YAML."""
    fields: dict[str, str] = {}
    for entry in re.findall(r"^(?:name|model|tools):.*(?:\n[ \t-].*)*", text, re.MULTILINE):
        with suppress(yaml.YAMLError, AttributeError):
            fields |= {key: str(value) for key, value in yaml.safe_load(entry).items() if value}
    return fields
