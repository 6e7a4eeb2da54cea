"""The veto step, which falls due when the veto window closes. The rules for the window are in `core`."""

from orchestrator.config.settings import Config
from orchestrator.domain.events import VetoLapsed
from orchestrator.execution.context import StepContext
from orchestrator.execution.reconcile import Reconciler
from orchestrator.project.service import service
from orchestrator.threads import blocking


@service
class Veto:
    context: StepContext
    current_config: Config
    """Not the round's frozen one, so that turning automatic merges off stops those that are waiting too."""
    reconciler: Reconciler

    async def run(self) -> VetoLapsed:
        await blocking(self.reconciler.reconcile)  # Work that it finds is a flag, which stops the merge.
        config = self.current_config
        return VetoLapsed(
            step=self.context.key,
            still_automatic=config.merge.policy == "auto",
            requires_evidence=config.evidence.required,
        )
