"""The six files that settings come from. A later one wins, key by key."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from orchestration.config import APP_FILES, FILE, FOLDER, PRO_FILE, Agent, Config, Section
from sdd.errors import BadInput, did_you_mean
from sdd.formats.yaml_text import set_value
from sdd.text import read_text

SEVERAL_APPS = (
    f"Several apps have settings ({APP_FILES}), and none applies here. Start Dera in one's folder to use its own."
)
PLAIN_WORDS = {
    "extra_forbidden": "there is no such setting",
    "model_type": "this takes `key: value` pairs",
    "dict_type": "this takes `key: value` pairs",
    "list_type": "this takes a list, written in the file as [one, two]",
    "string_too_short": "this needs a command",
    "too_short": "this needs a command",
    "bool_parsing": "this takes 'true' or 'false'",
}


@dataclass
class Resolved:
    config: Config
    sources: dict[str, str]  # each dotted key's layer
    files: dict[str, Path]  # of the layers that exist
    notes: list[str] = field(default_factory=list)  # on what has no effect


def user_file() -> Path:
    """`~/.dera/user-config.yaml`, unless another runtime root has its own."""
    usual = Path.home() / ".dera/user-config.yaml"
    own = Path(os.environ.get("DERA_HOME") or usual.parent).expanduser() / usual.name
    return usual if usual.exists() and not own.exists() else own


def app_of(checkout: Path, folder: Path) -> str:
    """The folder under `apps/` that holds `folder`, if any does."""
    parts = folder.resolve().relative_to(checkout).parts if folder.resolve().is_relative_to(checkout) else ()
    return parts[1] if len(parts) > 1 and parts[0] == "apps" else ""


def files(checkout: Path, app: str = "") -> dict[str, Path]:
    """Each layer's file, in order, whether or not it exists. Outside any app, a repository's only one counts."""
    apps = [checkout / APP_FILES.replace("*", app)] if app else list(checkout.glob(APP_FILES))
    return {
        "framework": checkout / FOLDER / "framework-config.yaml",
        "project": checkout / FILE,
        "pro": checkout / PRO_FILE,
        **({"app": apps[0]} if len(apps) == 1 else {}),
        "local": checkout / FOLDER / "local-config.yaml",
        "user": user_file(),
    }


def resolve(checkout: Path, app: str = "") -> Resolved:
    wanted = files(checkout, app)
    found = {layer: path for layer, path in wanted.items() if path.exists()}
    notes = [SEVERAL_APPS] if "app" not in wanted and any(checkout.glob(APP_FILES)) else []
    merged: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for layer, path in found.items():
        values = _parse(read_text(path), path, notes).model_dump(exclude_unset=True)
        for name, agent in values.get("agents", {}).items():
            # One adapter's command and model mean nothing to another.
            earlier = merged.get("agents", {}).get(name, {}).get("adapter")
            if earlier and agent.get("adapter", earlier) != earlier:
                del merged["agents"][name]
                origins = {key: at for key, at in origins.items() if not key.startswith(f"agents.{name}.")}
        merged = _overlay(merged, values)
        origins |= {key: layer for key, value in leaves(values) if value != {}}
    config = Config.model_validate(merged)
    return Resolved(config, {key: origins.get(key, "default") for key, _ in leaves(config.model_dump())}, found, notes)


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from leaves(value, f"{prefix}{key}.") if value and isinstance(value, dict) else [(prefix + key, value)]


def store(path: Path, values: Mapping[str, str]) -> None:
    """Set these dotted keys in one layer's file, keeping all else in it. Nothing is written unless it is valid."""
    text = read_text(path) if path.exists() else ""
    _parse(text, path, [])
    for key, value in values.items():
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", key) or key.partition(".")[0] not in Config.model_fields:
            raise BadInput(f"{key}: there is no such setting.", suggest(key.partition(".")[0], Config.model_fields))
        plain = re.fullmatch(r"(?!null$)\w([\w ./=-]*[\w.])?", value, re.ASCII)
        text = set_value(text, key.split("."), value if plain else json.dumps(value, ensure_ascii=False))
    try:
        _parse(text, path, [])
    except BadInput as error:
        error.line = None  # That line is never written.
        raise
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.strip("\n") + "\n", encoding="utf-8")
    except OSError as error:
        raise BadInput(f"This file cannot be written: {error.strerror}.", "Check its permissions.", path) from None


def _overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    return below | {
        key: _overlay(below.get(key, {}), value) if isinstance(value, dict) else value for key, value in above.items()
    }


def _parse(text: str, path: Path, notes: list[str]) -> Config:
    text = text.replace("\xa0", " ")  # as pasted from a web page
    try:
        # Every scalar stays text until its field says otherwise: `test: true` names a command.
        root, data = yaml.compose(text, yaml.BaseLoader), yaml.load(text, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"This is not valid YAML: {getattr(error, 'problem', error)}."
        raise BadInput(
            problem, "Indent with spaces, and quote values that hold `: `.", path, mark and mark.line + 1
        ) from None
    data = _plain(root, data, path)
    if isinstance(data, dict):
        for key in [key for key in data if not difflib.get_close_matches(key.lower(), Config.model_fields)]:
            notes.append(f"{path}:{_line(root, [key])}: Dera has no setting `{key}`, so it has no effect.")
            del data[key]
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        keys = [str(part) for part in first["loc"]]
        problem = PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Value error, "))
        if first["type"] == "extra_forbidden":
            inner: list[type[Section]] = [Agent, *(each for each in Section.__subclasses__() if each != Config)]
            sections = [Config] if len(keys) == 1 else inner
            remedy = suggest(keys[-1], [name for section in sections for name in section.model_fields])
        else:
            remedy = suggest(str(first["input"]), re.findall(r"'(\w+)'", problem))
        raise BadInput(f"{'.'.join(keys) or 'The file'}: {problem}.", remedy, path, _line(root, keys)) from None


def suggest(typed: str, known: Sequence[str] | Mapping[str, Any]) -> str:
    return did_you_mean(typed.lower(), known, "docs/configuration.md lists the settings.")


def _plain(node: yaml.Node | None, data: Any, path: Path) -> Any:
    """`data` with nulls emptied and `<<` merged. A repeated key is refused, or one of two checks would be dropped."""
    if isinstance(node, yaml.ScalarNode) and node.style is None and data in {"null", "~"}:
        return ""
    if not isinstance(node, yaml.MappingNode):
        return data
    values = {}
    for key, child in node.value:
        if key.value in values:
            raise BadInput(f"`{key.value}` is set twice.", "Keep one of them.", path, key.start_mark.line + 1)
        values[key.value] = _plain(child, data[key.value], path)
    return values.pop("<<") | values if isinstance(values.get("<<"), dict) else values


def _line(node: yaml.Node | None, keys: Sequence[str]) -> int:
    line = 1
    for name in keys:
        for key, child in node.value if isinstance(node, yaml.MappingNode) else []:
            if key.value == name:
                line, node = key.start_mark.line + 1, child
    return line
