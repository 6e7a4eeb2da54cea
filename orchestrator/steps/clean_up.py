"""The last step of every task: stop what still runs, keep unmerged work, free the space, tell the forge."""

from pathlib import Path

from orchestrator.actions.queueing import add_gardening
from orchestrator.domain.events import CleanedUp
from orchestrator.domain.text import listing
from orchestrator.liaison.reporting import conclude
from orchestrator.sandbox.runs import Run
from orchestrator.steps.context import Context
from orchestrator.steps.desk import Desk
from orchestrator.steps.freezing import DOCUMENT
from orchestrator.workspace.files import locked, remove


def clean_up(context: Context) -> CleanedUp:
    steps, desk = context.folder.parent, stop_work(context)
    if ref := desk.rescue():
        context.tell("clean-up", "notice", f"unfinished work is kept at {ref}")
    for path in (desk.folder / "index", desk.folder, *steps.glob("*/scratch")):
        remove(path)
    _call_the_gardener(context)
    if context.task.source:
        conclude(context.project, context.task)
    return CleanedUp(step=context.step.key)


def stop_work(context: Context) -> Desk:
    """End all that the task's other steps began, so that the desk can be read."""
    steps = context.folder.parent
    stop_runs(*steps.glob("*"))
    for lock in set(steps.glob("*/step.lock")) - {context.folder / "step.lock"}:
        with locked(lock):  # A git process of a dead supervisor's may still be at work.
            pass
    desk = Desk(context.project, context.task)
    desk.clear_stale_locks()
    return desk


def stop_runs(*steps: Path) -> None:
    runs = [Run(lock.parent) for step in steps for lock in step.glob("*/lock") if lock.parent.name != "scratch"]
    for run in runs:
        run.stop()
    for run in runs:
        run.wait()


def _call_the_gardener(context: Context) -> None:
    task, project = context.task, context.project
    if not (task.merged and task.stale_claims and task.role != "gardener" and project.config().gardener.enabled):
        return
    in_docs = tuple(claim for claim in task.stale_claims if DOCUMENT.fullmatch(claim.file))
    if others := sorted({claim.file for claim in task.stale_claims if claim not in in_docs}):
        context.tell("clean-up", "notice", f"the gardener may not edit {listing(others)}, so that is left to you")
    if in_docs:
        follow_up = add_gardening(project, task.but(stale_claims=in_docs))
        context.tell("clean-up", "notice", f"task {follow_up.id} is queued, to correct the docs")
