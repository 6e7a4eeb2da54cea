"""The hand-over step: stop the agents, and turn what they have done into one commit for the operator."""

from collections.abc import Callable

from orchestrator.domain.errors import FlowError
from orchestrator.domain.events import HandedOver
from orchestrator.domain.rounds import Handover
from orchestrator.execution.context import StepContext
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.execution.orphans import OtherSteps
from orchestrator.project.committer import Committer
from orchestrator.project.service import service
from orchestrator.steps.round_start import RoundStarter
from orchestrator.workspace.task_refs import BY_HAND


@service
class HandOver:
    context: StepContext
    other_steps: OtherSteps
    implementer: ImplementerCheckout
    starter: RoundStarter
    committer: Callable[[], Committer]

    async def run(self) -> HandedOver:
        await self.other_steps.stop()
        return await self.starter.destination.pool.run(self._hand_over)

    def _hand_over(self) -> HandedOver:
        implementer, change = self.implementer, self.implementer.task.change
        in_checkout, left_out = implementer.rescue(), change.left_out if change else ()
        if in_checkout and in_checkout.is_checked_out and implementer.checkout.exists:
            left_out = implementer.snapshot().left_out
        start = self.starter.find_start(in_checkout)
        commit = self._without_drafts(start)
        for name in (BY_HAND, "handed-over"):  # The first will be moved to what the operator hands back.
            implementer.refs.pin(name, commit)
        work = Handover(
            base=start.base,
            commit=commit,
            conflicts=start.conflicts,
            left_out=left_out,
            branch_tip=start.branch_tip,
            by_hand=start.by_hand,
            earlier_bases=start.earlier_bases,
        )
        return HandedOver(step=self.context.key, work=work)

    def _without_drafts(self, start: RoundStart) -> str:
        """The operator will build on it, so it stays in the history. But a locked key must not hold it up."""
        try:
            return self.committer().without_drafts(start.newest, start.base, self.implementer.task.commit_message)
        except FlowError as error:
            self.context.log("git", "notice", f"its unfinished work is handed over as a plain commit: {error.message}")
            return start.newest
