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
from orchestration.checks import prove, runners
from orchestration.engine.branch import Proof
from orchestration.engine.feedback import tail
from orchestration.engine.job import Job
from orchestration.git.clone import Change
from sdd import cases, suite, weakening
from sdd.cases import Case, Fate
from sdd.models import CheckRun
from sdd.text import printable

RUNNER_SCRIPT = re.compile(
    r"(?:^|[;&|\n]|\b(?:(?:ba)?sh|python[\d.]*|node))\s*(?:\./)?([\w./-]*(?:test|check)[\w./-]*)"
)


class Guard:
    def __init__(self, job: Job, base: str, changes: list[Change], proof: Proof) -> None:
        self.job, self.base, self.proof, clone, task = job, base, proof, job.clone, job.task
        called = tuple(f"/{path}" for command in proof.checks.values() for path in RUNNER_SCRIPT.findall(command))
        self.scripts = {change.path for change in changes if f"/{change.path}".endswith(called)}  # also after a `cd`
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
                if not self._is_the_tasks(case) and (skipped or not self._may_be_the_tasks(case)):
                    yield self._signal(f"{case} is now skipped." if skipped else f"{case} is gone, or no longer runs.")
        for change in self.changes:
            if change in self.unasked or (suite.is_manifest(change.path) and self.job.story.has_tests):
                yield from self._read_the_diff(change.path)

    def replay(self) -> Iterator[Signal]:
        if not (self.job.story.has_tests or self.job.task.went_ahead) or not (tree := self._base_suite_on_new_code()):
            return
        now = {run.name: run for run in self.proof.runs}
        checks = {
            name: self.proof.checks[name] for name in prove.testers(self.proof) if name in now and now[name].green
        }
        if not checks:
            return
        doubts = list(self._try(tree, checks))
        # The base's tests may use what is in a test file of the task's own.
        other = self._base_suite_on_new_code(keeps_named=True) if doubts else tree
        if other == tree or any(self._try(other, checks, excuses_own=False)):
            yield from doubts

    @cached_property
    def before(self) -> dict[str, list[Case]]:
        runs = CheckRun.objects.filter(
            story__epic=self.job.story.epic_id, tree=(tree := self.job.clone.tree(self.base))
        )
        if self.unasked and self.job.task.went_ahead and not runs.exists():  # Its base is on no branch yet.
            made = prove.try_out(self.job, tree, self.base, self.proof.setup, self.proof.checks, twice=False)
            prove.record(self.job, None, tree, made)
        return {run.name: run.cases or [] for run in runs.defer(None)}

    def _try(self, tree: str, checks: dict[str, str], *, excuses_own: bool = True) -> Iterator[Signal]:
        old_failures = {run.name: set(run.failures) for run in self.proof.runs}
        for run in prove.try_out(self.job, tree, self.base, self.proof.setup, checks):
            cut_short = "Interrupted: " in run.output  # pytest runs nothing if one file cannot be loaded
            failed = (c for c in run.cases or [] if c.fate == Fate.FAILED and excuses_own and not cut_short)
            own = set(map(str, filter(self._is_the_tasks, failed)))
            failures = sorted(set(run.failures) - old_failures.get(run.name, set()) - own)
            evidence = f"\n{tail(run.output)}"
            for number, test in enumerate(failures, 1):
                said = f"{test} no longer holds: as it was, it fails on the new code."
                yield self._signal(said, evidence if number == len(failures) else "")
            if not (run.failures or run.green or run.result == CheckRun.Result.NO_TESTS or self._lacks_new_tests(run)):
                yield self._signal(f"With the tests as they were, `{run.name}` fails on the new code.", evidence)

    def _lacks_new_tests(self, run: CheckRun) -> bool:
        """New code is covered by new tests, which a replay leaves out. That is no excuse for a lowered threshold."""
        settings = (c.path for c in self.unasked if self._is_settings(c.path) and not c.path.endswith("conftest.py"))
        return runners.lacks_only_coverage(run.output) and not any(map(self._narrowed, settings))

    def _read_the_diff(self, path: str) -> Iterator[Signal]:
        reported = [case for each in self.before.values() for case in each]
        if self._is_settings(path):
            if (suite.is_ci(path) or not reported) and (path in self.old or self._bears_on_old_tests(path)):
                yield from self._quoting(f"{path} may now check less:", self._narrowed(path))
        elif path in self.old:
            old = suite.part(path, self.old[path])
            own = [case for case in reported if case.is_in(path, old)]
            if all(case.whole for case in own) and (own or suite.holds_tests(path, old)):
                yield from self._quoting(f"{path} has lost these lines:", list(self._diff.lost_lines(path)))
                yield from self._quoting(f"{path} now skips tests:", list(self._diff.new_skips(path)))

    @cached_property
    def _diff(self) -> weakening.Diff:
        return weakening.Diff(*({p: suite.part(p, text) for p, text in side.items()} for side in (self.old, self.new)))

    def _narrowed(self, path: str) -> list[str]:
        old, new = (suite.part(path, side.get(path, "")) for side in (self.old, self.new))
        if suite.is_ci(path) and path not in self.new:  # It may have been renamed.
            new = "\n".join(text for p, text in self.new.items() if suite.is_ci(p) and p not in self.old)
        return list(weakening.narrowed(path, old, new))

    def _bears_on_old_tests(self, path: str) -> bool:
        """Of a new file. The settings of a new package do not."""
        folder = path.rpartition("/")[0]
        return suite.is_config(path) and bool(self.job.clone.git.resolve(f"{self.base}:{folder}"))

    def _base_suite_on_new_code(self, *, keeps_named: bool = False) -> str:
        """Nothing if the change has only added tests, or touched those that are its own."""
        clone, commands = self.job.clone, " ".join(self.proof.checks.values())
        undone = list(filter(_can_be_undone, self.unasked))
        if not undone:
            return ""
        parts = {
            c.path: text
            for c in undone
            if c.status != "D" and (text := suite.restored(c.path, self.old.get(c.path, ""), self.new[c.path]))
        }
        # New tests, and the task's own, may need the helpers and settings that are undone here.
        others = {c.path for c in self.changes if c.status != "D"} - {c.path for c in undone}
        aside = [
            path
            for path in others
            if path not in commands and not (keeps_named and path in self.old)
            if suite.holds_tests(path, self.new[path]) and not suite.is_inline(path)
        ]
        return clone.with_files(
            clone.without(self.proof.tree, [c for c in undone if c.path not in parts]), parts, aside
        )

    def _alters_the_suite(self, path: str) -> bool:
        old, new = (side.get(path, "") for side in (self.old, self.new))
        belongs = path in self.scripts or suite.belongs(path, old or new)
        starts_it = path not in self.old and suite.is_manifest(path)  # so is no change
        return belongs and not starts_it and suite.part(path, old) != suite.part(path, new)

    def _is_named(self, path: str) -> bool:
        """A folder is leave to work there, and names no file."""
        return any(
            path == name
            or (PurePosixPath(name).suffix and fnmatchcase(path, name))
            or (path.endswith(f"/{name}") and sum(f"/{file}".endswith(f"/{name}") for file in self._files) == 1)
            for name in self.declared
        )

    @cached_property
    def _files(self) -> set[str]:
        """A plan may name one by the end of its path, as from a monorepo's subfolder, if no other ends alike."""
        return {*self.job.clone.files(self.base), *self.job.clone.files(self.proof.tree)}

    def _is_the_tasks(self, case: Case) -> bool:
        homes = [c.path for c in self.changes if case.is_in(c.path, self.old.get(c.path) or self.new.get(c.path, ""))]
        return all(map(self._is_named, homes)) if homes else bool(case.file and self._is_named(case.file))

    def _may_be_the_tasks(self, case: Case) -> bool:
        """Where the runner names no file and a test's name is computed, no file spells it out."""
        edited = [c for c in self.changes if c.path in self.old]
        if case.file or any(c in self.unasked or self._is_settings(c.path) for c in edited):
            return False
        return any(suite.computes_names(self.old[c.path]) for c in edited)

    def _is_settings(self, path: str) -> bool:
        return suite.is_ci(path) or suite.is_config(path) or suite.is_build(path) or path in self.scripts

    def _quoting(self, said: str, lines: list[str]) -> Iterator[Signal]:
        if lines:
            yield self._signal("\n".join([said, *lines]))

    def _signal(self, said: str, evidence: str = "") -> Signal:
        key = hashlib.sha256(ascii(said).encode()).hexdigest()[:12]
        return Signal(Kind.TESTS, f"tests:{self.job.task.pk}:{key}", printable(said[:2000] + evidence))


def _can_be_undone(change: Change) -> bool:
    """A source file that has gone, with its tests inside, cannot come back without its code."""
    if (
        suite.is_ci(change.path)
        or suite.is_build(change.path)
        or (change.status == "D" and suite.is_inline(change.path))
    ):
        return False
    return change.status != "A" or suite.is_config(change.path)
