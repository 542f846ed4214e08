"""Who pays for an agent CLI. It is settled in the shell that starts a run."""

import hashlib
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from orchestration.agents.protocol import Adapter
from orchestration.process import environment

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
    return account_in(names, given)


def logged_in(adapter: type[Adapter], search_path: str, without: str = "") -> bool:
    env = environment.inherited([*adapter.variables(), f"!{without}"]) | {"PATH": search_path}
    if adapter.key_is_set(env):
        return True
    try:
        argv = [adapter.program, *adapter.login_check]
        return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _names(adapter: type[Adapter]) -> list[str]:
    """Codex's settings can name further keys, and then its adapter lists them."""
    paying = PAYING[adapter.program]
    further = [name for name in adapter.variables() if adapter.key_is_set({name: "set"})]
    return list(dict.fromkeys([paying.key, *paying.others, *further, *paying.routes]))


def account_in(names: list[str], env: Mapping[str, str]) -> Account:
    return Account(names, hashlib.sha256(ascii([env.get(name) for name in names]).encode()).hexdigest()[:6])
