import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from orchestration.process.sandbox import Access

MCP_NAME, MCP_URL, MCP_TOKEN = "dera_kb", "DERA_MCP_URL", "DERA_MCP_TOKEN"


class Failure(StrEnum):
    NOT_LOGGED_IN = "not_logged_in"
    NO_CREDIT = "no_credit"
    UNKNOWN_MODEL = "unknown_model"
    USAGE_LIMIT = "usage_limit"
    RATE_LIMIT = "rate_limit"
    PROVIDER_ERROR = "provider_error"
    CONNECTION = "connection"
    CONTEXT_TOO_LONG = "context_too_long"
    CONVERSATION_LOST = "conversation_lost"
    LIMIT_REACHED = "limit_reached"
    UNREADABLE = "unreadable"
    CRASH = "crash"


@dataclass(frozen=True)
class Request:
    role: str
    prompt: str
    worktree: Path
    scratch: Path  # for files that the program reads
    edits: bool  # an executor, as opposed to a reviewer
    system: str = ""  # who the agent is, and the repository's instructions
    task: str | None = None
    criteria: list[dict[str, str]] = field(default_factory=list)
    schema: dict[str, Any] | None = None
    resume: str = ""  # the conversation to continue
    model: str = ""
    command: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    looks: bool = True  # at its folder, with tools
    mcp: str = ""  # the address of Dera's tools, whose credential is in MCP_TOKEN
    searches: bool = False  # the web
    step: str = ""  # within the role
    story: str = ""
    usd: float = 0  # the most that it may spend

    @property
    def whole_prompt(self) -> str:
        """For a program that takes no system prompt apart."""
        return f"{self.system}\n\n{self.prompt}".lstrip()


class Invocation(NamedTuple):
    argv: list[str]
    stdin: str
    env: dict[str, str]


class Entry(NamedTuple):
    """One line of a transcript."""

    kind: Literal["message", "tool", "result", "output", "log"]
    text: str


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None  # None is "unknown", which is not "free"


@dataclass
class Reply:
    text: str = ""
    conversation: str = ""
    model: str = ""
    usage: Usage | None = None  # of the whole conversation so far, as both CLIs report it
    failure: Failure | None = None
    detail: str = ""
    retry_at: datetime | None = None


class Adapter(ABC):
    """One run of one agent: how to start it, and what its output means."""

    program: ClassVar[str] = ""
    login_check: ClassVar[list[str]] = []
    login_remedy: ClassVar[str] = ""
    budgets: ClassVar[bool] = False  # It stops at `Request.usd`.
    reads: ClassVar[list[str]] = []  # the instruction files that it loads by itself when it edits

    def __init__(self) -> None:
        self.reply = Reply()

    @classmethod
    def variables(cls) -> list[str]:
        """Patterns of the environment variables that belong to this agent alone."""
        return []

    @classmethod
    def key_is_set(cls, env: dict[str, str]) -> bool:
        """Whether `env` holds a key that a run would use and that `login_check` would overlook."""
        return False

    @classmethod
    def access(cls) -> Access:
        """Where its login and conversations live."""
        return Access()

    @abstractmethod
    def invocation(self, request: Request) -> Invocation: ...

    @classmethod
    def conversation(cls, name: str, command: list[str], model: str, worktree: Path) -> list[str]:
        """The command with which a person takes over. An agent that keeps no conversation leaves them a shell."""
        return [os.environ.get("SHELL") or "/bin/sh"]

    @abstractmethod
    def feed(self, line: str) -> Iterator[Entry]:
        """Take in one line of standard output."""

    @abstractmethod
    def finish(self, status: int, stderr: str) -> Reply: ...


class JsonLines(Adapter):
    def feed(self, line: str) -> Iterator[Entry]:
        try:
            yield from self.handle(json.loads(line))
        except (ValueError, KeyError, TypeError, AttributeError):  # no event that this version of Dera knows
            yield Entry("log", line)

    @abstractmethod
    def handle(self, event: dict[str, Any]) -> Iterator[Entry]: ...
