"""The last step of every task: stop what still runs, keep unmerged work, free the space, tell the forge."""

from orchestrator.actions.queue import add_gardening
from orchestrator.domain.events import CleanedUp
from orchestrator.domain.text import listing
from orchestrator.execution.context import Context
from orchestrator.execution.orphans import stop_work
from orchestrator.forge_sync.outbound import conclude
from orchestrator.steps.snapshot import DOCUMENT
from orchestrator.workspace.files import remove


def clean_up(context: Context) -> CleanedUp:
    desk = stop_work(context)
    if ref := desk.rescue():
        context.tell("clean-up", "notice", f"unfinished work is kept at {ref}")
    for path in (desk.folder / "index", desk.folder):
        remove(path)
    _call_the_gardener(context)
    if context.task.on_forge:
        conclude(context.project, context.task)
    return CleanedUp(step=context.step.key)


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
