"""One step on one host of a fleet: fetch what it needs, run it behind a fence, and share what it made."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator.core.state_machine import Stale
from orchestrator.domain import events, steps
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable, SetupError
from orchestrator.domain.runs import Failure, Role
from orchestrator.execution.context import Context, Interrupted, Postponed, StepFailure
from orchestrator.execution.external_commits import base_tip
from orchestrator.execution.implementer_checkout import ImplementerCheckout, Start
from orchestrator.execution.orphans import stop_runs
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.merge import follow_base, void_ticket
from orchestrator.fleet.outputs import read_outputs
from orchestrator.fleet.placements import Placement
from orchestrator.fleet.postponed import Postponement
from orchestrator.store.database import StoreError, fenced
from orchestrator.supervisor.run_step import do_work, run_step
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.task_refs import TaskRefs

_ROLES: dict[str, Role] = {"plan": "planner", "review": "reviewer", "triage": "reviewer", "verify": "verifier"}
_LOST = Failure(kind="crash", message="its worker went silent, and another took the step over.")


def run_placed_step(
    context: Context, fleet: FleetHost, placement: Placement, *, follows_base: bool = False
) -> Postponed | None:
    """With `follows_base`, this clone is a worker's own, whose config and prompts keep up with the base."""
    context.moves, postponed = placement.moves, None
    _forget_earlier_visit(context)
    with suppress(Stale), fenced(placement.require):
        postponed = run_step(context, partial(_work, fleet, follows_base))
    is_detached = context.detach and context.stop.is_set()
    fleet.placements.leave(placement, None if is_detached else Postponement.of(context, postponed).model_dump_json())
    if placement.key not in fleet.placements.all(fleet.site):
        abandon(context.folder)
    fleet.ring()
    return postponed


def abandon(folder: Path) -> None:
    """Stop what a step still runs here, and free its checkouts."""
    stop_runs(folder)
    remove(folder / "scratch")


def _forget_earlier_visit(context: Context) -> None:
    """If the step has been to another host since, what it did here was cut short, and its desk may be gone."""
    marker = context.folder / "moves"
    if context.moves and not (marker.exists() and marker.read_text() == str(context.moves)):
        abandon(context.folder)
        remove(context.folder)
        write_atomically(marker, str(context.moves))


def _work(fleet: FleetHost, follows_base: bool, context: Context) -> events.StepEnded:
    task, project, work = context.task, context.project, context.step.work
    if context.moves and isinstance(work, steps.MergeStep) and not task.on_forge:
        void_ticket(context, fleet)
    if follows_base and isinstance(work, steps.PlanStep | steps.ImplementStep):
        follow_base(project, task.base_branch, base_tip(project, task))
    if context.moves:
        _account_for_lost_runs(context)
    fleet.fetch_commits(task)
    at_the_desk = isinstance(work, steps.ImplementStep | steps.HandOverStep | steps.CleanUpStep)
    if at_the_desk:
        _take_the_desk(context, fleet)
    try:
        event = do_work(context)
    except StoreError:
        raise
    except (StepFailure, Interrupted, Postponed, SetupError):
        _share_outputs(context, fleet)
        if at_the_desk:
            with suppress(ForgeUnavailable, ForgeRefused):  # The work is still here, under the rescue ref.
                _share_the_desk(context, fleet)
        raise
    _share_outputs(context, fleet)
    _share_commits(context, fleet, event)
    return event


def _account_for_lost_runs(context: Context) -> None:
    """What they went on to cost is not known, and so neither is the task's cost."""
    task, project = context.task, context.project
    role = _ROLES.get(context.step.work.kind, task.role)
    for key, (harness, usage) in project.store.usage.unaccounted(task.id, context.step.key).items():
        run, _, attempt = key.rpartition("/")
        if run != context.label:
            facts = {"role": role, "name": role, "harness": harness, "round": task.round, "attempt": int(attempt)}
            lost = events.AgentRan.model_validate(facts | {"seconds": 0, "usage": usage, "failure": _LOST})
            context.task = context.task.but(usage=project.advance(task.id, lost, once=key).usage)
            context.tell(role, "notice", _LOST.message)


def _take_the_desk(context: Context, fleet: FleetHost) -> None:
    site, packed = fleet.placements.desk(context.task.id)
    if site != fleet.site:
        start = Start.model_validate_json(packed) if packed else None
        if start:
            fleet.fetch_commits(context.task, start.commit, start.unfinished)
        give_up_the_desk(ImplementerCheckout(context.project, context.task), start)
        fleet.placements.keep_desk(context.task.id, fleet.site, packed)


def give_up_the_desk(desk: ImplementerCheckout, packed: Start | None = None) -> None:
    desk.clear_stale_locks()
    desk.replace_with(packed)


def _share_the_desk(context: Context, fleet: FleetHost) -> None:
    if packed := ImplementerCheckout(context.project, context.task).packed():
        for label, commit in (("start", packed.commit), ("unfinished", packed.unfinished or packed.commit)):
            _share(context, fleet, label, commit)
    fleet.placements.keep_desk(context.task.id, fleet.site, packed.model_dump_json() if packed else None)


def _share_outputs(context: Context, fleet: FleetHost) -> None:
    fleet.logs.put_outputs(context.task.id, read_outputs(context.project.secrets(), context.folder, context.label))


def _share_commits(context: Context, fleet: FleetHost, event: events.StepEnded) -> None:
    """Before the event is recorded, so the store never names a commit that only one host has."""
    match event:
        case events.Implemented(change=change):
            _share(context, fleet, "head", change.head)
            fleet.placements.keep_desk(context.task.id, fleet.site, None)
        case events.HandedOver(work=work):
            _share(context, fleet, "by-hand", work.commit)
            fleet.placements.keep_desk(context.task.id, fleet.site, None)
        case events.CleanedUp():
            _prune(context, fleet)


def _share(context: Context, fleet: FleetHost, label: str, commit: str) -> None:
    context.check_lease()
    fleet.share_commit(context.task.id, f"{label}-{context.label.replace('/', '-')}", commit)


def _prune(context: Context, fleet: FleetHost) -> None:
    """A task that has ended keeps a ref for its head, and for any work that the head does not hold."""
    task, remote, project = context.task, fleet.remote, context.project
    shared = remote.read(remote.ref(f"task-{task.id}/*"))
    rescued = None if task.merged else project.repository.resolve(TaskRefs(project.repository, task).rescue)
    if rescued and rescued not in shared.values():
        _share(context, fleet, "unfinished", rescued)
    kept = {commit: ref for ref, commit in shared.items() if commit == task.head}
    spare = [
        ref
        for ref, commit in shared.items()
        if ref.endswith("/landing")
        or (task.head and ref not in kept.values() and project.repository.is_ancestor(commit, task.head))
    ]
    with suppress(ForgeRefused):  # A remote that forbids deleting only keeps some refs more.
        remote.push(dict.fromkeys(spare))
