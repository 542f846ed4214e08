"""The account that pays for each agent CLI in a run is said, and then held to."""

import socket
from dataclasses import asdict

from orchestration.accounts import OTHER_ACCOUNT, PAYING, Account, account_in, choose
from orchestration.agents.protocol import Adapter
from orchestration.engine.job import PhaseError
from orchestration.engine.states import tell
from orchestration.models import Session
from orchestration.process import environment


def record(session: Session, cli: str, account: Account) -> None:
    if (before := recorded(session, cli)) != account:
        said = f"{cli} is paid for by {account}" + (f", and no longer by {before}." if before else ".")
        tell(session, "note", said, cli=cli, account=asdict(account))


def recorded(session: Session, cli: str) -> Account | None:
    event = session.events.filter(kind="note", data__cli=cli).last()
    return Account(**event.data["account"]) if event else None


def variables(session: Session, adapter: type[Adapter]) -> list[str]:
    """For an agent that this process starts. It may be a server that was started from another shell."""
    if (cli := adapter.program) not in PAYING:
        return adapter.variables()
    if session.is_away:  # Whoever joined that machine chose its account.
        own = choose(adapter, environment.own_path(), session.config.pay_with)
        record(session, f"{cli} on {socket.gethostname()}", own)
        return own.patterns(adapter)
    if (account := recorded(session, cli)) is None:
        record(session, cli, account := choose(adapter, session.search_path, session.config.pay_with))
    if account_in(account.variables, environment.inherited(account.variables)) != account:
        raise PhaseError(
            OTHER_ACCOUNT,
            f"In this run {cli} is paid for by {account}, which the server does not have. Start the server from a "
            f"shell that has it. Or, to change who pays, run `{session.command}` with the server's keys. Then retry.",
            adapter=cli,
        )
    return account.patterns(adapter)


def own_variables(session: Session, adapter: type[Adapter]) -> list[str]:
    """For a conversation in this process's own terminal, where the CLI itself shows who pays."""
    if adapter.program not in PAYING:
        return adapter.variables()
    return choose(adapter, session.search_path, session.config.pay_with).patterns(adapter)
