"""Following a run to its end, on the running server or on a stack of its own."""

import os
import select
import sys
import time
import webbrowser
from contextlib import suppress

from rich.console import Console
from rich.live import Live

from dashboard import signin
from dera import notifying
from dera.cli import asking
from dera.cli.panel import panel
from dera.cli.runs import operator, refusals
from dera.launcher import guests, serve
from dera.launcher.stack import Stack, running, running_url
from dera.launcher.supervisor import GaveUp
from dera.terminal import inert, is_interactive, put, put_json, say
from orchestration import intake, replanning, summary
from orchestration.bob import surface
from orchestration.bob.exports import Exporter
from orchestration.engine import control
from orchestration.engine.states import Refused
from orchestration.git.run import GitError
from orchestration.models import LIVE, Attempt, Checkpoint, Session
from orchestration.notices import herald
from orchestration.preflight import Order
from orchestration.setup import CLIS
from sdd.errors import BadInput
from sdd.models import Status
from sdd.plan import Mark

POLL = 0.1
REDRAW = 0.5
STOPPED = [Session.Status.WAITING, Session.Status.PAUSED]
EXIT_STATUS: dict[str, int] = {Session.Status.DONE: 0, Session.Status.WAITING: 3, Session.Status.PAUSED: 3}


def run(order: Order, *, fresh: bool = False, yes: bool = False, **how: bool) -> int:
    with refusals():
        session = intake.take(order, operator(), fresh=fresh, yes=yes)
    return follow(session, **how)


def follow(session: Session, *, as_json: bool, browser: bool = False, linger: bool = False) -> int:
    """`linger` keeps the server up afterwards, for a person to look around."""
    # An agent CLI asks for Dera's tools as it starts, and a person may open the board at once.
    visited = is_interactive() or any(agent.adapter in CLIS for agent in session.config.agents.values())
    with Stack(any_port=True, lazy=not visited) as stack:
        follower = Follower(session, stack, browser=browser)
        try:
            with guests.attending():
                follower.follow()
        except GaveUp as reason:
            say(f"dera: {reason}")
            if as_json:
                put_json(summary.as_json(summary.summarise(session)) | {"status": "failed", "error": str(reason)})
            return 1
        except KeyboardInterrupt:
            if session.status == Session.Status.RUNNING:  # One that only waits goes on when it is answered.
                control.pause(session.pk, operator())
            say("Paused, with all work kept. The same command goes on from here.")
            return 130
        conclude(follower.session, as_json=as_json)
        if linger and follower.interactive and stack.children:
            say(f"The server stays up until Ctrl-C: {signin.way_in(running_url())}")
            with suppress(KeyboardInterrupt):
                serve.keep_up(stack)
        _serve_guests(stack)
        stack.stop(gently=Attempt.objects.filter(LIVE).exists() or session.status == Session.Status.ABORTED)
        if stack.url:
            Exporter().refresh()  # The worker was stopped before it could say that the run has ended.
            for notifier in herald.due():
                notifying.wake(notifier.pk)
    return EXIT_STATUS.get(session.status, 1)


def _serve_guests(stack: Stack) -> None:
    def needed() -> bool:
        return bool(stack.children) and guests.any_left() and Attempt.objects.filter(LIVE).exists()

    if needed():
        say("Another run uses this server, so it stays up for now. Ctrl-C hands that run over to its own command.")
    with suppress(KeyboardInterrupt, GaveUp):
        while needed():
            stack.supervise()
            time.sleep(POLL)


class Follower:
    def __init__(self, session: Session, stack: Stack, *, browser: bool) -> None:
        self.session, self.stack, self.browser = session, stack, browser
        self.interactive = is_interactive()
        self.console = Console(stderr=True)
        self.live = Live(console=self.console, auto_refresh=False, transient=True, redirect_stdout=False)
        self.url = self.footer = ""
        self.drawn = 0.0
        # A run that is continued does not tell its whole past again.
        begun = session.attempts.exclude(token="").order_by("-pk").first()
        last = session.events.filter(created_at__lte=begun.ended_at or begun.started_at).last() if begun else None
        self.seen = last.pk if last else 0
        self.outdated = list(
            session.events.filter(kind="session", data__status__in=STOPPED).values_list("pk", flat=True)
        )

    def follow(self) -> None:
        try:
            while True:
                self.session.refresh_from_db()
                self._tell_events()
                busy = self.session.status == Session.Status.RUNNING or self.session.attempts.filter(LIVE).exists()
                if not busy and not self._stays():
                    self.session.refresh_from_db()
                    if self.session.status != Session.Status.RUNNING:
                        return
                self._keep_a_server()
                stalled = not busy and self.session.status == Session.Status.WAITING
                if stalled and (asked := surface.in_order(self.session.checkpoints.filter(answer=""))):
                    self._ask(asked[0])
                else:
                    self._draw()
                    time.sleep(POLL)
        finally:
            self.live.stop()

    def _stays(self) -> bool:
        """A terminal waits for answers, and through a pause from elsewhere. The answer PAUSE means goodbye."""
        session = self.session
        if session.status == Session.Status.PAUSED and self.interactive:
            last = session.events.filter(kind="decision").latest("pk")
            return not last.data["decision"].startswith(f"{Checkpoint.Option.PAUSE} at")
        return self.interactive and session.status in Session.UNFINISHED

    def _keep_a_server(self) -> None:
        """Also takes over when the process whose stack this run had joined has ended."""
        for news in self.stack.supervise():
            self._print(news)
        url = running_url() or (running_url() if not self.stack.url and self.stack.start() else "")
        if url and url != self.url:
            self.url = url
            if not self.stack.url:
                self._print("Joining the server that is already up. Agents get their keys from its environment.")
            elif others := Session.objects.filter(status=Session.Status.RUNNING).exclude(pk=self.session.pk):
                self._print(f"Unfinished, and going on as well: {'; '.join(map(str, others))}")
            # A link that signs in is for a person's terminal, never for a log.
            passwords = running().get("passwords", False)
            link = signin.way_in(url, passwords=passwords) if self.interactive else f"{url} (`dera link` signs you in)"
            self.footer = f"Board and admin: {link}"
            if not self.interactive:
                say(self.footer)
            elif self.browser:
                webbrowser.open(signin.way_in(url, passwords=passwords))

    def _tell_events(self) -> None:
        news = self.session.events.filter(pk__gt=self.seen).exclude(pk__in=self.outdated)
        for event in news.exclude(kind__in=["agent_started", "agent_ended", "branch"]):
            self.seen = event.pk
            if self.interactive and event.kind == "checkpoint" and self.session.status == Session.Status.RUNNING:
                self._print(asking.describe(self.session.checkpoints.get(pk=event.data["context"]["checkpoint"])))
            elif not self.interactive or event.kind not in {"task", "story"}:
                said = f"Note: {event.message}" if event.kind == "note" else event.message
                self._print(f"{event.created_at.astimezone():%H:%M:%S} {said}")

    def _print(self, text: str) -> None:
        self.console.print(inert(text), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _draw(self) -> None:
        if self.interactive and time.monotonic() - self.drawn > REDRAW:
            self.live.start()
            self.live.update(panel(self.session, self.footer, max(self.console.height - 8, 3)), refresh=True)
            self.drawn = time.monotonic()

    def _ask(self, checkpoint: Checkpoint) -> None:
        """Take an answer from the keyboard, unless one comes first from the admin or another terminal."""
        self.live.stop()
        say(f"\n{asking.describe(checkpoint)}\n{self.footer}")
        print(f"Answer ({'/'.join(checkpoint.offered)}), then any comment: ", end="", file=sys.stderr, flush=True)
        while Checkpoint.objects.filter(pk=checkpoint.pk, answer="", session__status=Session.Status.WAITING).exists():
            self._keep_a_server()
            if select.select([sys.stdin], [], [], REDRAW)[0]:
                line = os.read(sys.stdin.fileno(), 1 << 16).decode(errors="replace")
                self.interactive = bool(line)  # Ctrl-D leaves the question open.
                option, _, comment = line.strip().partition(" ")
                try:
                    if option:
                        asking.give(checkpoint, option.rstrip(":,"), comment)
                except (Refused, BadInput) as refusal:
                    say(str(refusal))
                return
        say("")


def conclude(session: Session, *, as_json: bool) -> int:
    facts, epic, trunk = summary.summarise(session), session.epic, session.trunk
    brought, status = [*trunk.plan_files, *trunk.documents.values()], EXIT_STATUS.get(session.status, 1)
    merge = ""
    with suppress(GitError):  # The user may have deleted the branch.
        merge = session.checkout.merge_command(epic.branch, brought) if epic.delivered != epic.base else ""
        merge = merge and replanning.merge_preparation(session) + merge
    for checkpoint in surface.in_order(session.checkpoints.filter(answer="")):
        say(f"\n{asking.describe(checkpoint)}")
    if as_json:
        put_json(summary.as_json(facts) | {"merge": merge or None})
        return status
    unverified = [task["id"] for task in facts["tasks"] if task["commit"] and not task["verified"]]
    worth_merging = merge and (session.ended_at or session.tasks.filter(status=Status.DONE, mark=Mark.OPEN).exists())
    lines = [
        *([f"Unverified, since checks were waived: {', '.join(unverified)}"] if unverified else []),
        *(
            f"Not proven, so left open: {box['text']}"
            for box in facts["completion"]
            if session.ended_at and not box["proven"]
        ),
        *(f"Paused:  dera task resume {task['id']}" for task in facts["tasks"] if task["status"] == "paused"),
        f"Branch:  {epic.branch}",
        *([f"Review:  {session.pull_request}"] if session.pull_request else []),
        *([f"Merge:   {merge}"] if worth_merging else []),
        f"Report:  dera report --run {session.pk}",
        *([f"Go on:   {session.command}"] if session.status in Session.UNFINISHED else []),
        *(["Again:   add --fresh to start another run"] if status == 1 and not session.is_bobs else []),
    ]
    put("")
    Console().print(panel(session))
    put("\n".join(lines))
    return status
