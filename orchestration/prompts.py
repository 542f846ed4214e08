"""Agent prompts: Jinja templates under templates/prompts, which a project may override by name."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, DictLoader, FileSystemLoader, StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from kb.markers import PLACEHOLDER
from orchestration.config import FOLDER
from orchestration.paths import TEMPLATES
from sdd.errors import BadInput
from sdd.text import read_text


def render(name: str, overridden: Mapping[str, str], **context: Any) -> str:
    return _environment(tuple(overridden.items())).get_template(f"{name}.md").render(context).strip() + "\n"


def overrides(checkout: Path) -> dict[str, str]:
    found = {}
    for file in sorted((checkout / FOLDER / "prompts").glob("*.md")):
        found[file.name] = PLACEHOLDER.sub(r'{{ "\g<0>" }}', read_text(file))  # It is no Jinja, and is filled in later.
        try:
            _environment(()).parse(found[file.name])
        except TemplateSyntaxError as error:
            raise BadInput(
                f"This prompt is not a valid template: {error.message}", "Mend it.", file, error.lineno
            ) from None
    return found


def fenced(text: str, language: str = "") -> str:
    """`text` in a code fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


@lru_cache(maxsize=16)
def _environment(overridden: tuple[tuple[str, str], ...]) -> SandboxedEnvironment:
    loader = ChoiceLoader([DictLoader(dict(overridden)), FileSystemLoader(TEMPLATES / "prompts")])
    environment = SandboxedEnvironment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"fenced": fenced, "json": partial(json.dumps, ensure_ascii=False)}
    return environment
