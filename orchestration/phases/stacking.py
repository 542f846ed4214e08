"""Trees as the branch will hold them, once tasks that have not landed yet have.

Look-ahead gives a task such a tree to start from. The merge queue checks them in advance, side by side.
"""

from collections.abc import Iterator, Sequence

from orchestration.engine.branch import Overtaken
from orchestration.engine.job import Job
from orchestration.engine.schedule import UNDER_REVIEW, order_of
from orchestration.git.clone import Merge
from sdd.formats import write_progress
from sdd.models import Phase, Story, Task
from sdd.plan import Progress
from sdd.progress import progress_of


class TooEarly(Overtaken):
    """The tasks that it would build on do not fit together yet, so it waits until they have landed."""


def ground(job: Job) -> tuple[str, list[Task]]:
    """The commit that the task's change belongs on, and the tasks in it that have not landed."""
    task, story = job.task, job.story
    if not task.went_ahead:
        return story.head, []
    order = order_of(story, job.session.look_ahead)
    if task.key not in order.tasks or (beneath := order.beneath(order.tasks[task.key])) is None:
        raise Overtaken
    rows = Task.objects.in_bulk([each.pk for each in beneath])
    below = [rows[each.pk] for each in beneath]
    story.refresh_from_db()  # Afterwards, so that a task which lands meanwhile is in it twice, and not never.
    job.clone.need(story.head, *(each.commit for each in below))
    if any(each.phase not in UNDER_REVIEW for each in below):
        if task.commit and task.phase != Phase.REPAIR:
            return task.base, below
        raise Overtaken
    commits = [] if task.by_hand and below else [commit for _, commit in stack(job, story.head, below)]
    if len(commits) < len(below):
        raise TooEarly
    return [story.head, *commits][-1], below


def stack(job: Job, head: str, tasks: Sequence[Task], under: Sequence[Task] = ()) -> Iterator[tuple[str, str]]:
    """The tree and a commit of each landing in turn, up to the first that conflicts. `under` are in `head` already."""
    for number, task in enumerate(tasks):
        if task.carries or (merge := moved(job, task, head)).conflicts:
            return
        progress = progress_of(job.story, landing=task, after=[*under, *tasks[:number]])
        tree = with_marks(job, merge.tree, progress)
        head = job.clone.scratch(tree, head)
        yield tree, head


def moved(job: Job, task: Task, onto: str) -> Merge:
    """Its change on another commit. One that went ahead leaves behind whatever it was built on."""
    if task.went_ahead:
        onto = job.clone.scratch(job.clone.tree(onto), task.base)
    return job.clone.merge(onto, task.commit)


def with_marks(job: Job, tree: str, progress: Progress, whose: Story | None = None) -> str:
    story, before = whose or job.story, {}
    if not story.format:
        return tree
    if story.plan_edits:
        texts = {path: text for path, text in story.plan_edits.items() if text is not None}
        tree = job.clone.with_files(tree, texts, story.plan_edits.keys() - texts.keys())

    def read(name: str) -> str | None:
        path = story.beside_plan(name)
        before[name] = job.clone.read(tree, path) if path in story.plan_files else None
        return before[name]

    files = write_progress(story.format, read, story.plan_path.rpartition("/")[2], story.epic.tag, progress)
    return job.clone.with_files(
        tree, {story.beside_plan(name): text for name, text in files.items() if before[name] not in {None, text}}
    )
