"""The merge step. What lands is the approved tree, or its clean merge with a newer base once that has passed."""

from contextlib import suppress
from pathlib import Path

from orchestrator.config.settings import Config
from orchestrator.destinations.base import ApprovedMerge, Destination, require_mergeable
from orchestrator.domain.approvals import Approval
from orchestrator.domain.events import AboutToMerge, MergeBounced, StepEnded
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import StepFailure
from orchestrator.project.service import service
from orchestrator.steps.commit_message import commit_message
from orchestrator.steps.gates import GateRunner
from orchestrator.threads import blocking
from orchestrator.workspace.git import inherit_lock
from orchestrator.workspace.merges import BranchMoved, merge_trees
from orchestrator.workspace.private_git import PrivateGit

TRIES = 10


@service
class Merge:
    context: StepContext
    task: Task
    approval: Approval
    config: Config
    destination: Destination
    gates: GateRunner
    private_git: PrivateGit
    lock: Path

    async def run(self) -> StepEnded:
        destination = self.destination
        merge = ApprovedMerge(self.context, self.approval, commit_message(self.task, self.approval), self.config.merge)
        if self.config.merge.policy == "never":
            return await destination.pool.run(destination.leave_unmerged, merge)
        await blocking(self.context.log, "merge", "begins", destination.describe(merge))
        async with self.context.holding(self.lock) as lock:
            for _ in range(TRIES):
                with inherit_lock(lock), suppress(BranchMoved):
                    onto = await destination.pool.run(destination.prepare, merge)
                    return await self._merge_onto(merge, onto) if isinstance(onto, str) else onto
        raise StepFailure.of("environment", f"{self.task.base_branch} moved {TRIES} times during the merge.")

    async def _merge_onto(self, merge: ApprovedMerge, onto: str) -> StepEnded:
        destination, change, step = self.destination, self.task.current_change, self.context.key
        merged = await blocking(merge_trees, self.private_git, change.base, self.approval.head, onto)
        if merged.conflicts:
            return MergeBounced(step=step, onto=onto, conflicts=merged.conflicts)
        if merged.tree == await blocking(self.private_git.tree_of, onto):
            return await destination.pool.run(destination.already_has, merge, onto)
        commit = await blocking(self._commit, merged.tree, onto, merge.message)
        if merged.tree != change.tree:
            results = await self.gates.run(f"onto-{onto[:12]}", commit, onto)
            if any(gate.outcome == "failed" for gate in results):
                return MergeBounced(step=step, onto=onto, gates=results)
            require_mergeable(self.task, AboutToMerge(gates=results))
        return await destination.pool.run(destination.land, merge, onto, commit)

    def _commit(self, tree: str, onto: str, message: str) -> str:
        repository = self.private_git.repository
        # If the base was rewritten, a second parent would bring the dropped commits back into its history.
        keeps_history = self.config.merge.method == "merge" and repository.is_ancestor(
            self.task.current_change.base, onto
        )
        parents = [onto, self.approval.head] if keeps_history else [onto]
        return self.private_git.commit(tree, parents, message, repository.identity)
