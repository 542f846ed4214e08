"""A run keeps the set-up that it began with, until a person has it read again."""

from orchestration import payers
from orchestration.agents import definitions
from orchestration.config import HANDLES
from orchestration.models import Agent, Session
from orchestration.setup import Setup, executor_names, read
from sdd import team


def reread(session: Session, search_path: str = "") -> Setup:
    """The set-up as the user has it now. Only a person's own act, a retry or a new `dera run`, comes here."""
    setup = read(
        session.checkout.path,
        search_path or session.search_path,
        Agent.for_checkout(session.checkout.path),
        session.app,
    )
    if not search_path and not setup.config.agent(["default"]).adapter:
        setup.config.agents.setdefault("default", session.config.agent(["default"]).model_copy())
    setup.choose_programs(session.checkout.path, _executors(session))
    if not search_path and setup.config.pay_with == session.config.pay_with:
        setup.accounts = {}  # An answer can come from any shell, or from the server, and does not choose who pays.
    return setup


def apply(session: Session, setup: Setup) -> None:
    configuration = setup.config.model_dump()
    if not setup.config.checks and session.configuration:  # Those that were detected stay fixed.
        configuration |= {"checks": session.config.checks, "setup": setup.config.setup or session.config.setup}
    used = {name for names in [*map(executor_names, _executors(session)), *HANDLES.values()] for name in names}
    session.configuration, session.prompts, session.search_path = configuration, setup.prompts, setup.search_path
    session.app = setup.app
    session.definitions = {
        name: found.model_dump() for name, found in setup.definitions.items() if name in used or session.is_bobs
    }
    for name in _of_stories(session) if not session.is_bobs else ():
        if (member := team.TEAM.get(team.handle(name))) and not session.definitions.keys() & executor_names(name):
            session.definitions[name] = definitions.Definition(prompt=member.about).model_dump()
    session.save(update_fields=["configuration", "prompts", "search_path", "definitions", "app"])
    for cli, account in setup.accounts.items():
        payers.record(session, cli, account)


def _executors(session: Session) -> set[str]:
    named = {name or session.agent for name in session.tasks.values_list("agent", flat=True).order_by().distinct()}
    return named | set(team.TEAM if session.is_bobs else _of_stories(session))


def _of_stories(session: Session) -> set[str]:
    return {name for names in session.stories.values_list("executor", "quality_gate") for name in names}
