"""Tries the setup and the gates on the base commit, as a task would, and explains what fails."""

from collections.abc import Iterator
from dataclasses import replace

from orchestrator.config.gates import Gate
from orchestrator.config.settings import Config
from orchestrator.doctor.broken_source import check_gates_can_fail
from orchestrator.doctor.commits import hooks_of
from orchestrator.doctor.hooks import try_hooks
from orchestrator.doctor.trial import TrialCheckout
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing
from orchestrator.evidence.counts import count_tests
from orchestrator.evidence.narrowing import narrowed
from orchestrator.evidence.output import runners_in
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.experiments import write_hooks
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder

_SHOWN_LINES = 12


def check_gates(project: Project, config: Config) -> Iterator[DoctorCheck]:
    branch = project.base_branch(config.base)
    base = project.repository.tip(branch)
    if not (config.gates or config.workspace.setup or hooks_of(project, config, base)):
        return
    with scratch_folder(project.state, "trial") as folder:
        try:
            yield from _run_on_base(project, TrialCheckout(project, config, branch, base, folder))
        except SetupError as error:
            yield DoctorCheck("checkout", "failed", error.message)


def _run_on_base(project: Project, trial: TrialCheckout) -> Iterator[DoctorCheck]:
    if pointers := trial.check_out():
        yield DoctorCheck(
            "git lfs", "warning", f"steps see only a pointer for {listing(pointers)}. Run `git lfs fetch`."
        )
    if setup := trial.config.workspace.setup:
        result = trial.set_up(setup)
        yield _check_result("setup", setup, trial.branch, result)
        if not result.passed:
            return
        trial.share_downloads()
    passed = {}
    for gate in trial.config.gates:
        result = trial.run(gate)
        if gate.runs_tests and result.passed:
            passed[gate] = result
            yield _check_tests(gate, trial.branch, result, _tests_run(trial, gate, result.output))
        else:
            is_needed = gate.required and not gate.guessed
            yield _check_result(f"gate {gate.name}", gate.run, trial.branch, result, needed=is_needed)
    trial.share_builds()
    yield from try_hooks(project, trial)
    yield from check_gates_can_fail(trial, passed)


def _tests_run(trial: TrialCheckout, gate: Gate, output: str) -> int | None:
    """Go names its tests only when asked to, which takes another run."""
    if (count := count_tests(output)) is not None or "go" not in runners_in(output):
        return count
    write_hooks(trial.folders.packet)
    inside = trial.launcher.sandbox.inside(trial.folders)
    command = narrowed(gate.run, ["go"], (), str(inside.packet), str(inside.checkout), with_earlier=False)
    result = trial.run(gate.but(run=command))
    return count_tests(result.output) if result.passed else None


def _check_tests(gate: Gate, branch: str, result: CommandResult, count: int | None) -> DoctorCheck:
    """For a test gate that has passed."""
    name = f"gate {gate.name}"
    if count is None:
        return _passing(name, f"`{gate.run}` passes on {branch}; could not count its tests from its output", result)
    if count:
        return _passing(name, f"`{gate.run}` passes on {branch}, and ran {count} test{'s' * (count > 1)}", result)
    advice = "Correct its command, its filter or its `cwd`, or turn on the option that builds the tests."
    check = _passing(name, f"`{gate.run}` passes on {branch}, but ran no tests.\n{advice}", result)
    return replace(check, status="warning")


def _passing(name: str, detail: str, result: CommandResult) -> DoctorCheck:
    return DoctorCheck(name, "warning" if result.refusals else "ok", "\n".join([detail, *_refusals(result)]))


def _refusals(result: CommandResult) -> list[str]:
    return [f"The sandbox refused {target}. {remedy}" for target, remedy in result.refusals]


def _check_result(name: str, command: str, branch: str, result: CommandResult, *, needed: bool = True) -> DoctorCheck:
    if result.passed:
        return _passing(name, f"`{command}` passes on {branch}", result)
    lines = [
        f"`{command}` fails on {branch}: {result.overrun or f'exit code {result.exit_code}.'}",
        *(f"  | {line[:300]}" for line in result.output.strip().splitlines()[-_SHOWN_LINES:]),
        *(
            _refusals(result)
            or result.hints
            or [f"If it fails on {branch} outside the sandbox too, tasks will wait until that is mended."]
        ),
    ]
    return DoctorCheck(name, "failed" if needed else "warning", "\n".join(lines))
