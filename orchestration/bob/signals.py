"""What raises the surface criteria: a plan, its estimate, a task's diff and a push."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from kb import secrets
from orchestration.bob import drafts, estimate
from orchestration.bob.surface import FIRST_PUSH, Kind, Signal
from orchestration.models import Session
from sdd.drafts import StorySpec
from sdd.gates import covers, is_code, is_test
from sdd.models import Story, Task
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
DESTROYS = re.compile(
    r"\b(drop\s+(table|database|schema|column)|truncate\s+table|delete\s+from\s+[\w.\"`]+\s*(;|[\"']\s*\)))"
    r"|\b(migrations\.(DeleteModel|RemoveField)|drop_(table|column)|remove_column|drop(Table|Column|Database))\b"
    r"|\brm\s+-(rf|fr)\s+[\"']?(/(?!tmp\b|var/(lib/apt|cache)\b)|~|\$|\.\.|\*)"
    r"|\bgit\s+push\b.*\s(--force|-f)\b",
    re.IGNORECASE,
)
UNDOING = re.compile(r"\bdown(grade)?\b\s*[(:]|\bdef\s+down\b|\bdown\s*=|\+\w+ down", re.IGNORECASE)


def of_request(session: Session) -> Iterator[Signal]:
    if risk := session.request.risk:
        yield Signal(Kind.RISK, "risk", f"High risk: {risk}")
    yield from of_cost(session)


def of_cost(session: Session) -> Iterator[Signal]:
    total = estimate.total(session)
    accepted = max((float(key[4:]) for key in session.granted if key.startswith("usd:")), default=0)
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
    declared = task.files + story.files
    changes = clone.changes(base, commit)
    yield from _growth(f"task-{task.pk}", task.key, declared, [printable(change.path) for change in changes])
    added = _added_lines(clone.diff(base, commit)) if session.is_bobs or session.push != Session.Push.NO else {}
    if session.push != Session.Push.NO:
        yield from _secrets(added)
    if not session.is_bobs:
        return
    unplanned = [
        c for c in changes if not any(covers(name, c.path) for name in declared) and c.path not in task.conflicts
    ]
    deleted = clone.deleted(base, commit) if any(change.status == "D" for change in unplanned) else []
    for path in (printable(change.path) for change in unplanned if change.path in deleted):
        yield Signal(Kind.DESTRUCTIVE, f"deletes:{task.pk}:{path}", f"It deletes {path}, which the plan does not name.")
    for path in (printable(c.path) for c in unplanned if SENSITIVE.search(c.path) and _is_program(c.path)):
        yield Signal(Kind.RISK, f"risk:{task.pk}:{path}", f"It changes {path}, which is sensitive and not in the plan.")
    if task.removed > REMOVED_LINES and not task.carries:
        yield Signal(Kind.RISK, f"removes:{task.pk}", f"It removes {task.removed:,} lines.")
    allowed = any(key.startswith(f"destroys:{story.key}:") for key in session.granted)
    for path, lines in added.items():
        if _is_program(path) and not (allowed and any(covers(name, path) for name in declared)):
            yield from _destructive(task, path, lines)


def of_push(session: Session, head: str) -> Iterator[Signal]:
    checkout, epic = session.checkout, session.epic
    if session.push == Session.Push.ASK:
        yield Signal(Kind.DESTRUCTIVE, FIRST_PUSH, f"It is the first push of {epic.branch} to {checkout.remote()}.")
    yield from _secrets(_added_lines(checkout.unpublished(epic.base, head)))


def _growth(key: str, name: str, declared: list[str], touched: list[str]) -> Iterator[Signal]:
    extra = [path for path in touched if _is_program(path) and not any(covers(each, path) for each in declared)]
    if declared and len(extra) > max(EXTRA_FILES, 2 * len(set(declared))):
        listed = ", ".join(extra[:10]) + ", …" * (len(extra) > 10)
        yield Signal(Kind.SCOPE, f"scope:{key}", f"{name} touches {len(extra)} files that were not planned: {listed}")


def _destructive(task: Task, path: str, lines: list[str]) -> Iterator[Signal]:
    """The way back of a migration drops what its way forward made, and destroys nothing by being written."""
    for line in [] if re.search(r"(^|[/._-])down\.sql$", path) else lines:
        if (UNDOING.search(line) and "migrat" in path.lower()) or line.startswith("def downgrade"):
            return
        if DESTROYS.search(line):
            key = hashlib.sha256(line.strip().encode()).hexdigest()[:12]
            said = secrets.scrub(line.strip())[:200]
            yield Signal(Kind.DESTRUCTIVE, f"destroys:{task.pk}/{path}:{key}", f"{path} can destroy data: {said}")


def _secrets(added: dict[str, list[str]]) -> Iterator[Signal]:
    for path, lines in added.items():
        for secret in secrets.find("\n".join(lines)):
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
    return is_code(path) and not is_test(path) and not LOCK_FILE.search(path)
