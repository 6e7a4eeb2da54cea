"""The `run` job: do one step's slow work, and record how it ended."""

import traceback
from collections.abc import Callable

import structlog

from orchestrator.core.state_machine import Stale
from orchestrator.domain import steps
from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.domain.events import StepEnded, StepFailed
from orchestrator.domain.runs import Failure
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import Context, Detached, Interrupted, Postponed, StepFailure
from orchestrator.execution.orphans import end_runs
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.merge import merge_shared
from orchestrator.sandbox.forkserver_client import forkserver
from orchestrator.steps.clean_up import clean_up
from orchestrator.steps.gates import check, probe
from orchestrator.steps.hand_over import hand_over
from orchestrator.steps.implement import implement
from orchestrator.steps.merge import merge, veto
from orchestrator.steps.merge_pull import merge_pull
from orchestrator.steps.plan import plan
from orchestrator.steps.publish import publish
from orchestrator.steps.review import review
from orchestrator.steps.triage import triage
from orchestrator.steps.verify import verify
from orchestrator.store.database import StoreError
from orchestrator.views.step_summary import narrate
from orchestrator.workspace.git import GitError, inherit_lock

log = structlog.get_logger()


def run_step(context: Context, work: Callable[[Context], StepEnded] | None = None) -> Postponed | None:
    project, task, step = context.project, context.task, context.step
    try:
        with context.holding(context.folder / "step.lock") as lock, inherit_lock(lock):
            attempt = project.store.claim(task.id, step.key)
            log.debug("step begins", task=task.id, step=step.key, attempt=attempt)
            event = _attempt(context, work or do_work)
            after = project.recorder.advance(task.id, event, attempt=attempt)
    except (Interrupted, Detached, Stale) as reason:
        log.debug("step left off", task=task.id, step=step.key, reason=type(reason).__name__)
        return None
    except Postponed as postponed:
        project.store.thaw_config(task)  # The operator may well edit it, to get the task going again.
        return Postponed(postponed.agent, postponed.trouble)
    context.task = task.but(usage=after.usage)
    for who, text in narrate(step, event, task, after):
        context.tell(who, "ends", text)
    if not isinstance(after, Task):
        context.clear_scratch()
        return None
    is_news = task.escalation is None and (after.red_base is None or project.store.inbox.first_on_red_base() == task.id)
    if after.escalation and is_news and context.unattended:
        log.warning("task needs you", task=task.id, kind=after.escalation.kind, summary=after.escalation.summary)
    if after.merge_problem and after.phase == "approval" and context.unattended:
        log.warning("task needs you", task=task.id, kind="not_merged", summary=after.merge_problem)
    context.clear_scratch()
    return None


def _attempt(context: Context, work: Callable[[Context], StepEnded]) -> StepEnded:
    try:
        if context.step.is_paid:
            forkserver.warm()
        return work(context)
    except StepFailure as error:
        failure = error.failure
    except (Interrupted, Detached, Postponed, Stale, StoreError):
        raise
    except ForgeUnavailable as error:
        context.tell("forge", "notice", f"to be tried again: {error.message}")
        if error.kind == "auth":
            context.project.forge().client.forget_token()
        raise Postponed(None, ForgeUnavailable(error.kind, error.message, error.retry_at)) from None
    except (SetupError, OSError) as error:
        # Git does not always say why it could not write.
        if context.step.is_paid and isinstance(error, OSError | GitError) and context.limits().low_disk:
            raise Postponed(None) from None
        failure = Failure(kind="environment", message=str(error))
    except Exception as error:  # noqa: BLE001
        # A step is run again from the top, so a fault of ours would recur at every start, and stop every task.
        log.error("a step met a fault in agent-flow", task=context.task.id, traceback=traceback.format_exc())
        failure = Failure(kind="crash", message=f"this is a fault in agent-flow: {error!r}")
    end_runs(context.project, context.task.id, context.folder)  # Nobody would watch or count one that ran on.
    return StepFailed(step=context.step.key, failure=failure)


def do_work(context: Context) -> StepEnded:
    match context.step.work:
        case steps.ImplementStep() as work:
            return implement(context, work)
        case steps.PlanStep():
            return plan(context)
        case steps.GatesStep() as work:
            return check(context, work)
        case steps.ProbeStep():
            return probe(context)
        case steps.ReviewStep(assignment=assignment):
            return review(context, assignment)
        case steps.VerifyStep(finding=finding):
            return verify(context, finding)
        case steps.PublishStep():
            return publish(context)
        case steps.TriageStep() as work:
            return triage(context, work)
        case steps.VetoStep():
            return veto(context)
        case steps.MergeStep(approval=approval) if context.task.on_forge:
            return merge_pull(context, approval)
        case steps.MergeStep(approval=approval):
            fleet = context.project.host if isinstance(context.project.host, FleetHost) else None
            return merge_shared(context, fleet.remote, approval) if fleet else merge(context, approval)
        case steps.HandOverStep():
            return hand_over(context)
        case steps.CleanUpStep():
            return clean_up(context)
