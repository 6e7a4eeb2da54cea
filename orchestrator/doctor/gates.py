"""Tries the setup and the gates on the base commit, as a task would, and explains what fails."""

from collections.abc import Iterator

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.launch import Program, ProgramLauncher
from orchestrator.execution.provisioning import Provisioner, download_cache
from orchestrator.execution.shared_builds import SharedBuilds, build_cache
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.sandbox.backend import StepFolders
from orchestrator.sandbox.runs import Run
from orchestrator.workspace.checkouts import Checkout

_SHOWN_LINES = 12


def check_gates(project: Project, config: Config) -> Iterator[DoctorCheck]:
    if not (config.gates or config.workspace.setup):
        return
    with scratch_folder(project.state, "trial") as folder:
        try:
            yield from _run_on_base(project, config, Checkout(project.private_git, folder))
        except SetupError as error:
            yield DoctorCheck("checkout", "failed", error.message)


def _run_on_base(project: Project, config: Config, checkout: Checkout) -> Iterator[DoctorCheck]:
    branch = project.base_branch(config.base)
    base, provisioner = project.repository.tip(branch), Provisioner(project.private_git, config)
    folders = StepFolders(checkout.path, checkout.folder / "home", checkout.folder / "packet")
    checkout.reset(base)
    checkout.create_git_dir(branch, base, branch, base)
    folders.home.mkdir()
    if pointers := provisioner.populate(checkout, base):
        yield DoctorCheck(
            "git lfs", "warning", f"steps see only a pointer for {listing(pointers)}. Run `git lfs fetch`."
        )
    launcher = ProgramLauncher(config, project.sandbox(config), project.state.parent)
    builds = SharedBuilds(build_cache(project.state, config.retention), project.private_git, launcher.sandbox, True)
    download_cache(project.state).copy_to(folders.home)
    builds.copy_to(folders, base, base)

    def execute(name: str, program: Program) -> CommandResult:
        run = Run(checkout.folder / "runs" / name)
        launcher.start(run, program)
        try:
            return launcher.command_result(run, run.wait(), program.timeout)
        finally:
            run.stop()
            run.wait()

    if setup := config.workspace.setup:
        result = execute("setup", Program.shell(setup, folders))
        yield _check_result("setup", setup, branch, result)
        if not result.passed:
            return
        download_cache(project.state).save_from(folders.home, provisioner.setup_key(base))
    for number, gate in enumerate(config.gates):
        result = execute(f"gate{number}", Program.gate(gate, gate.run, folders, config.workspace.services))
        yield _check_result(f"gate {gate.name}", gate.run, branch, result, needed=gate.required and not gate.guessed)
    builds.share(folders, base)


def _check_result(name: str, command: str, branch: str, result: CommandResult, *, needed: bool = True) -> DoctorCheck:
    refusals = [f"The sandbox refused {target}. {remedy}" for target, remedy in result.refusals]
    if result.passed:
        return DoctorCheck(
            name, "warning" if refusals else "ok", "\n".join([f"`{command}` passes on {branch}", *refusals])
        )
    lines = [
        f"`{command}` fails on {branch}: {result.overrun or f'exit code {result.exit_code}.'}",
        *(f"  | {line[:300]}" for line in result.output.strip().splitlines()[-_SHOWN_LINES:]),
        *(
            refusals
            or result.hints
            or [f"If it fails on {branch} outside the sandbox too, tasks will wait until that is mended."]
        ),
    ]
    return DoctorCheck(name, "failed" if needed else "warning", "\n".join(lines))
