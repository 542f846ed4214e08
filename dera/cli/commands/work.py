"""The commands that start work, or show what it would be."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from dera.cli.options import Json, NoBrowser, Repo, open_database

app = typer.Typer()
PlanPath = Annotated[Path, Argument(metavar="PLAN", help="A task_plan.md or tasks.json, or its folder.")]
Tag = Annotated[str, Option(help="The Taskmaster tag. By default, master.", metavar="NAME")]
Yes = Annotated[bool, Option("--yes", help="Answer GO, cost, risk and scope questions; never any other.")]


@app.command("bob")
def ask_bob(
    request: Annotated[list[str] | None, Argument(metavar="[REQUEST]", help="What you want, in a sentence.")] = None,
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
    """Take a request, from whatever state the project is in, to a reviewed pull request."""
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
    """Give one task to one agent, with the checks and both reviews and no planning."""
    open_database()
    from dera.cli import bob

    raise typer.Exit(bob.agent(repo or Path.cwd(), name, " ".join(request), push=push, fresh=fresh, as_json=as_json))


@app.command()
def run(
    plan: PlanPath,
    repo: Repo = None,
    agent: Annotated[str, Option(help="The executor: a definition in .claude/agents/.", metavar="NAME")] = "",
    tag: Tag = "",
    yes: Yes = False,
    push: Annotated[bool, Option("--push", help="Push the branch to origin at the end.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Start another run of this plan.")] = False,
    look_ahead: Annotated[
        int | None, Option(min=0, max=1000, help="Levels of tasks that may start on work under review.", metavar="N")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a plan to a proven branch, or go on with its unfinished run."""
    from orchestration import preflight

    order = preflight.check(plan, repo, tag=tag, agent=agent, push=push, stored=_stored_agents)
    order.look_ahead = look_ahead
    open_database()
    from dera.cli import foreground

    raise typer.Exit(foreground.run(order, fresh=fresh, yes=yes, as_json=as_json))


@app.command()
def demo(as_json: Json = False, no_browser: NoBrowser = False) -> None:
    """Watch a sample project go through the real engine, with a scripted agent."""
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
        float | None, Option(min=0, max=10**6, help="What an agent run costs, for the estimate.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Read a plan and show its graph. Nothing is run."""
    from dera.cli import preview

    preview.show(plan, tag, usd_per_run, as_json=as_json)


def _stored_agents(checkout: Path) -> list[Any]:
    from dera import home

    if not home.root().exists():  # Bad input leaves nothing behind, not even a runtime root.
        return []
    open_database()
    from orchestration.models import Agent

    return Agent.for_checkout(checkout)
