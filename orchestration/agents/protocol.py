import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from fnmatch import fnmatch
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


def store_access(
    folder: Path, *, settings: dict[str, str | None], login: str, conversations: str, state: list[str]
) -> Access:
    """Open a CLI's folder for its own state, and keep shut what the user's own sessions would load from there.

    The folder itself has to be writable, since a login is refreshed by renaming files under a lock. So `settings` that
    do not exist yet are made empty (a text, or None for a folder): otherwise an agent could make them. Other files are
    read-only, and other folders start empty and are thrown away.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, empty in settings.items():
        if empty is None and not (folder / name).is_symlink():
            (folder / name).mkdir(exist_ok=True)
        elif empty is not None and not (folder / name).exists():
            (folder / name).write_text(empty)
    (folder / conversations).mkdir(exist_ok=True)
    state = [conversations, f"{login}*", *state]
    others = [entry for entry in folder.iterdir() if not any(fnmatch(entry.name, pattern) for pattern in state)]
    hidden = [entry for entry in others if entry.is_dir() and not entry.is_symlink() and entry.name not in settings]
    readable = [entry for entry in others if entry not in hidden]
    if links := [entry for entry in others if entry.is_symlink()]:
        # A link cannot be made read-only in a writable folder. So the agent gets a throwaway one, with two real parts.
        return Access([folder], readable, [folder / login, folder / conversations], links)
    return Access(hidden, readable, [folder])
