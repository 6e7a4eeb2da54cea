"""Faults that agent-flow once had, to be put back one at a time. A test that finds none of them proves nothing."""

from orchestrator.core import dependencies
from orchestrator.domain.landing import Landing
from orchestrator.execution.side_work import SideWorkKeeper
from orchestrator.project.config_source import BaseConfigSource
from orchestrator.steps.merge import Merge
from orchestrator.workspace.task_refs import KEPT, TaskRefs


def rules_of_the_checked_out_branch(patch):
    patch.setattr(BaseConfigSource, "_folder_of", lambda source, branch, here: source._root)


def no_check_at_landing(patch):
    async def reuse_the_rounds_check(merge, onto, commit, tree, config):
        change = merge.task.current_change.but(base=onto, head=commit, tree=tree, delta=None)
        return Landing(change=change, gates=merge.task.gates, is_reused=True)

    patch.setattr(Merge, "_check", reuse_the_rounds_check)


def commits_by_hand_dropped(patch):
    patch.setattr(TaskRefs, "new_on_branch", lambda *args, **options: None)


def unpinned_objects(patch):
    pin = TaskRefs.pin
    patch.setattr(TaskRefs, "pin", lambda refs, name, commit: name.startswith(KEPT) and pin(refs, name, commit))


def dependants_wait_for_ever(patch):
    patch.setattr(dependencies, "cancelled_among", lambda statuses: ())


def stashes_forgotten(patch):
    patch.setattr(SideWorkKeeper, "of_implementer", lambda keeper, *where: None)


def dropped_commits_come_back(patch):
    async def as_configured(step, merge, *_):
        return merge

    patch.setattr(Merge, "_with_safe_method", as_configured)


FAULTS = {
    fault.__name__: fault
    for fault in (
        rules_of_the_checked_out_branch,
        no_check_at_landing,
        commits_by_hand_dropped,
        unpinned_objects,
        dependants_wait_for_ever,
        stashes_forgotten,
        dropped_commits_come_back,
    )
}
