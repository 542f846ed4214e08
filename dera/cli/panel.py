"""A run at a glance, in the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from dera.terminal import inert
from orchestration import summary
from orchestration.activity import FIELDS, Activity
from orchestration.bob import status
from orchestration.models import Session
from sdd.models import FINAL, Status

STYLES = {"done": "green", "running": "cyan", "blocked": "red", "waiting": "yellow", "aborted": "red"}
URGENCY = [Status.BLOCKED, Status.WAITING, Status.RUNNING, Status.PAUSED, Status.PENDING, *FINAL]


def panel(session: Session, footer: str = "", height: int | None = None) -> Group:
    """With a `height`, the tasks that matter least give way."""
    stories = list(session.epic.stories.order_by("pk"))
    story = status.current_story(stories)
    # Once there are stories, planning is over.
    listed = session.tasks.filter(role="") if len(stories) > 1 else session.tasks
    tasks = list(listed.only(*FIELDS, "title", "corrections"))
    by_urgency = sorted(tasks, key=lambda task: URGENCY.index(Status(task.status)))
    shown = sorted(by_urgency[:height], key=lambda task: task.pk)
    doing = Activity(shown)
    spend = summary.spend_by_task(session)
    table = Table("Task", "Status", "Now", "Fixes", "Cost", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.columns[0].max_width = 44
    for task in shown:
        cost = spend.get(task.pk)
        cells = [inert(task), inert(doing.of(task)), str(task.corrections or ""), str(cost or "").partition(" (")[0]]
        name, *rest = (Text(cell, no_wrap=True, overflow="ellipsis") for cell in cells)
        table.add_row(name, Text(task.status, STYLES.get(task.status, "dim")), *rest)
    done = sum(task.status == Status.DONE for task in tasks)
    stage = f"{story.key} {story.phase.replace('_', ' ')}".strip()
    stage = f" ({stage})" if session.status == Session.Status.RUNNING else ""
    heading = Text.assemble(
        (inert(session.epic.title), "bold"),
        "  ",
        (f"{session.status}{stage}", STYLES.get(session.status, "")),
        f"  {done}/{len(tasks)} done  cost {summary.total_spend(session)}",
    )
    more = f"and {len(tasks) - len(shown)} more\n" if len(tasks) > len(shown) else ""
    lesson = "".join(f"{line}\n" for line in status.lesson(session))
    return Group(heading, table, Text(inert(lesson) + more + inert(footer), "dim"))
