"""BMAD and AIOS: a file for each story, and perhaps a `sprint-status.yaml` or an `INDEX.md`."""

from sdd.formats.bmad.layout import INDEXES, SPRINT, title_of
from sdd.formats.bmad.reader import NAME, read, read_folder, stories_in
from sdd.formats.bmad.writer import write

__all__ = ["INDEXES", "NAME", "SPRINT", "read", "read_folder", "stories_in", "title_of", "write"]
