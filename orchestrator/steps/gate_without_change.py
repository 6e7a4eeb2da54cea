"""What one test gate shows with the change's tests and the base's code."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from orchestrator.config.gates import Gate
from orchestrator.domain.evidence import TestOutcome, TestsVerdict
from orchestrator.domain.text import listing, one_line
from orchestrator.evidence import output
from orchestrator.evidence.outline import Case
from orchestrator.evidence.without import SplitChange
from orchestrator.execution.experiments import Experiments, Trial
from orchestrator.threads import blocking
from orchestrator.workspace.variants import Replacements

Outcomes = Mapping[Case, TestOutcome | None]
_FAILING = ("failed", "error")
_MAX_TRIMS = 3
"""A compiler reports only so many errors at a time."""
_CHEAP = 1.3
"""In runs of the gate: an optional run is made if all of them stay within this."""


@dataclass(frozen=True)
class Shown:
    verdict: TestsVerdict
    detail: str
    before: Outcomes = field(default_factory=dict)
    after: Outcomes = field(default_factory=dict)

    def then(self, later: "Shown") -> "Shown":
        """With what another gate showed."""
        is_weaker = later.verdict == "pass_without" and (self.verdict == "unknown" or any(self.before.values()))
        before, after = _known(self.before) | _known(later.before), _known(self.after) | _known(later.after)
        return replace(self if is_weaker else later, before=before, after=after)


def _known(outcomes: Outcomes) -> dict[Case, TestOutcome | None]:
    return {case: outcome for case, outcome in outcomes.items() if outcome}


def _titles(tests: Collection[Case]) -> str:
    return listing(one_line(case.title, 100) for case in tests)


class GateWithoutChange:
    def __init__(self, experiments: Experiments, gate: Gate, split: SplitChange, files: Replacements) -> None:
        """`files` put the base's code back."""
        self._experiments, self._gate, self._split, self._files = experiments, gate, split, files
        self._on_head = experiments.baseline.passed[gate.name]
        self._runners = output.runners_in(self._on_head.output)
        self._tests = [case for case in split.tests if output.can_run(self._runners, case.file)]
        self._sources = split.sources
        self._seconds: list[float] = []

    async def run(self) -> Shown | None:
        """None if the gate has nothing to do with these tests."""
        split = self._split
        shown = await self._by_test() if self._tests else None
        is_all_known = self._runners and not (split.has_other_tests or split.has_helpers)
        if shown and (shown.verdict != "pass_without" or (is_all_known and all(map(shown.before.get, self._tests)))):
            return shown
        if not shown and is_all_known and len(self._experiments.test_gates) > 1:
            return None
        whole = await self._by_whole_gate(ignoring=[case for case in self._tests if shown and shown.before[case]])
        return shown.then(whole) if shown else whole

    async def _try(
        self, tests: Collection[Case], files: Replacements | None = None, *, with_earlier: bool = False
    ) -> Trial:
        """By default with the base's code. With no tests, it runs them all."""
        files = {**self._files, **self._sources} if files is None else files
        trial = await self._experiments.run_tests(self._gate, files, self._runners, tests, with_earlier=with_earlier)
        self._seconds.append(trial.seconds)
        return trial

    def _outcomes(self, tests: Collection[Case], text: str) -> dict[Case, TestOutcome | None]:
        results = output.results_in(text, self._runners)
        return {case: output.outcome_of(case, results) for case in tests}

    # The tests that the change adds or edits, by name.

    async def _by_test(self) -> Shown:
        tests, novelty = self._tests, self._split.tests
        named = [case for case in self._split.named if output.can_run(self._runners, case.file)]
        before: dict[Case, TestOutcome | None] = dict.fromkeys((*tests, *named))
        stopped: list[Case] = []
        for _ in range(_MAX_TRIMS + 1):
            trial = await self._try([*tests, *named])
            if trial.outcome == "timed_out":
                return Shown("unknown", f"{self._gate.name} did not finish without the change")
            outcomes = self._outcomes([*tests, *named], trial.output)
            before |= await blocking(self._with_missing_names, outcomes, trial.output)
            failing = [case for case in tests if before[case] in _FAILING]
            unloaded = [case for case in tests if before[case] is None and self._did_not_load(case, trial)]
            before |= {case: "error" for case in named if not outcomes[case] and self._did_not_load(case, trial)}
            if not unloaded:
                break
            before |= dict.fromkeys(unloaded, "error")
            failure = await blocking(self._split.load_failure, self._sources, trial.output)
            stopped += await blocking(list, filter(failure.stops, unloaded))
            tests = [case for case in unloaded if case not in stopped]
            has_added = any(novelty[case] == "added" for case in tests)
            if failing or any(novelty[case] == "added" for case in stopped) or (stopped and not has_added):
                break
            # The new tests may fail only for the company that they keep.
            trimmed = await blocking(dict, ((path, failure.trimmed(path, s)) for path, s in self._sources.items()))
            if trimmed == self._sources:
                break
            self._sources = trimmed
        if failing or (stopped and (unloaded or not any(before[case] for case in tests))):
            return await self._confirm(before, [*failing, *stopped])
        if unloaded or (trial.outcome != "passed" and not output.runners_in(trial.output)):
            return Shown("unknown", f"without the change, {self._gate.name} fails before it reaches the tests", before)
        return self._passed(before, tests)

    def _with_missing_names(self, outcomes: Outcomes, text: str) -> Outcomes:
        """A test that fails because a module lacks a new name has not failed an assertion."""
        absent = output.absent_names(text) & (self._split.names.declared | self._split.names.modules)
        outlines = self._split.outlines(self._sources) if absent else {}

        def uses_absent(case: Case) -> bool:
            body = outlines[case.file].body_of(case) if case.file in outlines else None
            return body is not None and not absent.isdisjoint(body.own.words)

        return {case: "error" if was == "failed" and uses_absent(case) else was for case, was in outcomes.items()}

    def _did_not_load(self, case: Case, trial: Trial) -> bool:
        if trial.outcome == "passed":
            return False
        is_named = posixpath.basename(case.file).partition(".")[0] in trial.output or "conftest" in trial.output
        if trial.outcome == "did_not_build":
            return is_named or case.file.endswith((".go", ".rs"))
        return is_named and not output.runners_in(trial.output)

    async def _confirm(self, before: Outcomes, failing: list[Case]) -> Shown:
        """A failure counts if it happens twice, and the test passes with the change."""
        if not any(before[case] == "error" for case in failing):  # What is missing once is always missing.
            again = self._outcomes(failing, (await self._try(failing, with_earlier=True)).output)
            if not (steady := [case for case in failing if again[case] in _FAILING]):
                detail = f"{_titles(failing)} failed without the change, but not when run again"
                return Shown("unknown", detail, before, self._after(before))
            failing = steady
        after = self._after(before)
        is_cheap = sum(self._seconds) + self._seconds[-1] <= _CHEAP * self._on_head.seconds
        is_left_out = self._seem_left_out(failing)
        if is_left_out and not self._files:
            detail = f"{_titles(failing)} failed without the change, but {self._gate.name} may not run that with it"
            return Shown("unknown", detail, before, {**after, **dict.fromkeys(failing)})
        is_in_doubt = is_left_out or self._split.conditional.issuperset(failing)
        if (is_cheap or is_in_doubt) and self._files:  # It also shows that our way of running them is not the cause.
            trial = await self._try(before, files={}, with_earlier=True)
            after = self._outcomes(before, trial.output)
            if trial.outcome == "passed" and not any(after.values()) and not is_in_doubt:
                after = self._after(before)  # This gate names only the tests that fail.
        if any(after[case] in _FAILING for case in failing) and "passed" not in map(after.get, failing):
            return Shown("unknown", f"{_titles(failing)} failed with the change too, when run again", before, after)
        if not (proof := [case for case in failing if after[case] == "passed"]):
            return Shown("pass_without", f"{_titles(failing)} did not run even with the change", before, after)
        asserting = [case for case in proof if before[case] == "failed"]
        how = "failed" if asserting else "could not be imported or compiled"
        return Shown("fail_without", f"without the change, {_titles(asserting or proof)} {how}", before, after)

    def _seem_left_out(self, tests: Collection[Case]) -> bool:
        """Whether the gate's own run named tests that passed, and none of these. A feature or a tag may hide them."""
        results = output.results_in(self._on_head.output, self._runners)
        names_passes = any(result.outcome == "passed" for result in results)
        return names_passes and not any(output.outcome_of(case, results) for case in tests)

    def _after(self, before: Outcomes) -> Outcomes:
        """From the gate's own run. It passed, so a test that it runs and does not name has passed."""
        named = self._outcomes(before, self._on_head.output)
        return {
            case: named[case] or ("passed" if was not in (None, "skipped") else was) for case, was in before.items()
        }

    def _passed(self, before: Outcomes, tests: Collection[Case]) -> Shown:
        passed = [case for case in tests if before[case] == "passed"]
        passed = [case for case in passed if self._split.tests[case] != "affected"] or passed
        detail = f"{_titles(passed or tests)} {'passed' if passed else 'did not fail'} without the change"
        if self._split.is_trimmed or self._sources != self._split.sources:
            detail += ", once the lines that only name new code were left out"
        return Shown("pass_without", detail, before, self._after(before))

    # The whole gate, for other runners, and for data and helpers that any test may use.

    async def _by_whole_gate(self, ignoring: Collection[Case]) -> Shown:
        name, trial = self._gate.name, await self._try(())
        if trial.outcome == "timed_out":
            return Shown("unknown", f"{name} did not finish without the change")
        results = output.results_in(trial.output, self._runners)
        failed = (r for r in results if r.outcome in _FAILING and not (r.suites and "go" in self._runners))
        failing = list(dict.fromkeys(Case(r.file or "", r.suites, r.name) for r in failed))
        is_other_check = bool(ignoring) and trial.outcome == "failed" and not (failing or self._split.has_other_tests)
        if trial.outcome == "passed" or is_other_check:
            return Shown("pass_without", f"the tests of the gate {name} passed without the change")
        failing = failing if trial.outcome == "failed" else []
        by_name = [replace(case, file="") for case in failing]  # A runner's paths need not be the repository's.
        again = await self._try(by_name, with_earlier=True)
        before = self._outcomes(failing, again.output)
        if again.outcome in ("passed", "timed_out") or (failing and "failed" not in before.values()):
            return Shown("unknown", f"{name} failed without the change, but not when run again")
        if not await self._is_green_on_base(by_name):
            return Shown("unknown", f"{name} fails on the base, without the change's tests too")
        what = _titles(failing) if failing else f"the gate {name}"
        return Shown("fail_without", f"without the change, {what} failed", before, self._after(before))

    async def _is_green_on_base(self, tests: Collection[Case]) -> bool:
        experiments = self._experiments
        if await blocking(experiments.is_known_green, experiments.base, self._gate):
            return True
        trial = await self._try(tests, await blocking(experiments.files_of_base), with_earlier=True)
        if trial.outcome == "passed" and not tests:
            await blocking(experiments.record_green, experiments.base, [self._gate])
        if tests and trial.outcome == "failed" and output.runners_in(trial.output):
            return "failed" not in self._outcomes(tests, trial.output).values()
        return trial.outcome == "passed"
