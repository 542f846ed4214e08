"""The settings, and what each may hold. `layers` reads them from their files."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    model_validator,
)

MOST_AHEAD = 1000
FOLDER = ".dera-core"
FILE = f"{FOLDER}/project-config.yaml"
PRO_FILE = "pro/pro-config.yaml"
APP_FILES = "apps/*/dera-app.config.yaml"
# Where a role's settings and definition are looked for, in order.
HANDLES = {
    "develop": ["dev", "develop"],
    "qa": ["qa", "qa-staff-engineer"],
    "review": ["review", "reviewer", "tech-review-conformance", "architect", "kisuke"],
    "quality_gate": ["quality_gate", "architect", "kisuke", "review"],
}


def _report_path(pattern: str) -> str:
    parts = PurePosixPath(pattern).parts
    if not parts or parts[0] == "/" or any(part == ".." or "**" in part != "**" for part in parts):
        raise ValueError("give a path or pattern inside the repository, such as build/reports/*.xml")
    return pattern


Script = Annotated[str, BeforeValidator(lambda value: "\n".join(map(str, value)) if isinstance(value, list) else value)]
Shell = Annotated[Script, StringConstraints(strip_whitespace=True, min_length=1)]
InWorktree = Annotated[str, AfterValidator(_report_path)]
Amount = Annotated[float, Field(gt=0, le=10**9)]
Seconds = Amount


def is_setting(path: str) -> bool:
    """Whether a file in a repository configures Dera, so that no agent may change it."""
    return path.partition("/")[0] == FOLDER or path == PRO_FILE or fnmatchcase(path, APP_FILES)


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _in_the_repository(path: str) -> str:
    if not path or path.startswith(("/", "~")) or ".." in path.split("/"):
        raise ValueError("this takes paths inside the repository, from its root")
    return path


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def drop_empty(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value != ""} if isinstance(data, dict) else data


class Program(Section):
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


class Agent(Program):
    fallback: Annotated[Program, _short_for("adapter")] | None = None

    @model_validator(mode="after")
    def needs_another_adapter(self) -> Self:
        if self.fallback and not self.fallback.adapter:
            raise ValueError("a `fallback` needs an `adapter` or a `command`")
        return self


class Cap(Section):
    usd: Amount = 400
    tokens: PositiveInt = 2_000_000_000
    runs: PositiveInt = 10_000
    hours: Amount = 400


class EpicCap(Cap):
    usd: Amount = 250
    tokens: PositiveInt = 1_000_000_000
    runs: PositiveInt = 5000
    hours: Amount = 200


class TaskCap(Cap):
    usd: Amount = 25
    tokens: PositiveInt = 100_000_000
    runs: PositiveInt = 60
    hours: Amount = 12


class Caps(Section):
    task: TaskCap = TaskCap()
    epic: EpicCap = EpicCap()
    agent: Cap = Cap()
    day: Cap = Cap()


class Sandbox(Section):
    enabled: bool = True
    writable: list[str] = []
    readable: list[str] = []
    hidden: list[str] = []
    env: list[str] = []


class Disk(Section):
    min_free_gb: float = Field(2, ge=0, le=10**9)
    worktree_days: float = Field(7, ge=0, le=36_500)
    log_days: float = Field(30, ge=0, le=36_500)


class Limits(Section):
    agent_seconds: Seconds = 3600
    silence_seconds: Seconds = 1200
    check_seconds: Seconds = 1800
    output_mb: float = Field(200, gt=0, le=10**6)


class Timeouts(Section):
    """Of the six phases of a story."""

    validation: Seconds = 600
    development: Seconds = 7200
    self_healing: Seconds = 1800
    quality_gate: Seconds = 1800
    push: Seconds = 600
    checkpoint: Seconds = 1800


class CodeRabbit(Section):
    enabled: bool = True


class Knowledge(Section):
    enabled: bool = True
    brief_tokens: int = Field(1500, ge=0, le=100_000)
    curation: bool = True
    daily_usd: float = Field(10, ge=0, le=10**9)


class Config(Section):
    user_profile: Literal["bob", "advanced"] = "bob"
    educational_mode: bool = False
    default_model: str = ""
    default_language: str = ""
    setup: Script = ""
    copy_files: list[Annotated[str, AfterValidator(_in_the_repository)]] = []
    checks: Annotated[dict[str, Shell], _short_for("test")] = {}
    reports: Annotated[dict[str, InWorktree], _short_for("test")] = {}
    linters: Annotated[dict[str, Shell], _short_for("lint")] = {}
    coderabbit_integration: Annotated[CodeRabbit, _short_for("enabled")] = CodeRabbit()
    agents: dict[str, Annotated[Agent, _short_for("adapter")]] = {}
    max_parallel: int = Field(4, ge=1, le=64)
    max_checks: int | None = Field(None, ge=1, le=64)
    look_ahead: int = Field(0, ge=0, le=MOST_AHEAD)
    confirm_above_usd: float = Field(5, ge=0, le=10**9)
    pull_request_poll_seconds: Seconds = 60
    kb: Annotated[Knowledge, _short_for("enabled")] = Knowledge()
    sandbox: Sandbox = Sandbox()
    caps: Caps = Caps()
    pay_with: Literal["login", "key"] = "login"
    disk: Disk = Disk()
    limits: Limits = Limits()
    timeouts: Timeouts = Timeouts()

    @property
    def checks_at_once(self) -> int:
        return self.max_checks or max(self.max_parallel, 8)

    def agent(self, names: Sequence[str]) -> Agent:
        """The settings of the first of these names that has any, on top of the default's."""
        default = self.agents.get("default", Agent())
        default = default.model_copy(update={"model": default.model or self.default_model})
        own = next((self.agents[name] for name in names if name in self.agents), default)
        if own.adapter in {None, default.adapter}:
            return default.model_copy(update={name: value for name, value in own if value})
        return own
