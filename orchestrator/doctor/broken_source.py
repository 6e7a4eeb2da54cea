"""Shows that each test gate can fail, by running it on source that is not code, and finds source that none notices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.config.gates import Gate
from orchestrator.doctor.trial import TrialCheckout
from orchestrator.domain.text import listing, one_line
from orchestrator.evidence import breaking
from orchestrator.execution.command_result import CommandResult
from orchestrator.project.doctor_check import DoctorCheck

_MAX_TRIES = 8
_FILE_MODES = ("100644", "100755")


def check_gates_can_fail(trial: TrialCheckout, passed: Mapping[Gate, CommandResult]) -> Iterator[DoctorCheck]:
    """`passed` has the test gates that pass on the base."""
    entries = trial.checkout.private_git.entries(trial.base)
    test_gates = [gate for gate in trial.config.gates if gate.runs_tests]
    files = [path for path, entry in entries.items() if entry.mode in _FILE_MODES]
    commands = [gate.run for gate in test_gates]
    unnoticed, is_any_proven = set(breaking.sources(files, commands)), False
    for gate, on_base in passed.items():
        name, broken = f"gate {gate.name} can fail", breaking.sources(gate.watched(files), commands)
        if not broken:
            yield DoctorCheck(name, "ok", "not tried: it has no source file in a language that agent-flow knows")
            continue
        search = _Search(trial, gate.but(timeout=gate.timeout or 4 * on_base.seconds + 30))
        failure = search.failure_with(broken)
        if failure is None:
            yield DoctorCheck(name, "warning", _cannot_fail(gate, broken))
        elif failure.overrun:
            unnoticed -= set(broken)
            yield DoctorCheck(name, "warning", f"not shown: with source that is not code, {failure.overrun}")
        else:
            yield DoctorCheck(name, "ok", f"{failure.what} fails when the source is not code")
            unnoticed -= set(broken) - set(search.unnoticed(broken, failure))
            is_any_proven = True
    if unnoticed and is_any_proven and len(passed) == len(test_gates):
        yield DoctorCheck("untested source", "warning", _untested(sorted(unnoticed)))


@dataclass(frozen=True)
class _Failure:
    what: str
    noticed: set[str]
    overrun: str | None = None


@dataclass
class _Search:
    trial: TrialCheckout
    gate: Gate
    _seconds: float = field(default=0, init=False)
    _needs_fresh_checkout: bool = field(default=False, init=False)

    def unnoticed(self, broken: Sequence[str], failure: _Failure) -> Sequence[str]:
        """Files with which, all broken, the gate has been seen to pass. It mends those that each failure names."""
        for _ in range(_MAX_TRIES):
            broken = breaking.still_in_doubt(broken, failure.noticed)
            if not (broken and failure.noticed) or self._seconds > self.trial.config.evidence.budget:
                break
            if (following := self.failure_with(broken)) is None:
                return broken
            failure = following
        return ()

    def failure_with(self, broken: Sequence[str]) -> _Failure | None:
        """In the used checkout, old products may make it pass or fail. So only an error that names a file counts."""
        files = dict.fromkeys(broken, breaking.NOT_CODE)
        if not self._needs_fresh_checkout:
            self.trial.switch_to(files)
            result = self._timed(self.trial.run(self.gate))
            if not result.passed and (noticed := breaking.named_in(result.output, broken)):
                return _Failure(f"`{self.gate.run}`", noticed, result.overrun)
            self._needs_fresh_checkout = True
        with self.trial.afresh(files) as fresh:
            return self._failure_in(fresh, broken)

    def _failure_in(self, fresh: TrialCheckout, broken: Sequence[str]) -> _Failure | None:
        """The earlier gates may build what this one tests. That one of them fails says nothing for this one."""
        config = fresh.config
        if (setup := config.workspace.setup) and not (result := self._timed(fresh.set_up(setup))).passed:
            return _Failure("the setup before it", breaking.named_in(result.output, broken), result.overrun)
        position = [gate.name for gate in config.gates].index(self.gate.name)
        earlier = [self._timed(fresh.run(gate)) for gate in config.gates[:position]]
        if (result := self._timed(fresh.run(self.gate))).passed:
            return None
        blamed = (breaking.named_in(each.output, broken) for each in (result, *reversed(earlier)) if not each.passed)
        return _Failure(f"`{self.gate.run}`", next(filter(None, blamed), set()), result.overrun)

    def _timed(self, result: CommandResult) -> CommandResult:
        self._seconds += result.seconds
        return result


def _cannot_fail(gate: Gate, broken: Sequence[str]) -> str:
    return (
        f"`{gate.run}` passes though {listing(map(one_line, broken))} held text that is not code, so it would pass "
        "any change.\nMake it build and test this checkout's source, and not an installed copy. Remove anything "
        "that hides its exit code, such as `|| true` or a pipe.\nIf it is not meant to run tests, give it "
        "`tests = false`."
    )


def _untested(paths: Sequence[str]) -> str:
    return (
        f"no test gate failed though {listing(map(one_line, paths), 10)} held text that is not code, so no test would "
        "judge a change there.\nTurn on the option or target that builds and tests that code, or add a [[gates]] "
        "entry that does."
    )
