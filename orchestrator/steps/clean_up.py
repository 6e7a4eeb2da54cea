"""The last step of every task: stop what still runs, keep unmerged work, free the space, tell the destination."""

from collections.abc import Callable

from orchestrator.config.settings import Config
from orchestrator.destinations.base import Destination
from orchestrator.domain.events import CleanedUp
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.execution.context import StepContext
from orchestrator.execution.implementer_checkout import ImplementerCheckout
from orchestrator.execution.orphans import OtherSteps
from orchestrator.execution.reconcile import Reconciler
from orchestrator.project.dependencies import Dependencies
from orchestrator.project.service import service
from orchestrator.steps.inspection import DOCUMENT
from orchestrator.threads import blocking


@service
class CleanUp:
    context: StepContext
    task: Task
    other_steps: OtherSteps
    implementer: ImplementerCheckout
    reconciler: Reconciler
    destination: Destination
    current_config: Callable[[], Config]
    """Read only if it is needed, so that a broken config does not keep a task from being cancelled."""
    add_gardening: Callable[[Task], Task]
    dependencies: Dependencies

    async def run(self) -> CleanedUp:
        await self.other_steps.stop()
        if self.task.phase == "cancelled":
            await blocking(self.dependencies.update_dependants, self.task)
        await blocking(self._remove_checkout)
        await self.destination.pool.run(self._queue_gardener)
        await self.destination.pool.run(self.destination.finish)
        return CleanedUp(step=self.context.key)

    def _remove_checkout(self) -> None:
        self.implementer.remove()
        self.reconciler.reconcile()
        for work in self.implementer.keeper.kept[len(self.task.kept) :]:
            self._notice(f"kept {work.sentence}")

    def _queue_gardener(self) -> None:
        """The gardener is the agent that corrects the docs which a merged change has made untrue."""
        task = self.task
        is_wanted = task.merged and task.stale_claims and task.role != "gardener"
        if not (is_wanted and self.current_config().gardener.enabled):
            return
        in_docs = tuple(claim for claim in task.stale_claims if DOCUMENT.fullmatch(claim.file))
        if others := sorted({claim.file for claim in task.stale_claims if claim not in in_docs}):
            self._notice(f"the gardener may not edit {listing(others)}, so that is left to you")
        if in_docs:
            self._notice(f"task {self.add_gardening(task.but(stale_claims=in_docs)).id} is queued, to correct the docs")

    def _notice(self, text: str) -> None:
        self.context.log("clean-up", "notice", text)
