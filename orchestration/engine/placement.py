"""Which worker runs each attempt. A slot that comes free goes to the project that has the fewest."""

from collections import Counter
from functools import partial

from django.db import transaction
from django.db.models import F, OuterRef, Q, Subquery
from django.utils import timezone

from orchestration.engine import chains
from orchestration.engine.states import one_at_a_time
from orchestration.models import LIVE, Attempt, Worker
from sdd.models import EDITING, Phase

WITH_AN_AGENT = {Phase.VALIDATION, Phase.REDRAFT, Phase.SELF_HEALING, Phase.QUALITY_GATE}  # of a story's phases
HOLDS_A_SLOT = {*WITH_AN_AGENT, *EDITING, Phase.PLAN, Phase.CHECK, Phase.QA, Phase.REVIEW}
# The others need the user's repository, and run where that is.
ANYWHERE = {*EDITING, Phase.CHECK, Phase.QA, Phase.REVIEW, Phase.LAND}
CUT_SHORT = {Attempt.Outcome.INTERRUPTED, Attempt.Outcome.LOST}
OF_A_SERVER_WITH_NONE = 8  # slots, for what can run nowhere else


def assign() -> None:
    """Give queued attempts to the workers that have room, and send them. Calling it again changes nothing."""
    present = Worker.objects.filter(Worker.present(), draining=False)
    queued = Attempt.objects.filter(LIVE, ~Q(worker__in=present.values("root")), token="").exclude(phase=Phase.ATTACH)
    if not queued.exists():
        return
    last = Attempt.objects.filter(task=OuterRef("task")).exclude(token="").order_by("-pk")
    waiting = queued.select_related("session__epic").annotate(
        before=Subquery(last.values("worker")[:1]), ended=Subquery(last.values("outcome")[:1])
    )
    with transaction.atomic():
        one_at_a_time()
        workers = list(present)
        holding = Attempt.objects.filter(LIVE, ~Q(token="") | Q(worker__in=[worker.root for worker in workers]))
        held = list(holding.filter(phase__in=HOLDS_A_SLOT).values_list("worker", F("session__epic__project")))
        load, share = Counter(worker for worker, _ in held), Counter(project for _, project in held)
        left = list(waiting.select_for_update(of=["self"], skip_locked=True, no_key=True))
        while left:
            left.remove(attempt := min(left, key=lambda each: (share[each.session.epic.project_id], each.pk)))
            if worker := _choose(attempt, attempt.before, attempt.ended, workers, load):
                attempt.worker = worker.root
                Attempt.objects.filter(pk=attempt.pk).update(worker=worker.root, published_at=timezone.now())
                load[worker.root] += attempt.phase in HOLDS_A_SLOT
                share[attempt.session.epic.project_id] += attempt.phase in HOLDS_A_SLOT
                transaction.on_commit(partial(chains.publish, attempt))


def _choose(attempt: Attempt, before: str, ended: str, workers: list[Worker], load: Counter[str]) -> Worker | None:
    """A task stays with the worker that has its worktree and its conversation, while that has room."""
    session = attempt.session
    if session.roams and attempt.phase in ANYWHERE:
        slots = {w: w.slots for w in workers if w.slots and (w.confines or not session.is_confined)}
    else:
        slots = {w: w.slots or OF_A_SERVER_WITH_NONE for w in workers if w.root == session.home}
    if ended in CUT_SHORT:  # Edits may be on that machine alone.
        slots = {worker: most for worker, most in slots.items() if worker.root == before} or slots
    free = [w for w, most in slots.items() if load[w.root] < most or attempt.phase not in HOLDS_A_SLOT]
    return min(free, key=lambda w: (w.root != before, load[w.root] / slots[w], w.pk), default=None)
