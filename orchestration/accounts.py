"""Who pays for an agent CLI. It is settled in the shell that starts a run, said, and then held to."""

import hashlib
import os
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from orchestration.agents.protocol import Adapter
from orchestration.process import environment

if TYPE_CHECKING:
    from orchestration.models import Session

OTHER_ACCOUNT = "other_account"  # the name of the failure


@dataclass(frozen=True)
class Paying:
    key: str  # which the CLI prefers to its login, though it is often set for some other program
    routes: list[str]  # these send its requests elsewhere, so the key beside them is meant for it
    others: list[str]


PAYING = {
    "claude": Paying(
        "ANTHROPIC_API_KEY",
        ["ANTHROPIC_BASE_URL", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"],
        ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    ),
    "codex": Paying("CODEX_API_KEY", ["OPENAI_BASE_URL"], []),
}


@dataclass(frozen=True)
class Account:
    variables: list[str]  # none for the CLI's own login
    mark: str  # tells one key from another, and gives neither away

    def __str__(self) -> str:
        return (
            f"the account in {' and '.join(self.variables)} (mark {self.mark})" if self.variables else "its own login"
        )

    def patterns(self, adapter: type[Adapter]) -> list[str]:
        """The adapter's variables, without any that would have somebody else pay."""
        return [*adapter.variables(), *(f"!{name}" for name in _names(adapter) if name not in self.variables)]


def choose(adapter: type[Adapter], search_path: str, prefer: str) -> Account:
    paying, given = PAYING[adapter.program], environment.inherited(adapter.variables())
    names = [name for name in _names(adapter) if given.get(name)]
    incidental = prefer == "login" and paying.key in names and not set(paying.routes) & set(names)
    if incidental and logged_in(adapter, search_path, without=paying.key):
        names.remove(paying.key)
    return _account(names, given)


def logged_in(adapter: type[Adapter], search_path: str, without: str = "") -> bool:
    env = environment.inherited([*adapter.variables(), f"!{without}"]) | {"PATH": search_path}
    if adapter.key_is_set(env):
        return True
    try:
        argv = [adapter.program, *adapter.login_check]
        return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def record(session: "Session", cli: str, account: Account) -> None:
    from orchestration.engine.states import tell  # This module is loaded before Django is set up.

    if (before := recorded(session, cli)) != account:
        said = f"{cli} is paid for by {account}" + (f", and no longer by {before}." if before else ".")
        tell(session, "note", said, cli=cli, account=asdict(account))


def recorded(session: "Session", cli: str) -> Account | None:
    event = session.events.filter(kind="note", data__cli=cli).last()
    return Account(**event.data["account"]) if event else None


def variables(session: "Session", adapter: type[Adapter]) -> list[str]:
    """For an agent that this process starts. It may be a server that was started from another shell."""
    from orchestration.engine.job import PhaseError

    if (cli := adapter.program) not in PAYING:
        return adapter.variables()
    if session.is_away:  # Whoever joined that machine chose its account.
        own = choose(adapter, os.environ.get("PATH", os.defpath), session.config.pay_with)
        record(session, f"{cli} on {socket.gethostname()}", own)
        return own.patterns(adapter)
    if (account := recorded(session, cli)) is None:
        record(session, cli, account := choose(adapter, session.search_path, session.config.pay_with))
    if _account(account.variables, environment.inherited(account.variables)) != account:
        raise PhaseError(
            OTHER_ACCOUNT,
            f"In this run {cli} is paid for by {account}, which the server does not have. Start the server from a "
            f"shell that has it. Or, to change who pays, run `{session.command}` with the server's keys. Then retry.",
            adapter=cli,
        )
    return account.patterns(adapter)


def own_variables(session: "Session", adapter: type[Adapter]) -> list[str]:
    """For a conversation in this process's own terminal, where the CLI itself shows who pays."""
    if adapter.program not in PAYING:
        return adapter.variables()
    return choose(adapter, session.search_path, session.config.pay_with).patterns(adapter)


def _names(adapter: type[Adapter]) -> list[str]:
    """Codex's settings can name further keys, and then its adapter lists them."""
    paying = PAYING[adapter.program]
    further = [name for name in adapter.variables() if adapter.key_is_set({name: "set"})]
    return list(dict.fromkeys([paying.key, *paying.others, *further, *paying.routes]))


def _account(names: list[str], env: Mapping[str, str]) -> Account:
    return Account(names, hashlib.sha256(ascii([env.get(name) for name in names]).encode()).hexdigest()[:6])
