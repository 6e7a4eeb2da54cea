"""The files that a task must deliver, and whether their commands still make the same ones."""

from dataclasses import replace

from orchestrator.config.gates import Gate
from orchestrator.domain.changes import Edit, GateResult
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.execution.context import StepContext
from orchestrator.execution.gate_checkout import WHO, GateCheckout
from orchestrator.project.service import service
from orchestrator.steps.gates import GateRunner
from orchestrator.threads import blocking
from orchestrator.workspace import diffs
from orchestrator.workspace.files import clear_path
from orchestrator.workspace.private_git import PrivateGit


@service
class Deliverables:
    context: StepContext
    task: Task
    gates: GateRunner
    private_git: PrivateGit

    def missing(self) -> list[str]:
        wanted = [deliverable.path for deliverable in self.task.spec.deliverables]
        files = self.private_git.entries(self.task.current_change.head) if wanted else {}
        return [path for path in wanted if not any(_is_within(file, [path]) for file in files)]

    async def differences(self, place: str) -> list[GateResult]:
        """Each command runs in a checkout of its own. A difference is for people to judge: it may be only a date."""
        deliverables, results = self.task.spec.deliverables, []
        for number, command in enumerate(dict.fromkeys(filter(None, (d.command for d in deliverables))), 1):
            paths = [deliverable.path for deliverable in deliverables if deliverable.command == command]
            if result := await self._difference(place, f"deliverable-{number}", command, paths):
                results.append(result.but(outcome="advisory"))
        return results

    async def _difference(self, place: str, name: str, command: str, paths: list[str]) -> GateResult | None:
        change = self.task.current_change
        copy = self.gates.checkout(f"{place}-{name}", change.head, change.base)
        if setup := await copy.failed_setup():
            return await copy.report_failure(name, setup)
        await blocking(self.context.log, WHO, "tool", f"making {listing(paths)} again: {command}")
        await blocking(self.context.files.once, f"cleared-{copy.name}", lambda: self._delete(copy, paths))
        result = await copy.run(Gate(name=name, run=command))
        if not result.passed:
            detail = f"{listing(paths)} could not be made again: {result.detail}"
        elif edits := await blocking(self._edits, copy, paths):
            result = replace(result, output=b"".join(edit.patch for edit in edits).decode(errors="replace"))
            detail = f"`{command}` does not make {listing(edit.path for edit in edits)} as it is committed"
        else:
            await blocking(self.context.log, WHO, "notice", f"{listing(paths)}: made again, and the same")
            return None
        return (await copy.report_failure(name, result)).but(detail=detail)

    def _delete(self, copy: GateCheckout, paths: list[str]) -> None:
        """With the files in place, a command such as `make` would find nothing to do."""
        for file in self.private_git.entries(copy.commit):
            if _is_within(file, paths):
                clear_path(copy.checkout.path, file)

    def _edits(self, copy: GateCheckout, paths: list[str]) -> list[Edit]:
        tree = copy.checkout.snapshot(self.context.secrets.spellings).tree
        return [edit for edit in diffs.edits(self.private_git, copy.commit, tree) if _is_within(edit.path, paths)]


def _is_within(file: str, paths: list[str]) -> bool:
    return any(f"{file}/".startswith(f"{path}/") for path in paths)
