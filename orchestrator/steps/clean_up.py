"""The last step of every task: stop what still runs, keep unmerged work, and free the space."""

from orchestrator.domain.events import CleanedUp
from orchestrator.sandbox.runs import Run
from orchestrator.steps.context import Context
from orchestrator.steps.desk import Desk
from orchestrator.workspace.files import remove


def clean_up(context: Context) -> CleanedUp:
    steps = context.folder.parent
    runs = [Run(lock.parent) for lock in steps.glob("*/*/lock") if lock.parent.name != "scratch"]
    for run in runs:
        run.stop()
    for run in runs:
        run.wait()
    desk = Desk(context.project, context.task)
    if ref := desk.rescue():
        context.tell("clean-up", "notice", f"unfinished work is kept at {ref}")
    for folder in (desk.folder, *steps.glob("*/scratch")):
        remove(folder)
    return CleanedUp(step=context.step.key)
