"""A checkout of the base in which `doctor` runs the project's commands, as a task would."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from orchestrator.config.gates import Gate
from orchestrator.config.settings import Config
from orchestrator.domain.text import without_colour
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.hook_call import HookCall
from orchestrator.execution.launch import Program, ProgramLauncher
from orchestrator.execution.provisioning import Provisioner, download_cache
from orchestrator.execution.shared_builds import SharedBuilds, build_cache
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.sandbox.backend import StepFolders
from orchestrator.sandbox.runs import Run
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.populate import fill_large_files
from orchestrator.workspace.variants import Replacements, Variants

_READ_OUTPUT_BYTES = 32 * 2**20
"""More than a task keeps, since a count of tests needs every summary."""


class TrialCheckout:
    def __init__(self, project: Project, config: Config, branch: str, base: str, folder: Path) -> None:
        self.config, self.branch, self.base, self._project = config, branch, base, project
        self.checkout = Checkout(project.private_git, folder)
        self.folders = StepFolders(self.checkout.path, folder / "home", folder / "packet")
        self.launcher = ProgramLauncher(config, project.sandbox(config), project.state.parent)
        self._provisioner = Provisioner(project.private_git, config)
        cache = build_cache(project.state, config.retention)
        self._builds = SharedBuilds(cache, project.private_git, self.launcher.sandbox, may_fill=True)
        self._variants: Variants | None = None
        self._numbers = count(1)

    def check_out(self) -> list[str]:
        """Returns the Git LFS files that stay pointers."""
        self.checkout.reset(self.base)
        self.checkout.create_git_dir(self.branch, self.base, self.branch, self.base)
        self.folders.home.mkdir()
        pointers = self._provisioner.populate(self.checkout, self.base)
        download_cache(self._project.state).copy_to(self.folders.home)
        self._builds.copy_to(self.folders, self.base, self.base)
        return pointers

    @contextmanager
    def afresh(self, files: Replacements) -> Iterator["TrialCheckout"]:
        """Another checkout, in which nothing has run, with these files replaced."""
        with scratch_folder(self._project.state, "trial") as folder:
            other = TrialCheckout(self._project, self.config, self.branch, self.base, folder)
            other.check_out()
            other.switch_to(files)
            yield other

    def switch_to(self, files: Replacements) -> None:
        """From the first call on, it is no longer the base, and nothing of it is shared."""
        if self._variants is None:
            checkout = self.checkout
            self._variants = Variants(checkout, self.base, checkout.tracked_tree(), set(checkout.untracked()))
        self._variants.switch_to(files)
        fill_large_files(self.checkout, self.base)

    def share_downloads(self) -> None:
        assert self._variants is None, "only the base may fill a cache"
        download_cache(self._project.state).save_from(self.folders.home, self._provisioner.setup_key(self.base))

    def share_builds(self) -> None:
        assert self._variants is None, "only the base may fill a cache"
        self._builds.share(self.folders, self.base)

    def set_up(self, command: str) -> CommandResult:
        return self._execute(Program.shell(command, self.folders))

    def run(self, gate: Gate) -> CommandResult:
        return self._execute(Program.gate(gate, gate.run, self.folders, self.config.workspace.services))

    def call_hook(self, call: HookCall) -> CommandResult:
        call.write_files(self.folders.checkout)
        return self._execute(call.program(self.folders))

    def _execute(self, program: Program) -> CommandResult:
        run = Run(self.checkout.folder / "runs" / str(next(self._numbers)))
        self.launcher.start(run, program)
        try:
            result = self.launcher.command_result(run, run.wait(), program.timeout)
            if not result.passed:
                return result
            return replace(result, output=without_colour(run.tail("stdout", _READ_OUTPUT_BYTES)))
        finally:
            run.stop()
            run.wait()
