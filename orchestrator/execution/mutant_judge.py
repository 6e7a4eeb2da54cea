"""Runs the tests on one mutant after another, within a budget, and says whether they noticed each."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from orchestrator.config.gates import Gate
from orchestrator.evidence.lines.failures import failed_tests, lost_a_name
from orchestrator.evidence.lines.nearest import stopping_early
from orchestrator.evidence.outline import Case
from orchestrator.evidence.output import can_run, runners_in
from orchestrator.execution.experiments import Experiments, Trial
from orchestrator.threads import blocking

Verdict = Literal["noticed", "unnoticed", "broken", "unknown"]
"""`broken` is a mutant that did not build, or that lacks a name. `unknown` is a failure that may not be its doing."""

_OVERHEAD_SECONDS = 0.1
"""Charged for preparing each mutant. A clock would not give the same figure after a restart."""
_HANG_FACTOR, _HANG_SLACK_SECONDS = 3, 5
_WORTH_NARROWING_SECONDS = 2
_SHARE_FOR_REPEATS = 0.05


class BudgetSpent(Exception):
    pass


@dataclass(frozen=True)
class _Tests:
    gate: Gate
    command: str


@dataclass
class MutantJudge:
    experiments: Experiments
    budget: float
    harmless: Mapping[str, bytes]
    """Edits that change no behaviour. Tests that fail with them would fail with any mutant."""
    find_nearest: Callable[[], Sequence[Case]]
    spent: float = field(default=0.0, init=False)
    is_flaky: bool = field(default=False, init=False)
    has_been_in_doubt: bool = field(default=False, init=False)
    """Whether any verdict was `unknown`. Such a failure may hide an untested line."""
    _spent_on_repeats: float = field(default=0.0, init=False)
    _near: list[_Tests] | None = field(default=None, init=False)
    _slowest_pass: dict[_Tests, float] = field(default_factory=dict, init=False)
    _controls: dict[_Tests, Trial] = field(default_factory=dict, init=False)

    def charge(self) -> None:
        """Call it before preparing a mutant."""
        self.spent += _OVERHEAD_SECONDS
        if self.spent >= self.budget:
            raise BudgetSpent

    async def judge(self, files: Mapping[str, bytes], *, is_revert: bool = False) -> Verdict:
        """A mutant is unnoticed only if every test gate passes whole."""
        verdict: Verdict = "unnoticed"
        if self._near is None:
            self._near = await self._narrowed()
        for tests in [*filter(self._saves_time, self._near), *self._whole()]:
            found = await self._judge_by(tests, files, is_revert)
            if found in ("noticed", "broken"):
                return found
            verdict = "unknown" if found == "unknown" else verdict
        self.has_been_in_doubt |= verdict == "unknown"
        return verdict

    async def all_pass(self, files: Mapping[str, bytes]) -> bool:
        for tests in self._whole():
            if (await self._run(tests, files)).outcome != "passed":
                return False
        return True

    async def look_for_old_build(self, code: Collection[str]) -> None:
        """Tests that pass with the code emptied, unless it is emptied before the build, would notice no mutant."""
        experiments, emptied = self.experiments, dict.fromkeys(code, b"")
        if not experiments.rebuilds and experiments.may_have_built(code) and await self.all_pass(emptied):
            fresh = await experiments.afresh(emptied)
            experiments.rebuilds = fresh is None or (await fresh.run({})).outcome != "passed"
            self._slowest_pass.clear()  # Those times leave out the build.

    def _whole(self) -> list[_Tests]:
        return [_Tests(gate, stopping_early(gate.run)) for gate in self.experiments.test_gates]

    async def _narrowed(self) -> list[_Tests]:
        """Those that pass by themselves."""
        found = []
        is_slow = self.experiments.gate_seconds > _WORTH_NARROWING_SECONDS
        nearest = await blocking(self.find_nearest) if is_slow else []
        for whole in self._whole():
            runners = runners_in(self.experiments.baseline.passed[whole.gate.name].output)
            if cases := [case for case in nearest if can_run(runners, case.file)]:
                tests = _Tests(whole.gate, await self.experiments.narrowed(whole.command, runners, cases))
                if (await self._control(tests)).outcome == "passed":
                    found.append(tests)
        return found

    def _saves_time(self, near: _Tests) -> bool:
        whole = _Tests(near.gate, stopping_early(near.gate.run))
        return self._usual_seconds(near) < 0.7 * self._usual_seconds(whole)

    def _usual_seconds(self, tests: _Tests) -> float:
        """That of their slowest pass with a mutant, if they have had one. The gate may have had all to compile."""
        return self._slowest_pass.get(tests) or self.experiments.baseline.passed[tests.gate.name].seconds

    async def _judge_by(self, tests: _Tests, files: Mapping[str, bytes], is_revert: bool) -> Verdict:
        if self.experiments.rebuilds:
            await self._control(tests)  # It shows how long a run takes.
        trial = await self._run(tests, files)
        usual = self.experiments.baseline.passed[tests.gate.name].output
        if trial.outcome == "passed":
            return "unnoticed"
        if trial.outcome == "did_not_build" or lost_a_name(trial.output, usual, is_revert=is_revert):
            return "broken"
        if await self._passes_when_repeated(tests, files):
            return "unnoticed"
        control = await self._control(tests)
        if control.outcome == "passed" or failed_tests(trial.output) - failed_tests(control.output):
            return "noticed"
        return "unknown"

    async def _passes_when_repeated(self, tests: _Tests, files: Mapping[str, bytes]) -> bool:
        """The first failures are repeated, to learn whether the tests are flaky. If they are, all are, twice."""
        has_time = self._spent_on_repeats < _SHARE_FOR_REPEATS * self.budget
        for _ in range(2 if self.is_flaky else int(has_time)):
            trial = await self._run(tests, files)
            self._spent_on_repeats += trial.seconds + _OVERHEAD_SECONDS
            if trial.outcome == "passed":
                self.is_flaky = True
                return True
        return False

    async def _control(self, tests: _Tests) -> Trial:
        if tests not in self._controls:
            trial = await self._run(tests, self.harmless)
            if trial.outcome == "failed" and (again := await self._run(tests, self.harmless)).outcome == "passed":
                trial, self.is_flaky = again, True
            self._controls[tests] = trial
        return self._controls[tests]

    async def _run(self, tests: _Tests, files: Mapping[str, bytes]) -> Trial:
        self.charge()
        limit, left = _HANG_FACTOR * self._usual_seconds(tests) + _HANG_SLACK_SECONDS, self.budget - self.spent
        if self.experiments.rebuilds and tests not in self._slowest_pass:
            limit = math.inf  # The gate's own time leaves out the build.
        trial = await self.experiments.run_gate(tests.gate, files, command=tests.command, timeout=min(limit, left))
        self.spent += trial.seconds
        if trial.outcome == "passed":
            self._slowest_pass[tests] = max(self._slowest_pass.get(tests, 0), trial.seconds)
        if trial.outcome == "timed_out" and left < limit and trial.seconds > 0.9 * left:
            raise BudgetSpent
        return trial
