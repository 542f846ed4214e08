"""Telling notifiers of checkpoints, blocked tasks and finished runs. Each reads the events at its own pace."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from kb import secrets
from orchestration import disk, vault
from orchestration.models import Checkpoint, Event, Notifier, Session
from orchestration.notices import telegram
from sdd.errors import BadInput

NEWS = Q(kind__in=["checkpoint", disk.LOW]) | Q(
    kind="session", data__status__in=[Session.Status.DONE, Session.Status.INCOMPLETE]
)
OLD = timedelta(days=1)
FIRST_REST, LONGEST_REST = 5, 900  # seconds


class Undelivered(Exception):
    def __init__(self, said: str, retry_after: float = 0) -> None:
        super().__init__(said)
        self.retry_after = retry_after


def due() -> list[Notifier]:
    rested = Notifier.objects.filter(Q(retry_at=None) | Q(retry_at__lte=timezone.now()))
    return [notifier for notifier in rested if _unsent(notifier).exists()]


def catch_up(notifier: Notifier) -> None:
    """A message is sent at least once. After a failure the notifier rests, longer each time."""
    row = Notifier.objects.filter(pk=notifier.pk)
    while event := _unsent(notifier).select_related("session__epic__project").first():
        try:
            _tell(notifier, event)
        except Undelivered as reason:
            rest = max(min(FIRST_REST * 2 ** min(notifier.failures, 10), LONGEST_REST), reason.retry_after)
            again = timezone.now() + timedelta(seconds=rest)
            row.update(failures=notifier.failures + 1, retry_at=again, last_error=str(reason))
            return
        notifier.cursor, notifier.failures = event.pk, 0
        row.update(cursor=event.pk, failures=0, retry_at=None, last_error="")


def send(notifier: Notifier, title: str, body: str, checkpoint: Checkpoint | None = None) -> None:
    title, body = (secrets.scrub(text, guess=False) for text in (title, body))
    try:
        if notifier.chat:
            telegram.say(notifier, f"{title}\n\n{body}", checkpoint)
            return
        import apprise  # It loads a module for each of its services.

        service = apprise.Apprise(vault.unseal(notifier.sealed))
        for each in service:  # A message that is refused for its length would hold up all those after it.
            if each.overflow_mode == apprise.OverflowMode.UPSTREAM:
                each.overflow_mode = apprise.OverflowMode.TRUNCATE
        if not service.notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            raise Undelivered("The service refused the message, or could not be reached.")
    except telegram.TelegramError as error:
        raise Undelivered(str(error), error.retry_after) from None
    except BadInput as error:
        raise Undelivered(str(error)) from None


def question(checkpoint: Checkpoint) -> str:
    problems = [f"- {secrets.scrub(problem, guess=False)[:400]}" for problem in checkpoint.problems[:5]]
    return "\n".join([f"c{checkpoint.pk}: {checkpoint.reason}", *problems])


def _unsent(notifier: Notifier) -> QuerySet[Event]:
    return Event.objects.filter(NEWS, pk__gt=notifier.cursor, created_at__gt=timezone.now() - OLD)


def _tell(notifier: Notifier, event: Event) -> None:
    session, url = event.session, settings.PUBLIC_URL or settings.DERA_URL
    title = " ".join(f"{session.epic.project}: {session.epic.title}".split())[:200]
    if event.kind == "session":
        send(notifier, title, f"{event.message}\nBranch: {session.epic.branch}\n{session.pull_request}".rstrip())
    elif event.kind != "checkpoint":
        send(notifier, title, event.message)
    elif checkpoint := session.checkpoints.filter(pk=event.data["context"]["checkpoint"], answer="").first():
        link = f"\n{url}/inbox/" if url else ""
        send(notifier, title, question(checkpoint) + link, checkpoint)
