"""Counts what agent runs cost, for the budgets and the audit log."""

from dataclasses import replace

from orchestrator.domain.events import AgentRan
from orchestrator.domain.runs import Failure, Usage
from orchestrator.domain.subjects import SubjectId
from orchestrator.execution.admission import Admission
from orchestrator.harnesses.base import AgentResult
from orchestrator.harnesses.pricing import with_cost
from orchestrator.project.recorder import EventRecorder
from orchestrator.project.service import service


@service
class UsageMeter:
    recorder: EventRecorder
    subject_id: SubjectId

    def count(self, admission: Admission, so_far: Usage) -> None:
        """For the budgets, while the run goes on."""
        guess = with_cost(so_far, admission.kind.assumed_prices).known_cost_usd
        host, is_priced = self.recorder.host, so_far.cost_usd is not None
        cost = host.store.usage.count(self.subject_id, admission.key, admission.harness, so_far, guess)
        host.machine.runs.count(self.subject_id, admission.key, so_far.tokens, cost, is_priced=is_priced)

    def forget(self, admission: Admission) -> None:
        """The run does not count, not even towards a cap on runs."""
        self.recorder.host.store.usage.forget(self.subject_id, admission.key)
        self.recorder.host.machine.runs.forget(self.subject_id, admission.key)

    def record(self, admission: Admission, result: AgentResult, seconds: float) -> Usage:
        """Returns the subject's new total. Recording a run again changes nothing."""
        if _was_free(result):
            self.forget(admission)
        else:
            self.count(admission, result.usage)
        event = AgentRan(
            actor=admission.label,
            role=admission.role,
            name=admission.name,
            harness=admission.harness,
            round=admission.round,
            attempt=int(admission.key.rpartition("/")[2]),
            seconds=seconds,
            usage=result.usage,
            failure=result.reply if isinstance(result.reply, Failure) else None,
        )
        return self.recorder.advance(self.subject_id, event, once=admission.key).usage


def with_price(result: AgentResult, admission: Admission) -> AgentResult:
    return replace(result, usage=Usage() if _was_free(result) else with_cost(result.usage, admission.table.prices))


def _was_free(result: AgentResult) -> bool:
    """Whether the provider refused it before it had used anything."""
    refused = isinstance(result.reply, Failure) and result.reply.kind in ("limit", "auth")
    return refused and not (result.usage.tokens or result.usage.known_cost_usd)
