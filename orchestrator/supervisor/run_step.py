"""Does one step's slow work, and records how it ended."""

import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from orchestrator.actions.reconcile import has_commits_to_take_in
from orchestrator.core.state_machine import Stale
from orchestrator.doctor.preflight import require_forge_allows_tasks
from orchestrator.domain.errors import ForgeUnavailable, SetupError, SigningUnavailable, StoreError, Unavailable
from orchestrator.domain.events import HeadJudged, StepEnded, StepFailed
from orchestrator.domain.runs import Failure
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import AgentUnavailable, Postponed, StepFailure
from orchestrator.execution.orphans import end_runs
from orchestrator.logs import log
from orchestrator.sandbox.forkserver_client import forkserver
from orchestrator.steps.kinds import Runnable, kind_of
from orchestrator.steps.services import Services
from orchestrator.store.store import Store
from orchestrator.supervisor.postponed import Postponement
from orchestrator.threads import NETWORK, blocking, shielded
from orchestrator.views.step_summary import narrate
from orchestrator.workspace.files import remove
from orchestrator.workspace.git import GitError, inherit_lock

Work = Callable[[Services], Awaitable[StepEnded]]


async def do_work(services: Services) -> StepEnded:
    def build() -> Runnable:
        step = services.context.step
        if step.is_paid:
            forkserver.warm()
        return kind_of(step).build(services, step.work)

    await _check_forge_before_paying(services)
    event = await (await blocking(build)).run()
    if isinstance(event, HeadJudged) and isinstance(task := services.subject, Task):
        return event.but(has_commits_by_hand=await blocking(has_commits_to_take_in, services.project, task))
    return event


async def _check_forge_before_paying(services: Services) -> None:
    """Until a task has a commit. Its later rounds, and a run that is to be rejoined, go on while the forge is down."""
    task, context = services.subject, services.context
    if not (isinstance(task, Task) and task.on_forge and task.change is None):
        return
    if not context.step.is_paid or context.files.agent_run(1).started:
        return
    base = task.base_branch
    warnings = await NETWORK.run(lambda: require_forge_allows_tasks(services.project, services.config, base))
    for warning in warnings if task.base_is_chosen else ():  # Those for the usual base were given at the start.
        await blocking(context.log, "forge", "notice", warning)


async def run_step(services: Services, work: Work = do_work) -> Postponement | None:
    """Returns why the step must wait, if it must. If it is cancelled or no longer wanted, nothing is recorded."""
    context, store = services.context, services.project.store
    end_own_runs = partial(end_runs, services.meter, context.files)
    async with context.holding(context.files.lock) as lock:
        with inherit_lock(lock), suppress(Stale):
            async with context.on_stop(end_own_runs):
                attempt = await blocking(store.claim, context.subject.id, context.key)
                log.debug("step begins", task=context.subject.id, step=context.key, attempt=attempt)
                ending = await _attempt(services, work)
                if isinstance(ending, StepFailed):  # The task is not at fault then, and the step is run again.
                    await blocking(services.project.repository.require_in_place)
            with shielded():
                if isinstance(ending, Postponement):
                    # The operator may well edit the config, to get the task going again.
                    await blocking(store.thaw_config, context.subject)
                    return ending
                if isinstance(ending, StepFailed):
                    await end_own_runs()  # An agent that was left running would go on spending, uncounted.
                await blocking(_record, services, ending, attempt)
    return None


async def _attempt(services: Services, work: Work) -> StepEnded | Postponement:
    context = services.context
    try:
        await blocking(services.follow_renamed_base)
        return await work(services)
    except (Stale, StoreError):
        raise
    except StepFailure as error:
        failure = error.failure
    except AgentUnavailable as error:
        return Postponement(error.agent, was_refused=context.was_refused)
    except Postponed:
        return Postponement()
    except ForgeUnavailable as error:
        await blocking(_note_forge_trouble, services, error)
        return Postponement(trouble=Unavailable(error.kind, error.message, error.retry_at))
    except SigningUnavailable as error:
        return Postponement(trouble=Unavailable(error.kind, error.message))
    except (SetupError, OSError) as error:
        # Git does not always say why it could not write.
        may_be_the_disk = context.step.is_paid and isinstance(error, OSError | GitError)
        if may_be_the_disk and await blocking(lambda: services.limits().low_disk is not None):
            return Postponement()
        failure = Failure(kind="environment", message=str(error))
    except Exception as error:  # noqa: BLE001
        # A step is run again from the top, so a fault of ours would recur at every start, and stop every task.
        log.error("a step met a fault in agent-flow", task=context.subject.id, traceback=traceback.format_exc())
        failure = Failure(kind="crash", message=f"this is a fault in agent-flow: {error!r}")
    return StepFailed(step=context.key, failure=failure)


def _note_forge_trouble(services: Services, error: ForgeUnavailable) -> None:
    services.context.log("forge", "notice", f"to be tried again: {error.message}")
    if error.kind == "auth":
        services.project.forge().client.forget_token()


def _record(services: Services, event: StepEnded, attempt: int) -> None:
    context, before = services.context, services.subject
    after = services.project.recorder.end_step(before.id, event, attempt, in_daemon=context.unattended)
    context.usage = after.usage
    for who, text in narrate(context.step, event, before, after):
        context.log(who, "ends", text)
    if context.unattended and isinstance(before, Task) and isinstance(after, Task):
        _warn_if_needed(services.project.store, before, after)
    for call in context.after_recording:
        call()
    remove(context.files.scratch)


def _warn_if_needed(store: Store, before: Task, after: Task) -> None:
    """Of all the tasks that wait on one red base, only the first is reported."""
    is_new = after.escalation and before.escalation is None
    if after.escalation and is_new and (after.red_base is None or store.inbox.first_on_red_base() == after.id):
        log.warning("task needs you", task=after.id, kind=after.escalation.kind, summary=after.escalation.summary)
    if after.merge_problem and after.phase == "approval":
        log.warning("task needs you", task=after.id, kind="not_merged", summary=after.merge_problem)
