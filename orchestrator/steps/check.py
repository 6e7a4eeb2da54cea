"""The check step: whatever can be said against a commit before any reviewer is paid. Mostly that is the gates."""

from contextlib import suppress

from orchestrator.config.settings import Config
from orchestrator.core.state_machine import Stale
from orchestrator.domain.changes import GateResult
from orchestrator.domain.events import BaseMoved, Checked
from orchestrator.domain.steps import GatesStep
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.execution.context import StepContext
from orchestrator.project.recorder import EventRecorder
from orchestrator.project.service import service
from orchestrator.steps.deliverables import Deliverables
from orchestrator.steps.gates import GateRunner
from orchestrator.threads import blocking


@service
class ChangeChecker:
    """Checks the task's change. A landing gives it a task whose change is what would land."""

    task: Task
    gates: GateRunner
    deliverables: Deliverables

    async def check(self, name: str, *, for_evidence: bool = False) -> tuple[GateResult, ...]:
        """`name` tells its checkouts from others of the same step."""
        if fault := await blocking(self._plain_fault):
            return (fault,)
        change = self.task.current_change
        results = await self.gates.run(name, change.head, change.base, for_evidence=for_evidence)
        if any(gate.outcome == "failed" for gate in results):
            return results
        return (*results, *await self.deliverables.differences(name))

    def _plain_fault(self) -> GateResult | None:
        """One that is known without running anything."""
        change = self.task.current_change
        if change.unresolved:
            name, detail = "conflicts", f"conflict markers remain in {listing(change.unresolved)}"
            detail += " (resolve each conflict, or indent a marker that is meant as an example)"
        elif change.not_docs:
            name = "docs-only"
            detail = f"only documentation may change, so undo the edits to {listing(change.not_docs, 50)}"
        elif missing := self.deliverables.missing():
            name = "deliverables"
            detail = f"the task names these deliverables, and the commit lacks them: {listing(missing, 50)}"
        else:
            return None
        return GateResult(name=name, outcome="failed", detail=detail)


@service
class CheckForReview:
    """For `review --evidence`. Anybody's change has only the gates to pass."""

    context: StepContext
    gates: GateRunner

    async def run(self) -> Checked:
        review = self.context.subject
        # The gates' checkout waits there for the experiments.
        self.gates.services.checkouts.implementer.folder.mkdir(exist_ok=True)
        results = await self.gates.run(
            "head", review.current_change.head, review.current_change.base, for_evidence=True
        )
        return Checked(step=self.context.key, gates=results, rules=review.rules)


@service
class Check:
    context: StepContext
    task: Task
    work: GatesStep
    config: Config
    checker: ChangeChecker
    gates: GateRunner
    recorder: EventRecorder

    async def run(self) -> Checked:
        await self._retry_base()
        gates = await self.checker.check("head", for_evidence=True)
        return Checked(step=self.context.key, gates=gates, rules=self.config.rules)

    async def _retry_base(self) -> None:
        """After `retry`, run the red gates on the base again. If one passes now, other tasks that wait there go on."""
        commit = self.task.current_change.base
        base = self.gates.checkout("head-base", commit, commit)
        still_red = [gate for gate in self.gates.required(self.work.afresh) if await base.is_red(gate, afresh=True)]
        if len(still_red) < len(self.work.afresh):
            await blocking(self._release_tasks_waiting_on, commit)

    def _release_tasks_waiting_on(self, commit: str) -> None:
        store = self.recorder.host.store
        for other in map(store.task, store.with_work()):
            if other.red_base and other.red_base.commit == commit:
                with suppress(Stale):
                    self.recorder.advance(other.id, BaseMoved(commit=commit))
