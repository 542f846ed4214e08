"""The figures and drawings of an epic's page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

from django.utils import timezone

from orchestration import summary
from orchestration.models import Session
from sdd.graph import critical_path
from sdd.models import FINAL, Phase, Status, Story, Task
from sdd.plan import Mark
from sdd.report import Spend

DRAWN, BARS = 200, 600
WIDTH, HEIGHT, ACROSS, DOWN = 156, 46, 196, 62
FIRST_PASS_GOAL = 70


@dataclass(frozen=True)
class Node:
    task: Task
    x: int
    y: int
    critical: bool


def link_stories(stories: list[Story], tasks: list[Task]) -> None:
    """For the drawing alone: a story's first tasks come after the last tasks of the stories that it depends on."""
    needed = {key for task in tasks for key in task.depends_on}
    by_pk, last = {story.pk: story for story in stories}, defaultdict(list)
    for task in tasks:
        if task.story_id in by_pk and task.key not in needed:
            last[by_pk[task.story_id].key].append(task.key)
    for task in tasks:
        if task.story_id in by_pk and not task.depends_on:
            task.depends_on = [key for other in by_pk[task.story_id].depends_on for key in last[other]]


def graph(tasks: list[Task]) -> dict[str, Any]:
    """Tasks in columns by depth. Of a very large plan, the unfinished ones that come first."""
    path = critical_path({task.key: task.depends_on for task in tasks if task.mark == Mark.OPEN})
    steps, on_path = set(pairwise(path)), set(path)
    chosen = tasks if len(tasks) <= DRAWN else sorted(tasks, key=lambda task: task.status in FINAL)[:DRAWN]
    drawn = {task.key: task for task in chosen}
    needs = {key: [other for other in task.depends_on if other in drawn] for key, task in drawn.items()}
    depth: dict[str, int] = {}
    for key in TopologicalSorter(needs).static_order():
        depth[key] = max((depth[other] + 1 for other in needs[key]), default=0)
    filled: Counter[int] = Counter()
    nodes = {}
    for key in sorted(drawn, key=lambda key: key not in on_path):
        nodes[key] = Node(drawn[key], 2 + depth[key] * ACROSS, 2 + filled[depth[key]] * DOWN, key in on_path)
        filled[depth[key]] += 1
    edges = [(_curve(nodes[other], nodes[key]), (other, key) in steps) for key in drawn for other in needs[key]]
    return {
        "nodes": nodes.values(),
        "edges": sorted(edges, key=lambda edge: edge[1]),
        "width": max((node.x for node in nodes.values()), default=0) + WIDTH + 2,
        "height": max((node.y for node in nodes.values()), default=0) + HEIGHT + 16,
        "hidden": len(tasks) - len(drawn),
        "path": path,
    }


def _curve(start: Node, end: Node) -> str:
    x1, y1, x2, y2 = start.x + WIDTH, start.y + HEIGHT // 2, end.x, end.y + HEIGHT // 2
    if end.x - start.x == ACROSS:
        return f"M{x1} {y1}C{x1 + 24} {y1} {x2 - 24} {y2} {x2} {y2}"
    lane = max(start.y, end.y) + HEIGHT + (DOWN - HEIGHT) // 2  # between two rows, clear of the boxes that it passes
    leaving = f"M{x1} {y1}C{x1 + 20} {y1} {x1 + 12} {lane} {x1 + 40} {lane}"
    return f"{leaving}H{x2 - 40}C{x2 - 12} {lane} {x2 - 20} {y2} {x2} {y2}"


def timeline(session: Session) -> dict[str, Any]:
    """A row for each task, with a bar for each of the latest attempts."""
    now = timezone.now()
    recent = session.attempts.exclude(started_at=None).exclude(phase=Phase.DELIVER).select_related("task")
    attempts = list(recent.order_by("-pk")[:BARS])[::-1]
    spans = [(attempt, attempt.started_at or now, attempt.ended_at or now) for attempt in attempts]
    start, end = min((began for _, began, _ in spans), default=now), max((ended for _, _, ended in spans), default=now)
    whole = (end - start).total_seconds() or 1
    rows: dict[Task | None, list[dict[str, Any]]] = {}
    for attempt, began, ended in spans:
        left, width = (100 * span.total_seconds() / whole for span in (began - start, ended - began))
        bar = {"attempt": attempt, "took": ended - began, "style": f"left:{left:.2f}%;width:{width:.2f}%"}
        rows.setdefault(attempt.task, []).append(bar)
    return {"rows": rows.items(), "span": end - start, "cut": len(attempts) == BARS}


def first_pass(tasks: list[Task]) -> dict[str, int] | None:
    """Of the tasks whose first try has been judged, those that landed with no correction."""
    judged = [task for task in tasks if task.corrections or (task.status == Status.DONE and task.revision)]
    if not judged:
        return None
    clean = sum(not task.corrections for task in judged)
    return {"clean": clean, "of": len(judged), "percent": round(100 * clean / len(judged)), "goal": FIRST_PASS_GOAL}


def spending(session: Session, field: str) -> list[tuple[str, Spend, int]]:
    """Each value of an attempt's field, with its spend and its share of the largest."""
    spend = summary.spend_by(f"attempt__{field}", attempt__session=session)
    measure = next((name for name in ("usd", "tokens") if any(getattr(each, name) for each in spend.values())), "runs")
    ranked = sorted(spend.items(), key=lambda row: -getattr(row[1], measure))
    return [(name, each, round(100 * getattr(each, measure) / getattr(ranked[0][1], measure))) for name, each in ranked]
