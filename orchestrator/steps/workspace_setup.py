"""The project's own commands in the implementer's checkout: the setup before its work, and formatters after."""

from orchestrator.config.gates import Gate
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.gate_checkout import WHO
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import Programs, digest
from orchestrator.execution.provisioning import Provisioner
from orchestrator.execution.shared_builds import SharedBuilds
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.service import service
from orchestrator.sandbox.backend import StepFolders
from orchestrator.steps.gates import gates_for_change
from orchestrator.threads import blocking
from orchestrator.workspace.download_cache import DownloadCache
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.populate import fill_large_files


@service
class WorkspaceSetup:
    context: StepContext
    implementer: ImplementerCheckout
    provisioner: Provisioner
    programs: Programs
    downloads: DownloadCache
    builds: SharedBuilds
    artifacts: Artifacts

    async def set_up(self, start: RoundStart, folders: StepFolders) -> None:
        """What this puts in the checkout is no part of the change."""
        who, command = self.implementer.task.role, self.provisioner.config.workspace.setup
        await blocking(self.context.files.once, "furnished", lambda: self._populate(start, folders))
        # Once this step's agent may be at work, not even an edited config brings the setup back.
        if command and not self.context.files.agent_run(1).folder.exists():
            key, done = await blocking(self.provisioner.setup_key, start.commit), self.implementer.files.setup_key
            if not (done.exists() and done.read_text() == key):
                await blocking(self.context.log, who, "tool", f"setup: {command}")
                before = await blocking(self._tree_once, "before-setup")
                result = await self.programs.run_command(who, f"setup-{key}", Program.shell(command, folders))
                await blocking(self._after_setup, start, key, before, result)
        write_atomically(self.implementer.files.occupied, "")

    async def run_formatters(self, start: RoundStart, folders: StepFolders) -> None:
        """A formatter that fails is no fault here. Its gate will say what is wrong."""
        formatters = [gate for gate in self.provisioner.config.gates if gate.formatter]
        for gate in await blocking(self._that_apply, formatters, start) if formatters else ():
            await blocking(self.context.log, self.implementer.task.role, "tool", f"{gate.name}: {gate.formatter}")
            await self.programs.run_command(
                WHO, f"fix-{digest(gate)}", Program.gate(gate, gate.formatter or "", folders)
            )

    def _that_apply(self, formatters: list[Gate], start: RoundStart) -> list[Gate]:
        git, tree = self.provisioner.private_git, self._tree_once("before-formatting")
        if tree == git.tree_of(start.base):
            return []  # The agent changed nothing, and a formatter's edits must not pass for its work.
        return gates_for_change(git, formatters, start.base, tree)

    def _tree_once(self, name: str) -> str:
        return self.context.files.once(name, lambda: self.implementer.pinned_tree(name))

    def _populate(self, start: RoundStart, folders: StepFolders) -> None:
        self.provisioner.populate(self.implementer.checkout, start.commit)
        if not self.implementer.files.occupied.exists():
            self.downloads.copy_to(self.implementer.files.home)
            self.builds.copy_to(folders, start.commit, start.base)

    def _after_setup(self, start: RoundStart, key: str, before: str, result: CommandResult) -> None:
        task, checkout, files = self.implementer.task, self.implementer.checkout, self.implementer.files
        checkout.reset(before)
        checkout.exclude_untracked("made by workspace.setup")
        fill_large_files(checkout, start.commit)
        if result.passed:
            # Other tasks get these downloads, so no agent and no unreviewed change may have had a part in them.
            is_base = before == self.provisioner.private_git.tree_of(start.base)
            if is_base and self.builds.may_fill and not files.occupied.exists():
                self.downloads.save_from(files.home, key)
            write_atomically(files.setup_key, key)
            return
        self.artifacts.save(task.id, "setup.log", result.output)
        self.context.log(task.role, "output", result.output[-4000:])
        if key == self.provisioner.setup_key(start.base) and not task.fixes_base:
            raise StepFailure.of("environment", f"workspace.setup failed: {result.detail} Its output is in setup.log.")
        notice = "the setup fails with the change's own manifests, which this round can mend"
        self.context.log(task.role, "notice", notice)
