"""A runtime root that is no longer where it was, such as a drive at another mount point."""

from pathlib import Path

from django.conf import settings


def follow() -> None:
    record = settings.DERA_HOME / "data/place"
    old = Path(record.read_text()) if record.exists() else None
    if old != settings.DERA_HOME:
        if old:
            relocate(old)
        record.write_text(str(settings.DERA_HOME))


def relocate(old: Path) -> None:
    """Repositories that have moved with it are found again. Worktrees see to themselves."""
    from sdd.models import Project  # Models cannot be imported before Django is set up.

    new = settings.DERA_HOME
    places = [(old, new)]
    while old.name and old.name == new.name:
        places.append((old := old.parent, new := new.parent))
    for project in Project.objects.all():
        path = Path(project.path)
        for before, after in (pair for pair in places if path.is_relative_to(pair[0])):
            moved = after / path.relative_to(before)
            gone = before == places[0][0] or not path.exists()  # A demo is part of the root, and goes with it.
            if gone and moved.exists() and not Project.objects.filter(path=str(moved)).exists():
                Project.objects.filter(pk=project.pk).update(path=str(moved))
                break
