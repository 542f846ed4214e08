"""The test guard: whether a change still answers to the tests of the branch that it builds on.

It compares the runners' reports, runs the base's tests and test settings on the new code, and reads the diff of
whatever no report covers. A file that the task names is the task's to change.
"""

import hashlib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from orchestration.bob.signals import approved_paths
from orchestration.bob.surface import Kind, Signal
from orchestration.checks import prove
from orchestration.engine.branch import Proof
from orchestration.engine.feedback import tail
from orchestration.engine.job import Job
from orchestration.git.clone import Change
from sdd import cases, suite
from sdd.cases import Case, Fate
from sdd.models import CheckRun
from sdd.text import printable

RUNNER_SCRIPT = re.compile(
    r"(?:^|[;&|\n]|\b(?:(?:ba)?sh|python[\d.]*|node))\s*(?:\./)?([\w./-]*(?:test|check)[\w./-]*)"
)


class Guard:
    def __init__(self, job: Job, base: str, changes: list[Change], proof: Proof) -> None:
        self.job, self.base, self.proof, clone, task = job, base, proof, job.clone, job.task
        self.scripts = {path for command in proof.checks.values() for path in RUNNER_SCRIPT.findall(command)}
        changes = [change for change in changes if suite.may_belong(change.path) or change.path in self.scripts]
        self.old = {c.path: clone.read(base, c.path) or "" for c in changes if c.status != "A"}
        self.new = {c.path: clone.read(proof.tree, c.path) or "" for c in changes if c.status != "D"}
        self.changes = [change for change in changes if self._alters_the_suite(change.path)]
        # What a task carries has been answered for, or is a person's own work.
        carried = clone.changes(clone.common_base(base, task.carries), task.carries) if task.carries else []
        self.declared = [*task.files, *approved_paths(job.session, task), *(change.path for change in carried)]
        self.unasked = [change for change in self.changes if not self._is_named(change.path)]

    def compare(self) -> Iterator[Signal]:
        """Runs nothing."""
        for run in self.proof.runs:
            before = self.before.get(run.name, [])
            for case, skipped in cases.lost(before, run.cases or []):
                # With no report at all, a runner that the task was to set up anew has nothing to be compared with.
                if not self._is_the_tasks(case) and (run.cases is not None or not self._settings_are_the_tasks):
                    yield self._signal(f"{case} is now skipped." if skipped else f"{case} is gone, or no longer runs.")
        for change in self.unasked:
            yield from self._read_the_diff(change.path)

    def replay(self) -> Iterator[Signal]:
        if not (self.job.story.has_tests or self.job.task.ahead_of) or not (tree := self._base_suite_on_new_code()):
            return
        now = {run.name: run for run in self.proof.runs}
        checks = {
            name: self.proof.checks[name] for name in prove.testers(self.proof) if name in now and now[name].green
        }
        if not checks:
            return
        for run in prove.try_out(self.job, tree, self.base, self.proof.setup, checks):
            own = set(map(str, filter(self._is_the_tasks, (c for c in run.cases or [] if c.fate == Fate.FAILED))))
            failures = sorted(set(run.failures) - set(now[run.name].failures if run.name in now else []) - own)
            evidence = f"\n{tail(run.output)}"
            for number, test in enumerate(failures, 1):
                said = f"{test} no longer holds: as it was, it fails on the new code."
                yield self._signal(said, evidence * (number == len(failures)))
            if not run.failures and not run.green and run.result != CheckRun.Result.NO_TESTS:
                yield self._signal(f"With the tests as they were, `{run.name}` fails on the new code.", evidence)

    @cached_property
    def before(self) -> dict[str, list[Case]]:
        runs = CheckRun.objects.filter(
            story__epic=self.job.story.epic_id, tree=(tree := self.job.clone.tree(self.base))
        )
        if self.unasked and self.job.task.ahead_of and not runs.exists():  # Its base is on no branch yet.
            prove.prove(self.job, tree, self.base)
        return {run.name: run.cases or [] for run in runs.defer(None)}

    def _read_the_diff(self, path: str) -> Iterator[Signal]:
        old, new = (suite.part(path, side.get(path, "")) for side in (self.old, self.new))
        reported = [case for each in self.before.values() for case in each]
        if suite.is_ci(path) or suite.is_config(path) or path in self.scripts:
            if (suite.is_ci(path) or not reported) and (path in self.old or suite.is_config(path)):
                lines = list(suite.narrowed(path, old, new))
                yield from self._quoting(f"{path} may now check less:", lines)
        elif path in self.old:
            own = [case for case in reported if case.is_in(path, old)]
            if all(case.whole for case in own) and (own or suite.holds_tests(path, old)):
                sides = ({p: suite.part(p, text) for p, text in side.items()} for side in (self.old, self.new))
                yield from self._quoting(f"{path} has lost these lines:", list(suite.lost_lines(path, *sides)))
                yield from self._quoting(f"{path} now skips tests:", list(suite.new_skips(old, new)))

    def _base_suite_on_new_code(self) -> str:
        """Nothing if the change has only added tests, or touched those that are its own."""
        clone, commands = self.job.clone, " ".join(self.proof.checks.values())
        undone = [c for c in self.unasked if not suite.is_ci(c.path) and (c.status != "A" or suite.is_config(c.path))]
        if not undone:
            return ""
        parts = {
            c.path: text
            for c in undone
            if c.status != "D" and (text := suite.restored(c.path, self.old.get(c.path, ""), self.new[c.path]))
        }
        # New tests, and the task's own, may need the helpers and settings that are undone here.
        others = {c.path for c in self.changes if c.status != "D" and c not in undone and c.path not in commands}
        aside = [p for p in others if suite.holds_tests(p, self.new[p]) and suite.part(p, self.new[p]) == self.new[p]]
        return clone.with_files(
            clone.without(self.proof.tree, [c for c in undone if c.path not in parts]), parts, aside
        )

    def _alters_the_suite(self, path: str) -> bool:
        old, new = (side.get(path, "") for side in (self.old, self.new))
        belongs = path in self.scripts or suite.belongs(path, old or new)
        starts_it = path not in self.old and PurePosixPath(path).name in {"Makefile", suite.PACKAGE}  # so is no change
        return belongs and not starts_it and suite.part(path, old) != suite.part(path, new)

    def _is_named(self, path: str) -> bool:
        """A folder is leave to work there, and names no file."""
        return any(path == name or (PurePosixPath(name).suffix and fnmatchcase(path, name)) for name in self.declared)

    def _is_the_tasks(self, case: Case) -> bool:
        homes = [c.path for c in self.changes if case.is_in(c.path, self.old.get(c.path) or self.new.get(c.path, ""))]
        return all(map(self._is_named, homes)) if homes else bool(case.file and self._is_named(case.file))

    @property
    def _settings_are_the_tasks(self) -> bool:
        return not self.unasked and any(suite.is_config(c.path) or c.path in self.scripts for c in self.changes)

    def _quoting(self, said: str, lines: list[str]) -> Iterator[Signal]:
        if lines:
            yield self._signal("\n".join([said, *lines]))

    def _signal(self, said: str, evidence: str = "") -> Signal:
        key = hashlib.sha256(ascii(said).encode()).hexdigest()[:12]
        return Signal(Kind.TESTS, f"tests:{self.job.task.pk}:{key}", printable(said[:2000] + evidence))
