"""A project's settings: `.dera-core/project-config.yaml`."""

import difflib
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from sdd.errors import BadInput
from sdd.text import read_text

FOLDER = ".dera-core"
FILE = f"{FOLDER}/project-config.yaml"
# Where a role's settings and definition are looked for, in order.
HANDLES = {
    "develop": ["dev", "develop"],
    "qa": ["qa", "qa-staff-engineer"],
    "review": ["review", "reviewer", "tech-review-conformance", "architect", "kisuke"],
    "quality_gate": ["quality_gate", "architect", "kisuke", "review"],
}

Script = Annotated[str, BeforeValidator(lambda value: "\n".join(map(str, value)) if isinstance(value, list) else value)]
Shell = Annotated[Script, StringConstraints(strip_whitespace=True, min_length=1)]
PLAIN_WORDS = {
    "extra_forbidden": "there is no such setting",
    "model_type": "this takes `key: value` pairs",
    "dict_type": "this takes `key: value` pairs",
    "string_too_short": "this needs a command",
    "too_short": "this needs a command",
}


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def drop_empty(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value != ""} if isinstance(data, dict) else data


class Agent(Section):
    adapter: Literal["claude", "codex", "command"] | None = None
    command: Annotated[list[str], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)] = []
    model: str = ""

    @model_validator(mode="after")
    def needs_a_command(self) -> Self:
        if self.command and self.adapter is None:
            self.adapter = "command"
        if self.adapter == "command" and not self.command:
            raise ValueError("the command adapter needs a `command`")
        return self


class Sandbox(Section):
    enabled: bool = True
    writable: list[str] = []
    env: list[str] = []


class Limits(Section):
    agent_seconds: float = Field(3600, gt=0)
    silence_seconds: float = Field(1200, gt=0)
    check_seconds: float = Field(1800, gt=0)
    output_mb: float = Field(200, gt=0)


class Config(Section):
    setup: Script = ""
    checks: Annotated[dict[str, Shell], _short_for("test")] = {}
    agents: dict[str, Annotated[Agent, _short_for("adapter")]] = {}
    max_parallel: int = Field(4, ge=1, le=64)
    look_ahead: int = Field(0, ge=0)
    default_language: str = ""
    sandbox: Sandbox = Sandbox()
    limits: Limits = Limits()

    def agent(self, names: Sequence[str]) -> Agent:
        """The settings of the first of these names that has any, on top of the default's."""
        default = self.agents.get("default", Agent())
        own = next((self.agents[name] for name in names if name in self.agents), default)
        if own.adapter in {None, default.adapter}:
            return default.model_copy(update=own.model_dump(exclude_defaults=True))
        return own


def load(checkout: Path) -> tuple[Config, list[str]]:
    """The project's settings, and notes on what in them has no effect."""
    path = checkout / FILE
    if not path.exists():
        return Config(), []
    text = read_text(path).replace("\xa0", " ")  # as pasted from a web page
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
    notes = []
    if isinstance(data, dict):
        for key in [key for key in data if not difflib.get_close_matches(key.lower(), Config.model_fields)]:
            notes.append(f"{path}:{_line(root, [key])}: Dera has no setting `{key}`, so it has no effect.")
            del data[key]
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        keys = [str(part) for part in first["loc"]]
        known = [name for section in (Config, Agent, Sandbox, Limits) for name in section.model_fields]
        near = difflib.get_close_matches(keys[-1].lower(), known) if first["type"] == "extra_forbidden" else []
        problem = PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Value error, "))
        remedy = f"Did you mean `{near[0]}`?" if near else "docs/configuration.md lists the settings."
        raise BadInput(f"{'.'.join(keys) or 'The file'}: {problem}.", remedy, path, _line(root, keys)) from None
    if config.look_ahead:
        notes.append(f"{path}: look_ahead has no effect in this version; a task waits for its dependencies to land.")
    return config, notes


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
