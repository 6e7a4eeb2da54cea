"""The `run` job: do one step's slow work, and record how it ended."""

import time

import structlog

from orchestrator.core.machine import Stale
from orchestrator.domain import steps
from orchestrator.domain.errors import SetupError
from orchestrator.domain.events import StepEnded, StepFailed
from orchestrator.domain.runs import Failure
from orchestrator.steps.check import check
from orchestrator.steps.clean_up import clean_up
from orchestrator.steps.context import Context, Interrupted, StepFailure
from orchestrator.steps.implement import implement
from orchestrator.steps.merge import merge
from orchestrator.steps.review import review
from orchestrator.steps.verify import verify
from orchestrator.store.database import StoreError
from orchestrator.supervisor.narration import narrate
from orchestrator.workspace.files import remove

log = structlog.get_logger()


def run_step(context: Context) -> None:
    project, task, step = context.project, context.task, context.step
    try:
        attempt = project.store.claim(task.id, step.key)
        log.info("step begins", task=task.id, step=step.key, attempt=attempt)
        event = _attempt(context)
        after = project.advance(task.id, event, attempt=attempt)
    except (Interrupted, Stale) as reason:
        log.info("step left off", task=task.id, step=step.key, reason=str(reason) or "interrupted")
        return
    context.task = task.but(usage=after.usage)
    for who, text in narrate(step, event, task, after):
        context.tell(who, "ends", text)
    remove(context.scratch)


def _attempt(context: Context) -> StepEnded:
    try:
        return _work(context)
    except StepFailure as error:
        failure = error.failure
    except StoreError:
        raise
    except SetupError as error:
        failure = Failure(kind="environment", message=error.message)
    except OSError as error:
        failure = Failure(kind="environment", message=str(error))
    return StepFailed(step=context.step.key, failure=failure, at=time.time())


def _work(context: Context) -> StepEnded:
    match context.step.work:
        case steps.Implement():
            return implement(context)
        case steps.Check():
            return check(context)
        case steps.Review(seat=seat):
            return review(context, seat)
        case steps.Verify(finding=finding):
            return verify(context, finding)
        case steps.Merge(approval=approval):
            return merge(context, approval)
        case steps.CleanUp():
            return clean_up(context)
