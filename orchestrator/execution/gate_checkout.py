"""A commit in a checkout that no agent has been in, for gates to run on."""

import json
import posixpath
import re
from pathlib import Path

from orchestrator import clock
from orchestrator.config.gates import Gate
from orchestrator.config.settings import Config
from orchestrator.domain.changes import GateResult
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.context import StepContext
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import Programs, digest
from orchestrator.execution.provisioning import Provisioner, download_cache
from orchestrator.execution.shared_builds import SharedBuilds
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.service import service
from orchestrator.sandbox.backend import StepFolders
from orchestrator.threads import blocking
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.populate import fill_large_files
from orchestrator.workspace.private_git import PrivateGit

WHO = "gates"


def base_results_folder(state: Path) -> Path:
    """Holds what each gate did on each commit of the base, for all tasks."""
    return state / "base-gates"


@service
class GateServices:
    """The services that running a gate takes."""

    context: StepContext
    config: Config
    programs: Programs
    checkouts: FreshCheckouts
    private_git: PrivateGit
    artifacts: Artifacts
    state: Path
    builds: SharedBuilds


class GateCheckout:
    """It is checked out and set up when it is first needed."""

    checkout: Checkout
    folders: StepFolders

    def __init__(self, gates: GateServices, name: str, commit: str, base: str) -> None:
        self._gates, self._context, self.commit, self._base = gates, gates.context, commit, base
        # The config may have been edited since this step was first tried. Old results must not answer for new gates.
        self._environment = (gates.config.workspace, gates.config.sandbox)
        self.name = f"{name}-{digest(*self._environment, *gates.config.gates)}"
        self._is_ready = False
        self._setup: CommandResult | None = None
        self.first_tries: dict[Gate, CommandResult] = {}

    @property
    def is_furnished(self) -> bool:
        """Whether this step has given it its caches, in this attempt or an earlier one."""
        return self._context.files.result_of(f"furnished-{self.name}") is not None

    async def failed_setup(self) -> CommandResult | None:
        """Check it out and run the setup, unless that is done. Returns the setup's result if it failed."""
        if not self._is_ready:
            await blocking(self._check_out)
            if command := self._gates.config.workspace.setup:
                program = Program.shell(command, self.folders)
                self._setup = await self._gates.programs.run_command(WHO, f"{self.name}-setup", program)
            self._is_ready = True
        return self._setup if self._setup and not self._setup.passed else None

    def _check_out(self) -> None:
        gates = self._gates
        self.checkout, self.folders = gates.checkouts.create(self.name, self.commit, self._base, writable=True)

        def populate() -> None:
            Provisioner(gates.private_git, gates.config).populate(self.checkout, self.commit)
            download_cache(gates.state).copy_to(self.folders.home)
            gates.builds.copy_to(self.folders, self.commit, self._base)

        self._context.files.once(f"furnished-{self.name}", populate)
        if command := gates.config.workspace.setup:
            self._context.log(WHO, "tool", f"setup: {command}")

    async def run(self, gate: Gate, *, again: bool = False) -> CommandResult:
        if failed := await self.failed_setup():
            return failed
        name = f"{self.name}-gate-{digest(gate.name)}{'-again' * again}"
        program = Program.gate(gate, gate.run, self.folders, self._gates.config.workspace.services)

        def before() -> None:
            self._undo_edits()
            if gate.runs_tests and self._gates.config.evidence.enabled:
                self.before_tests()

        result = await self._gates.programs.run_command(WHO, name, program, before)
        self.first_tries.setdefault(gate, result)
        return result

    def before_tests(self) -> tuple[str, tuple[str, ...]]:
        """The tracked files' tree, and the untracked files, as they were when the first test gate began."""
        files = self._context.files
        untracked = files.once(f"untracked-{self.name}", lambda: json.dumps(self.checkout.untracked()))
        return files.once(f"before-{self.name}", self._tracked_tree), tuple(json.loads(untracked))

    def _tracked_tree(self) -> str:
        return self._gates.checkouts.pinned_tree(self.name, self.checkout, self.commit)

    def _undo_edits(self) -> None:
        """A gate that edits files, as a formatter does, must not make a later gate or its own second try pass."""
        files, name = self._context.files, f"before-{self.name}"
        is_first_gate = files.result_of(name) is None
        tree = files.once(name, self._tracked_tree)
        if not is_first_gate:
            self.checkout.reset(tree)
            fill_large_files(self.checkout, self.commit)

    async def passes_again(self, gate: Gate, first: CommandResult) -> bool:
        """After a failure. One that timed out or could not start is not worth a second try."""
        return not (first.overrun or first.could_not_start) and (await self.run(gate, again=True)).passed

    async def is_red(self, gate: Gate, *, afresh: bool = False) -> bool:
        """Whether the gate fails here twice. Tasks that ask at about the same time share one result."""
        if not await blocking(self._has_folder_of, gate):
            return False  # The change brings what the gate tests.
        record = base_results_folder(self._gates.state) / self.commit / digest(*self._environment, gate)
        async with self._context.holding(record.with_suffix(".lock")):
            if afresh or not self._still_holds(record):
                notice = f"{gate.name}: trying it on {self.commit[:12]}, without the change"
                await blocking(self._context.log, WHO, "tool", notice)
                result = await self.run(gate)
                is_green = result.passed or await self.passes_again(gate, result)
                write_atomically(record, "green" if is_green else f"red {clock.now()}")
            return record.read_text() != "green"

    def _still_holds(self, record: Path) -> bool:
        """A failure may have been the machine's, so none counts that is older than this round, answer or approval."""
        colour, _, found_at = (record.read_text() if record.exists() else "").partition(" ")
        return colour == "green" or float(found_at or 0) > self._context.subject.epoch_began_at

    def _has_folder_of(self, gate: Gate) -> bool:
        folder = posixpath.normpath(gate.cwd or ".")
        return folder == "." or any(p.startswith(f"{folder}/") for p in self._gates.private_git.entries(self.commit))

    async def report_failure(self, name: str, result: CommandResult) -> GateResult:
        """Save and log its output."""
        subject, stage = self._context.subject, "merge-gate" if self.name.startswith("onto") else "gate"
        log = f"{stage}-r{subject.round}-{re.sub(r'[ :+/]', '_', name)}.log"
        await blocking(self._gates.artifacts.save, subject.id, log, result.output)
        await blocking(self._context.log, WHO, "output", result.output[-4000:])
        return GateResult(name=name, outcome="failed", detail=result.detail, log=log)
