"""The commands that start work, or show what it would be."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from dera.cli.options import Json, NoBrowser, Repo, open_database

app = typer.Typer()
PlanPath = Annotated[
    Path,
    Argument(
        metavar="PLAN",
        help="A plan's file or folder: tasks.md (Spec Kit, Kiro, OpenSpec), tasks.json (Taskmaster), "
        "stories (BMAD, AIOS) or task_plan.md (SDD).",
    ),
]
Tag = Annotated[str, Option(help="The Taskmaster tag. By default, master.", metavar="NAME")]
Yes = Annotated[bool, Option("--yes", help="Say yes to routine questions: going on, cost, risk and scope.")]


@app.command("bob")
def ask_bob(
    request: Annotated[list[str] | None, Argument(metavar="REQUEST", help="What you want, in a sentence.")] = None,
    repo: Repo = None,
    yes: Yes = False,
    push: Annotated[bool, Option("--push", help="Confirm the first push in advance.")] = False,
    session: Annotated[
        Literal["continue", "review", "restart", "discard", "new"] | None,
        Option(help="What to do with an earlier session.", case_sensitive=False),
    ] = None,
    number: Annotated[int | None, Option("--run", help="Go on with this run.", metavar="N")] = None,
    workflow: Annotated[
        Literal["brownfield", "enhancement", "greenfield"] | None, Option(help="Take this path, whatever is detected.")
    ] = None,
    onboarding: Annotated[bool, Option("--onboarding", help="Go through the set-up again first.")] = False,
    educational: Annotated[bool | None, Option(help="Explain each step, in this session.")] = None,
    as_json: Json = False,
) -> None:
    """Plan a request, build it, and deliver a branch or pull request.

    Bob starts from whatever state the project is in. The same command goes on with an unfinished request.
    """
    open_database()
    from dera.cli import bob
    from orchestration.bob.requests import Wish, clean

    text = clean(" ".join(request)) if request else ""
    wish = Wish(repo or Path.cwd(), text, workflow or "", yes, push, educational)
    raise typer.Exit(bob.run(wish, number=number, choice=session or "", onboarding=onboarding, as_json=as_json))


@app.command()
def agent(
    name: Annotated[str, Argument(help="dev, another of Bob's agents, or one that you have defined.")],
    request: Annotated[list[str], Argument(help="What it is to do.")],
    repo: Repo = None,
    push: Annotated[bool, Option("--push", help="Push the branch to origin at the end.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Do it again, even if it was done before.")] = False,
    as_json: Json = False,
) -> None:
    """Give one task to one agent, with no planning.

    It goes through the checks and both reviews, like any task.
    """
    open_database()
    from dera.cli import bob

    raise typer.Exit(bob.agent(repo or Path.cwd(), name, " ".join(request), push=push, fresh=fresh, as_json=as_json))


@app.command()
def run(
    plan: PlanPath,
    repo: Repo = None,
    agent: Annotated[
        str, Option(help="Who writes the code: claude, codex, or an agent that you have defined.", metavar="NAME")
    ] = "",
    tag: Tag = "",
    yes: Yes = False,
    push: Annotated[bool, Option("--push", help="Push the branch to origin at the end.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="End this plan's run, and start another from HEAD.")] = False,
    look_ahead: Annotated[
        int | None, Option(min=0, max=1000, help="Levels of tasks that may start on work under review.", metavar="N")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run your own plan, or go on with its unfinished run."""
    from orchestration import preflight

    order = preflight.check(plan, repo, tag=tag, agent=agent, push=push, stored=_stored_agents)
    order.look_ahead = look_ahead
    open_database()
    from dera.cli import foreground

    raise typer.Exit(foreground.run(order, fresh=fresh, yes=yes, as_json=as_json))


@app.command()
def demo(as_json: Json = False, no_browser: NoBrowser = False) -> None:
    """Watch a scripted agent build a sample project, at no cost.

    It needs no login. The engine, git and the checks are real.
    """
    from dera.demo import sample
    from orchestration import preflight

    order = preflight.check(*sample.create())
    open_database()
    from dera.cli import foreground

    raise typer.Exit(foreground.run(order, as_json=as_json, browser=not (as_json or no_browser), linger=not as_json))


@app.command("plan")
def show_plan(
    plan: PlanPath,
    tag: Tag = "",
    usd_per_run: Annotated[
        float | None, Option(min=0, max=10**6, help="What an agent run costs, for the estimate.", metavar="USD")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a plan's order and likely cost, without running it."""
    from dera.cli import preview

    preview.show(plan, tag, usd_per_run, as_json=as_json)


def _stored_agents(checkout: Path) -> list[Any]:
    from dera import home

    if not home.root().exists():  # Bad input leaves nothing behind, not even a runtime root.
        return []
    open_database()
    from orchestration.models import Agent

    return Agent.for_checkout(checkout)
