"""The probe step: for a task that waits on a red base, try the red gates on the base's newer commit."""

from orchestrator.domain.events import Probed
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import StepContext
from orchestrator.project.service import service
from orchestrator.steps.gates import GateRunner, any_is_red


@service
class Probe:
    context: StepContext
    task: Task
    gates: GateRunner

    async def run(self) -> Probed:
        red = self.task.red_base
        assert red is not None, "only a task that waits on a red base is given this step"
        base = self.gates.checkout("base", red.commit, red.commit)
        return Probed(step=self.context.key, is_green=not await any_is_red(base, self.gates.required(red.gates)))
