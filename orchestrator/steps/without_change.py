"""Do the change's tests fail without the rest of it? This splits the change, asks each test gate, and sums up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from orchestrator.domain.evidence import Evidence, NewTestResult
from orchestrator.domain.reports import CriterionClaim
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.evidence import named_tests
from orchestrator.evidence.without import SplitChange, find_named, split_change
from orchestrator.execution.experiments import Experiments
from orchestrator.project.service import service
from orchestrator.steps.gate_without_change import GateWithoutChange, Shown
from orchestrator.threads import blocking
from orchestrator.workspace import diffs
from orchestrator.workspace.variants import Replacements

_MAX_LISTED_TESTS = 200


@service
class WithoutChange:
    experiments: Experiments
    subject: Subject

    async def run(self, evidence: Evidence) -> Evidence:
        """What an earlier round found about the same commit stands, but the implementer may name other tests."""
        named = [test for criterion in evidence.criteria for test in criterion.tests if test.file]
        if evidence.tests == "unknown":
            evidence, named = await self._find_out(evidence)
        tests = list(dict.fromkeys((*evidence.new_tests, *named)))
        return evidence.but(criteria=named_tests.by_criterion(self.subject.spec.criteria, self._claims, tests))

    @property
    def _claims(self) -> Sequence[CriterionClaim]:
        report = self.subject.claims if isinstance(self.subject, Task) else None
        return (report and report.criteria) or ()

    async def _find_out(self, evidence: Evidence) -> tuple[Evidence, list[NewTestResult]]:
        """Also returns every result, since the evidence lists only the change's own tests."""
        await blocking(self.experiments.record_green, self.experiments.head, self.experiments.test_gates)
        split = await blocking(self._split)
        shown = await self._judge(split)
        results = {c: c.result(shown.before.get(c), shown.after.get(c)) for c in (*split.tests, *shown.before)}
        own = [case for case in results if case not in split.named]
        # An edit to a helper may affect hundreds of tests, of which only those that fail are news.
        news = [c for c in own if split.tests.get(c) != "affected" or shown.before.get(c) in ("failed", "error")]
        listed = tuple(results[case] for case in (news or own)[:_MAX_LISTED_TESTS])
        evidence = evidence.but(tests=shown.verdict, tests_detail=shown.detail, new_tests=listed)
        return evidence, list(results.values())

    def _split(self) -> SplitChange:
        experiments, git = self.experiments, self.experiments.services.private_git

        def read(side: Literal["base", "head"], path: str) -> bytes | None:
            entry = git.entries(experiments.base if side == "base" else experiments.head).get(path)
            return git.blob(entry.blob) if entry and entry.mode.startswith("100") else None

        edits = diffs.edits(git, experiments.base, experiments.head)
        split = split_change(edits, read, git.entries(experiments.base), experiments.kind_of)
        return replace(split, named=find_named(split, named_tests.names_in(self._claims), read))

    async def _judge(self, split: SplitChange) -> Shown:
        experiments = self.experiments
        has_tests = bool(split.tests) or split.has_other_tests
        if not (split.code or split.project_files):
            return Shown("not_needed", "only tests, documents or comments changed")
        no_tests = Shown("none", "code changed, and no test was added or edited")
        if not (has_tests or split.has_helpers):
            return no_tests
        if not experiments.test_gates:
            return Shown("unknown", experiments.why_no_test_gate)
        shown = await self._ask_gates(experiments, split, await blocking(self._of_base, split))
        if shown.verdict != "pass_without":
            return shown
        shown = await self._confirm(split, shown) if has_tests else no_tests
        unasked = [gate.name for gate in experiments.gates if gate.runs_tests and gate not in experiments.test_gates]
        if shown.verdict == "pass_without" and unasked:
            return replace(shown, verdict="unknown", detail=f"{listing(unasked)} did not simply pass on this commit")
        if shown.verdict == "pass_without" and not split.code:
            return replace(shown, verdict="unknown", detail=f"no test depends on {listing(split.project_files)}")
        return shown

    def _of_base(self, split: SplitChange, more: Sequence[str] = ()) -> Replacements:
        entries = self.experiments.services.private_git.entries(self.experiments.base)
        return {path: split.with_doctests.get(path) or entries.get(path) for path in (*split.reverted, *more)}

    async def _ask_gates(self, experiments: Experiments, split: SplitChange, files: Replacements) -> Shown:
        """One gate that shows a failure is enough. It takes all of them to show that there is none."""
        shown = Shown("pass_without", "no test gate runs the change's tests")
        for gate in experiments.test_gates:
            if said := await GateWithoutChange(experiments, gate, split, files).run():
                shown = shown.then(said)
            if shown.verdict == "fail_without":
                break
        return shown

    async def _confirm(self, split: SplitChange, passed: Shown) -> Shown:
        """The tests may have passed on what the setup built from the change, or on a dependency that it brings."""
        experiments, files = self.experiments, await blocking(self._of_base, split)
        if split.code and _may_use_old_build(experiments, split, files):
            if (fresh := await experiments.afresh({**files, **split.sources})) is None:
                return replace(passed, verdict="unknown", detail="the setup fails without the change")
            if (shown := await self._ask_gates(fresh, split, {})).verdict != "pass_without":
                experiments.rebuilds = True
                return shown
        if split.project_files:
            files = await blocking(self._of_base, split, split.project_files)
            fresh = await experiments.afresh({**files, **split.sources})
            # A failure to import may only mean that a library for the tests is missing.
            if fresh and "failed" in (shown := await self._ask_gates(fresh, split, {})).before.values():
                return shown
        return passed


def _may_use_old_build(experiments: Experiments, split: SplitChange, files: Replacements) -> bool:
    """A file that is gone may have left a compiled copy behind."""
    has_removed = any(files[path] is None and not path.endswith((".py", ".go", ".rs")) for path in split.code)
    return has_removed or experiments.may_have_built(split.code)
