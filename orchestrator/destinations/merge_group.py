"""The commit that the forge's merge queue would land, where the branch requires our status on it.

The merge step checks the change on that commit's parent, as it would on the base, and only then is the status given.
"""

from orchestrator.destinations.base import ApprovedMerge
from orchestrator.domain.events import MergeBounced, MergeDeferred
from orchestrator.domain.forge import FailedGroup, InForgeQueue
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import StepFailure
from orchestrator.forge_sync.outbound import set_status
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.workspace.remotes import tracking_ref
from orchestrator.workspace.task_refs import TaskRefs

_PIN = "merge-group"


@service
class MergeGroup:
    project: Project
    task: Task
    merge: ApprovedMerge

    def parent(self) -> str | MergeDeferred:
        """The base, with the pull requests that are ahead in the queue."""
        group = self._fetch()
        return self._parent_of(group) if group else self.waiting()

    def approve(self, onto: str, tree: str) -> MergeDeferred:
        group = self._fetch()
        if group is None or self._parent_of(group) != onto:  # It has been built anew, and is checked anew.
            return self.waiting()
        if self.project.private_git.tree_of(group) != tree:
            raise StepFailure.of("environment", f"The merge queue's {group[:12]} differs from git's own merge.")
        self.project.host.check_lease()
        set_status(self.project, self.task, group)
        return self.waiting(checked=group)

    def on_failure(self, bounced: MergeBounced) -> MergeBounced | MergeDeferred:
        """No round could repair a clash with what is not on the base yet, and joining again would only repeat it."""
        project, base = self.project, self.task.base_branch
        if project.repository.is_ancestor(bounced.onto, project.remote().tip(base)):
            return bounced
        if project.forge().protection(base).queue_checks_only_last:  # There, it could land without our status.
            return bounced
        if (group := self._fetch()) is None or self._parent_of(group) != bounced.onto:
            return self.waiting()
        queued = InForgeQueue(failed_group=FailedGroup(commit=group, parent=bounced.onto))
        reason = "It fails with what is ahead of it in the forge's merge queue, and waits to see if that lands."
        return MergeDeferred(step=self.merge.context.key, reason=reason, queued=queued)

    def waiting(self, checked: str | None = None) -> MergeDeferred:
        queued, reason = InForgeQueue(checked_group=checked), "It is in the forge's merge queue."
        return MergeDeferred(step=self.merge.context.key, reason=reason, queued=queued)

    def _parent_of(self, group: str) -> str:
        return self.project.repository.git("rev-parse", f"{group}^")

    def _fetch(self) -> str | None:
        standing, repository = (
            self.project.forge().queue_standing(self.task.pull_request.number),
            self.project.repository,
        )
        if not (standing.is_queued and standing.group):
            return None
        if repository.resolve(standing.group) is None:
            self.project.remote().fetch(standing.group)
            TaskRefs(repository, self.task).pin(_PIN, standing.group)
            repository.git("update-ref", "-d", tracking_ref(standing.group))
        return standing.group
