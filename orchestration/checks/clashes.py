"""The lines that the repair of a conflict has dropped, from either side."""

import hashlib
from collections.abc import Iterator

from kb import secrets
from orchestration.bob.signals import LOCK_FILE
from orchestration.bob.surface import Kind, Signal
from orchestration.engine.job import Job
from sdd.repairs import dropped
from sdd.text import printable


def dropped_lines(job: Job) -> Iterator[Signal]:
    clone, task = job.clone, job.task
    for start, own, landed in task.clashes:
        if task.went_ahead:  # What it was built on is in no branch's history.
            landed = clone.scratch(clone.tree(landed), start)
        commits = clone.common_base(own, landed), own, landed, task.commit
        for path in clone.merge(landed, own).conflicts:
            if LOCK_FILE.search(path):  # It is made anew, and not merged.
                continue
            base, ours, theirs, result = (clone.read(commit, path) or "" for commit in commits)
            for whose, sides in (("work that landed first", (theirs, ours)), (task.key, (ours, theirs))):
                if lines := dropped(base, *sides, result):
                    said = printable("\n".join([f"{path} has lost these lines of {whose}:", *lines]))
                    key = f"dropped:{task.pk}:{hashlib.sha256(said.encode()).hexdigest()[:12]}"
                    yield Signal(Kind.DROPPED, key, secrets.scrub(said[:2000], guess=False))
