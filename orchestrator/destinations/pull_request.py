"""Lands a change through its pull request. The forge makes the commit, pinned to the approved head."""

from contextlib import suppress

from orchestrator.destinations.base import ApprovedMerge, Destination, refuse_commits_by_hand, require_mergeable
from orchestrator.destinations.branch_update import BranchUpdater
from orchestrator.destinations.merge_group import MergeGroup
from orchestrator.destinations.pull_merge import PullMerge
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.events import AboutToMerge, MergeBounced, Merged, MergeDeferred, Overtaken, StepEnded
from orchestrator.domain.steps import ImplementStep
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import StepFailure
from orchestrator.forge_sync import ci, obstacles
from orchestrator.forge_sync.inbound import facts_before_merge, note_ungated
from orchestrator.forge_sync.outbound import conclude
from orchestrator.forge_sync.task_forge import TaskForge
from orchestrator.project.project import Project
from orchestrator.review.risk.paths import is_ci
from orchestrator.threads import NETWORK
from orchestrator.workspace.remotes import tracking_ref


class PullRequestDestination(Destination):
    pool = NETWORK

    def __init__(self, project: Project, task: Task) -> None:
        self._project, self._task, self._forge = project, task, TaskForge(project, task)
        self._branch = f"refs/heads/{task.branch}"

    def base_tip(self) -> str:
        return self._forge.remote.tip(self._task.base_branch)

    def pushed_tip(self) -> str | None:
        if any(isinstance(step.work, ImplementStep) and step.work.only_take_in for step in self._task.pending):
            return self._forge.remote.fetch(self._branch)
        with suppress(ForgeUnavailable):  # The work can go on. The next push will find what there is.
            return self._forge.remote.fetch(self._branch) if self._task.pull else None
        return None

    def pushed_ci_edits(self, change: Change) -> tuple[tuple[str, str], ...]:
        pull, entries = self._task.pull, self._project.private_git.entries
        if pull is None or (theirs := self._project.repository.resolve(tracking_ref(self._branch))) is None:
            return ()
        there, here, before = entries(theirs), entries(change.head), entries(pull.head)
        return tuple(
            (file.path, file.content)
            for file in change.classification.files
            if is_ci(file.path)
            and file.old_path is None
            and there.get(file.path) == here.get(file.path) != before.get(file.path)
        )

    def describe(self, merge: ApprovedMerge) -> str:
        return f"merging #{self._task.pull_request.number} at {merge.approval.head[:12]} into {self._task.base_branch}"

    def prepare(self, merge: ApprovedMerge) -> str | StepEnded:
        if ending := self._early_ending(merge):
            return ending
        tip = self.base_tip()
        return MergeGroup(self._project, self._task, merge).parent() if self._task.is_in_forge_queue else tip

    def can_land_on(self, onto: str) -> bool:
        """After the base was rewritten, the forge would merge the commits that were dropped as part of the change."""
        base = self._task.current_change.base
        return onto == base or self._project.repository.is_ancestor(base, onto)

    def land(self, merge: ApprovedMerge, onto: str, commit: str) -> StepEnded:
        tree = self._project.private_git.tree_of(commit)
        if self._task.is_in_forge_queue:
            return MergeGroup(self._project, self._task, merge).approve(onto, tree)
        return PullMerge(self._project, self._task, merge).land(onto, tree)

    def on_failure(self, merge: ApprovedMerge, bounced: MergeBounced) -> StepEnded:
        if self._task.is_in_forge_queue:
            return MergeGroup(self._project, self._task, merge).on_failure(bounced)
        return bounced

    def already_has(self, merge: ApprovedMerge, onto: str) -> Merged:
        if self._task.is_in_forge_queue:
            raise StepFailure.of("environment", "A pull request ahead of it in the merge queue has the whole change.")
        self._forge.api.close(self._task.pull_request.number)
        return merge.found_in(onto)

    def leave_unmerged(self, merge: ApprovedMerge) -> StepEnded:
        if ending := self._early_ending(merge):
            return ending
        if self._forge.api.protection(self._task.base_branch).resolved_threads:
            obstacles.resolve_own_threads(self._project, self._task)
        return merge.merged(None)

    def finish(self) -> None:
        conclude(self._project, self._task)

    def _early_ending(self, merge: ApprovedMerge) -> StepEnded | None:
        """None if the pull request is as it was approved, and may be merged now."""
        task, step, ours = self._task, merge.context.key, self._task.pull_request.tip
        pull = self._forge.api.pull(task.pull_request.number)
        if pull.state == "merged" and pull.head == ours and not task.is_in_forge_queue:
            landed = pull.merge_commit or pull.head
            if task.landing:
                note_ungated(self._project, task, landed, task.landing.change.tree)
            return merge.merged(landed)
        self._forge.require_open(pull)
        if (tip := self._forge.remote.tip(task.branch)) != ours:
            return BranchUpdater(self._project, task, merge).recognise(tip) or Overtaken(step=step)
        if pull.head != ours:
            raise ForgeUnavailable("transient", "the forge has yet to notice the last push")
        if self._was_queued_unrecorded():
            return MergeGroup(self._project, task, merge).waiting()
        refuse_commits_by_hand(self._project.repository, task)
        facts = facts_before_merge(self._project, task, pull, counts_reviews=merge.config.policy != "never")
        require_mergeable(task, AboutToMerge(pull=facts))
        if pull.draft:
            self._forge.api.set_draft(pull, False)
            return MergeDeferred(step=step, reason="It was a draft, and leaving that state can start more checks.")
        return None if task.is_in_forge_queue else self._wait_for_ci(merge)

    def _wait_for_ci(self, merge: ApprovedMerge) -> MergeDeferred | None:
        reading, step = ci.read(self._project, self._task), merge.context.key
        if reading.state != "green":
            state = "red" if reading.state in ("red", "base_is_red") else "pending"
            return MergeDeferred(step=step, reason=f"CI is {state} now. The approval holds if it turns green.")
        if merge.approval.is_automatic and reading.excused != self._task.pull_request.excused:
            return MergeDeferred(step=step, reason="CI has changed, and the merge policy judges it again.")
        return None

    def _was_queued_unrecorded(self) -> bool:
        """By a step that was cut short. It must be recorded before anything can stop the merge, or it would land."""
        task, api = self._task, self._forge.api
        if task.is_in_forge_queue or not (task.merge_has_begun and api.protection(task.base_branch).merge_queue):
            return False
        return api.queue_standing(task.pull_request.number).is_queued
