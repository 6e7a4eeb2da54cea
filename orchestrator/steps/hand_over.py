"""The hand-over step: stop the agents, and turn what they have done into one commit for the operator."""

from orchestrator.domain.events import HandedOver
from orchestrator.execution.context import StepContext
from orchestrator.execution.implementer_checkout import ImplementerCheckout
from orchestrator.execution.orphans import OtherSteps
from orchestrator.project.service import service
from orchestrator.steps.round_start import RoundStarter


@service
class HandOver:
    context: StepContext
    other_steps: OtherSteps
    implementer: ImplementerCheckout
    starter: RoundStarter

    async def run(self) -> HandedOver:
        await self.other_steps.stop()
        return await self.starter.destination.pool.run(self._hand_over)

    def _hand_over(self) -> HandedOver:
        work = self.implementer.handover(self.starter.find_start)
        self.starter.private_git.repository.set_ref(self.implementer.refs.by_hand, work.commit)
        return HandedOver(step=self.context.key, work=work)
