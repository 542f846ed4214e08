"""The command line. Each command imports what it needs when it is called, so that `dera --help` is quick."""

import io
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from dera.cli import kb, notify, server
from dera.cli.options import Json, NoBrowser, Repo, open_database
from dera.terminal import put, put_json, say, stop_on_signals
from sdd.errors import BadInput

app = typer.Typer(
    help="Takes a request or a plan to coding agents, and delivers a branch on which every task is proven.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
token = typer.Typer(help="Tokens for the REST API.", rich_markup_mode=None)
app.add_typer(token, name="token")
app.add_typer(kb.app, name="kb")
app.add_typer(notify.app, name="notify")
app.add_typer(server.app)

PlanPath = Annotated[Path, Argument(metavar="PLAN", help="A task_plan.md or tasks.json, or its folder.")]
Tag = Annotated[str, Option(help="The Taskmaster tag. By default, master.", metavar="NAME")]
Run = Annotated[int | None, Option("--run", help="The run's number. By default, the repository's latest.", metavar="N")]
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


@app.command("init")
def onboard(
    repo: Repo = None,
    profile: Annotated[Literal["bob", "advanced"] | None, Option(help="bob is the assisted one.")] = None,
    github: Annotated[bool | None, Option(help="Make a private repository there, and push to it.")] = None,
    yes: Annotated[bool, Option("--yes", help="Take what is detected, without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Set a project up: your profile, the tools, and its set-up and check commands."""
    from dera.cli import init

    init.run(repo or Path.cwd(), profile=profile or "", github=github, yes=yes, as_json=as_json)


@app.command()
def detect(repo: Repo = None, as_json: Json = False) -> None:
    """Say which path Bob would take here, and why."""
    from orchestration.bob import tree

    state = tree.detect(repo or Path.cwd())
    put_json({"path": state.path, "reason": state.reason}) if as_json else put(f"{state.path}: {state.reason}")


@app.command()
def config(
    key: Annotated[str, Argument(help="A dotted key, such as checks.test.")] = "",
    value: Annotated[str | None, Argument(help="To set it to.")] = None,
    layer: Annotated[str, Option(help="Where to set it. By default, user for personal keys and else project.")] = "",
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """Show each setting and the layer that it came from, or set one."""
    from dera.cli import configuring

    configuring.run(repo or Path.cwd(), key, value, layer, as_json=as_json)


@app.command()
def documents(
    name: Annotated[str, Argument(help="A document's path or label, or a story's id.")] = "",
    edit: Annotated[bool, Option("--edit", help="Open it in $EDITOR. Emptying a story removes it.")] = False,
    file: Annotated[Path | None, Option(help="Replace it with this file's text.")] = None,
    repo: Repo = None,
    number: Run = None,
    as_json: Json = False,
) -> None:
    """List, read or edit what Bob's planning wrote."""
    open_database()
    from dera.cli import papers

    papers.run(repo, number, name, edit=edit, file=file, as_json=as_json)


@app.command()
def attach(task: Annotated[str, Argument(help="Its id.")], repo: Repo = None, number: Run = None) -> None:
    """Take over a task's agent conversation in this terminal."""
    open_database()
    from dera.cli import runs

    runs.attach(repo, number, task)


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


@app.command()
def status(
    repo: Repo = None,
    number: Run = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Show what Bob is doing, every second, until Ctrl-C.")] = False,
    detailed: Annotated[
        bool, Option("--detailed", help="With --watch: each agent, why it runs and what is next.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show where a run stands, and why each task waits."""
    open_database()
    from dera.cli import inspect, watching

    if watch or detailed:
        watching.watch(detailed=detailed, as_json=as_json, once=not watch)
    else:
        inspect.status(repo, number, as_json=as_json)


@app.command()
def report(repo: Repo = None, number: Run = None, as_json: Json = False) -> None:
    """Print a run's report in Markdown, with each task's evidence."""
    open_database()
    from dera.cli import inspect

    inspect.report(repo, number, as_json=as_json)


@app.command()
def logs(
    task: Annotated[str, Argument(help="A task's id.")] = "",
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing until it ends.")] = False,
    repo: Repo = None,
    number: Run = None,
) -> None:
    """Print a run's events, or one task's transcripts and check output."""
    open_database()
    from dera.cli import tail

    tail.show(repo, number, task, follow=follow)


@app.command()
def answer(
    checkpoint: Annotated[str, Argument(help="A checkpoint, such as c3, or its task's id.")] = "",
    option: Annotated[str, Argument(help="One of the options that it offers.")] = "",
    comment: Annotated[str, Option("--comment", "-m", help="On a retry, guidance for the agents.")] = "",
    as_json: Json = False,
) -> None:
    """Answer a checkpoint. Without arguments, list those that are open."""
    open_database()
    from dera.cli import asking

    asking.answer(checkpoint, option, comment, as_json=as_json)


@app.command("task")
def steer(
    action: Annotated[Literal["pause", "resume", "retry", "cancel", "message"], Argument()],
    task: Annotated[str, Argument(help="Its id.")],
    text: Annotated[str, Argument(help="For a message: the change that you ask for.")] = "",
    repo: Repo = None,
    number: Run = None,
) -> None:
    """Steer one task."""
    open_database()
    from dera.cli import runs

    runs.steer(repo, number, action, task, text)


@app.command()
def abort(repo: Repo = None, number: Run = None) -> None:
    """End a run. What has landed stays on its branch."""
    open_database()
    from dera.cli import runs

    runs.abort(repo, number)


@app.command()
def mcp(repo: Repo = None) -> None:
    """Serve the knowledge base and the board to your editor, as an MCP server on standard input and output."""
    open_database()
    from dera.cli.knowledge import Shelf

    Shelf(repo or Path.cwd(), as_json=True).serve()


@token.command("create")
def create_token(
    name: str,
    scope: Annotated[
        list[str] | None, Option(help="read, run or answer; may be repeated. By default, read and run.")
    ] = None,
    days: Annotated[int, Option(min=1, max=3650, help="How long it works.")] = 90,
) -> None:
    """Print a new API token, once."""
    open_database()
    from dera.cli import tokens

    tokens.create(name, scope or [], days)


@token.command("list")
def list_tokens() -> None:
    """List the tokens, without their secrets."""
    open_database()
    from dera.cli import tokens

    tokens.show()


@token.command("revoke")
def revoke_token(name: str) -> None:
    """Stop every token of this name from working."""
    open_database()
    from dera.cli import tokens

    tokens.revoke(name)


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check git, the agent CLIs and their logins, the sandbox, Redis and the disk."""
    from dera.cli import health

    raise typer.Exit(health.doctor(as_json=as_json))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def manage(context: typer.Context) -> None:
    """Run a Django management command."""
    from django.core.management import execute_from_command_line

    from dera.launcher import configure

    configure()
    execute_from_command_line(["dera manage", *context.args])


def _stored_agents(checkout: Path) -> list[Any]:
    from dera import home

    if not home.root().exists():  # Bad input leaves nothing behind, not even a runtime root.
        return []
    open_database()
    from orchestration.models import Agent

    return Agent.for_checkout(checkout)


def main() -> None:
    # Many container images turn the bytecode cache off, which has three processes compile Django on every start.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"dera {version('dera-orchestrator')}")
        return
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in {"-h", "--help"}):
        arguments.insert(0, "start")
    stop_on_signals()
    try:
        app(arguments, prog_name="dera")
    except BadInput as error:
        say(f"dera: {error}")
        if "--json" in arguments:
            where = {"file": error.file and str(error.file), "line": error.line}
            print(json.dumps({"status": "error", "error": error.problem, "remedy": error.remedy, **where}))
        sys.exit(2)
