"""What raises the surface criteria: a plan, its estimate, a task's diff and a push."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from kb import secrets
from orchestration.bob import destructive, drafts, estimate
from orchestration.bob.surface import FIRST_PUSH, Kind, Signal
from orchestration.models import Session
from sdd.drafts import StorySpec
from sdd.gates import covers, is_code, is_test, overlap
from sdd.models import Status, Story, Task
from sdd.text import printable

OVERRUN = 1.5  # An estimate that was accepted is put again once it has grown by this much.
EXTRA_FILES = 5  # Scope has grown past this many undeclared files, or twice the declared ones if that is more.
REMOVED_LINES = 1000
LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|go\.sum)$")
SENSITIVE = re.compile(
    r"(^|[/_.-])(o?auth[nz]?|authentication|authori[sz]ation|login|passwords?|permissions?|secrets?|credentials?|crypto"
    r"|payments?|billing|migrations?)([/_.-]|$)|^\.github/|^\.gitlab-ci|\.tf$",
    re.IGNORECASE,
)
IN_TESTS = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*\.py$")


def of_request(session: Session) -> Iterator[Signal]:
    if risk := session.request.risk:
        yield Signal(Kind.RISK, "risk", f"High risk: {risk}")
    yield from of_cost(session)


def of_cost(session: Session) -> Iterator[Signal]:
    total = estimate.total(session)
    accepted = max((float(key.removeprefix("usd:")) for key in session.granted if key.startswith("usd:")), default=0)
    if total is not None and total > max(session.config.confirm_above_usd, accepted * OVERRUN):
        yield Signal(Kind.COST, f"usd:{total:.2f}", f"Going by this project's runs, it will cost about ${total:.2f}.")


def of_draft(story: StorySpec) -> Iterator[Signal]:
    for action in story.destructive:
        yield Signal(Kind.DESTRUCTIVE, f"destroys:{story.id}:{action}", f"{story.id} is destructive: {action}")
    if story.risk == "high":
        yield Signal(Kind.RISK, f"risk:{story.id}", f"{story.id} has a high risk: {story.title}")


def of_plan(session: Session, stories: Sequence[StorySpec]) -> Iterator[Signal]:
    yield from of_request(session)
    for story in stories:
        yield from of_draft(story)


def of_story(session: Session, story: Story) -> Iterator[Signal]:
    """Before its executor starts. A redraft may have changed what was approved."""
    yield from of_draft(story.spec)
    yield from _growth(f"story-{story.pk}", story.key, drafts.approved(story).paths, story.files)


def of_change(session: Session, task: Task, base: str, commit: str) -> Iterator[Signal]:
    """An imported plan is the user's own, so only its scope is watched, and what would be pushed."""
    clone, story = session.clone, task.story
    if not (session.is_bobs or task.files or session.push != Session.Push.NO):
        return
    if task.carries:  # What it carries has been answered for, or is a person's own work.
        base = clone.merge(base, task.carries).tree
    changes, declared = clone.changes(base, commit), approved_paths(session, task)
    if story.key or task.files:
        yield from _growth(f"task-{task.pk}", task.key, declared, [printable(change.path) for change in changes])
    added = _added_lines(clone.diff(base, commit)) if session.is_bobs or session.push != Session.Push.NO else {}
    if session.push != Session.Push.NO:
        yield from _secrets(added)
    if not session.is_bobs:
        return
    own = [change for change in changes if change.path not in task.conflicts]
    # A folder in the plan is leave to work there, and not to empty it.
    deleted = clone.deleted(base, commit) if any(change.status == "D" for change in own) else []
    for path in (printable(c.path) for c in own if c.path in deleted and c.path not in declared):
        yield Signal(Kind.DESTRUCTIVE, f"deletes:{task.pk}:{path}", f"It deletes {path}, which the plan does not name.")
    for path in (printable(c.path) for c in own if SENSITIVE.search(c.path) and _is_program(c.path)):
        if not overlap([path], declared):
            yield Signal(Kind.RISK, f"risk:{task.pk}:{path}", f"It changes {path}, which is sensitive and not planned.")
    if task.removed > REMOVED_LINES and not task.carries:
        yield Signal(Kind.RISK, f"removes:{task.pk}", f"It removes {task.removed:,} lines.")
    prefix = f"destroys:{story.key}:"
    allowed = [key.removeprefix(prefix) for key in session.granted if key.startswith(prefix)]
    for path, lines in added.items():
        if _is_program(path):
            yield from _destructive(task, path, lines, allowed)


def approved_paths(session: Session, task: Task) -> list[str]:
    """As a person saw them, whatever a redraft has added. A repair of the whole epic has those of all its stories."""
    story = task.story
    if not session.is_bobs:
        return list(task.files)
    if not story.key:
        return [path for files in session.stories.values_list("files", flat=True) for path in files]
    planned = story.tasks.exclude(digest="").values_list("files", flat=True)
    return [*drafts.approved(story).paths, *(path for files in planned for path in files)]


def of_push(session: Session, head: str) -> Iterator[Signal]:
    checkout, epic = session.checkout, session.epic
    if session.push == Session.Push.ASK:
        said = f"It is the first push of {epic.branch} to {checkout.remote()}."
        if yours := checkout.count_unpublished(epic.base):
            said += f" {yours} unpushed commit(s) of yours go with it."
        yield Signal(Kind.DESTRUCTIVE, FIRST_PUSH, said)
    for commit in session.trunk.tasks.filter(status=Status.DONE).exclude(carries="").values_list("carries", flat=True):
        if checkout.git.is_ancestor(commit, epic.target) and (yours := checkout.count_unpublished(commit, epic.base)):
            said = f"The branch was fitted to {epic.target}, so {yours} newer commit(s) of yours would be published."
            yield Signal(Kind.DESTRUCTIVE, f"yours:{commit}", said)
    yield from _secrets(_added_lines(checkout.unpublished(epic.base, head)))


def of_withdrawal(session: Session) -> Signal:
    said = f"Since the last push, the pull request was closed or {session.remote_branch} was deleted."
    return Signal(Kind.DESTRUCTIVE, f"again:{session.pushed}", said)


def _growth(key: str, name: str, declared: list[str], touched: list[str]) -> Iterator[Signal]:
    extra = [path for path in touched if _is_program(path) and not any(covers(each, path) for each in declared)]
    if declared and len(extra) > max(EXTRA_FILES, 2 * len(set(declared))):
        listed = ", ".join(extra[:10]) + (", …" if len(extra) > 10 else "")
        yield Signal(Kind.SCOPE, f"scope:{key}", f"{name} touches {len(extra)} files that were not planned: {listed}")


def _destructive(task: Task, path: str, lines: list[str], allowed: Sequence[str]) -> Iterator[Signal]:
    for line in destructive.lines_in(path, lines, allowed):
        key, said = hashlib.sha256(line.encode()).hexdigest()[:12], secrets.scrub(line)[:200]
        yield Signal(Kind.DESTRUCTIVE, f"destroys:{task.pk}/{path}:{key}", f"{path} can destroy data: {said}")


def _secrets(added: dict[str, list[str]]) -> Iterator[Signal]:
    for path, lines in added.items():
        for secret in secrets.find("\n".join(lines), guess=False):
            said = f"{path} holds what looks like a secret ({secret.rule}). A push would publish it."
            yield Signal(Kind.DESTRUCTIVE, f"secret:{secret.fingerprint}", said)


def _added_lines(patch: str) -> dict[str, list[str]]:
    added: dict[str, list[str]] = {}
    for part in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        header, _, hunks = part.partition("\n@@")
        if name := re.search(r'^\+\+\+ "?b/(.*?)"?\t?$', header, re.MULTILINE):
            added.setdefault(name[1], []).extend(line[1:] for line in hunks.split("\n") if line.startswith("+"))
    return added


def _is_program(path: str) -> bool:
    return (
        is_code(path)
        and not (is_test(path) and (not destructive.MIGRATION.search(path) or IN_TESTS.search(path)))
        and not LOCK_FILE.search(path)
    )
