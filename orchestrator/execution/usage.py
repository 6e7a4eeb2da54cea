"""What an agent run has cost, for the budgets and the audit log."""

from dataclasses import replace

from orchestrator.domain.events import AgentRan
from orchestrator.domain.runs import Failure, Usage
from orchestrator.domain.tasks import Task
from orchestrator.execution.admission import Admission
from orchestrator.harnesses.base import AgentResult
from orchestrator.harnesses.pricing import with_cost
from orchestrator.project.project import Project


def with_price(outcome: AgentResult, admission: Admission) -> AgentResult:
    return replace(outcome, usage=Usage() if _was_free(outcome) else with_cost(outcome.usage, admission.table.prices))


def count(project: Project, task_id: int, admission: Admission, usage: Usage) -> None:
    guess = with_cost(usage, admission.kind.assumed_prices).known_cost_usd
    project.store.usage.count(task_id, admission.key, admission.harness, usage, guess)


def record(project: Project, task_id: int, admission: Admission, outcome: AgentResult, seconds: float) -> Task:
    """Doing it again changes nothing."""
    if _was_free(outcome):
        project.store.usage.forget(task_id, admission.key)
    else:
        count(project, task_id, admission, outcome.usage)
    ran = AgentRan(
        actor=admission.label,
        role=admission.role,
        name=admission.name,
        harness=admission.harness,
        round=admission.round,
        attempt=int(admission.key.rpartition("/")[2]),
        seconds=seconds,
        usage=outcome.usage,
        failure=outcome.reply if isinstance(outcome.reply, Failure) else None,
    )
    return project.advance(task_id, ran, once=admission.key)


def _was_free(outcome: AgentResult) -> bool:
    """A refusal that used nothing is no run, to a price or a cap on runs."""
    refused = isinstance(outcome.reply, Failure) and outcome.reply.kind in ("limit", "auth")
    return refused and not (outcome.usage.tokens or outcome.usage.known_cost_usd)
