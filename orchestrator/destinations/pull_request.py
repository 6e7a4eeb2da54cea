"""Lands a change through its pull request. The forge makes the commit, pinned to the approved head."""

from contextlib import suppress

from orchestrator.destinations.base import ApprovedMerge, Destination, refuse_commits_by_hand, require_mergeable
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.events import AboutToMerge, Merged, MergeDeferred, Overtaken, StepEnded
from orchestrator.domain.steps import ImplementStep
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync import ci
from orchestrator.forge_sync.inbound import facts_before_merge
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
        return self._early_ending(merge) or self.base_tip()

    def can_land_on(self, onto: str) -> bool:
        """After the base was rewritten, the forge would merge the commits that were dropped as part of the change."""
        base = self._task.current_change.base
        return onto == base or self._project.repository.is_ancestor(base, onto)

    def land(self, merge: ApprovedMerge, onto: str, commit: str) -> StepEnded:
        landed, git = self._merge_on_forge(merge), self._project.private_git
        self.base_tip()  # No forge can pin the base, so a push in the last instant gets under the merge.
        if git.repository.resolve(landed) and git.tree_of(landed) != git.tree_of(commit):
            notice = f"{self._task.base_branch} moved during the merge: no gate has run on {landed[:12]}"
            merge.context.log("merge", "notice", notice)
        return merge.merged(landed)

    def already_has(self, merge: ApprovedMerge, onto: str) -> Merged:
        self._forge.api.close(self._task.pull_request.number)
        return merge.found_in(onto)

    def leave_unmerged(self, merge: ApprovedMerge) -> StepEnded:
        return self._early_ending(merge) or merge.merged(None)

    def finish(self) -> None:
        conclude(self._project, self._task)

    def _merge_on_forge(self, merge: ApprovedMerge) -> str:
        api, number = self._forge.api, self._task.pull_request.number
        self._project.host.check_lease()
        try:
            api.merge(number, merge.approval.head, merge.config.method, merge.context.secrets.mask(merge.message))
        except ForgeRefused:
            if api.pull(number).state != "merged":
                raise
        if (commit := api.pull(number).merge_commit) is None:
            raise ForgeUnavailable("transient", "the forge has yet to report the merge")
        return commit

    def _early_ending(self, merge: ApprovedMerge) -> StepEnded | None:
        """None if the pull request is as it was approved, and may be merged now."""
        task, step, head = self._task, merge.context.key, merge.approval.head
        pull = self._forge.api.pull(task.pull_request.number)
        if pull.state == "merged" and pull.head == head:
            return merge.merged(pull.merge_commit or pull.head)
        self._forge.require_open(pull)
        if self._forge.remote.tip(task.branch) != head:
            return Overtaken(step=step)
        if pull.head != head:
            raise ForgeUnavailable("transient", "the forge has yet to notice the last push")
        refuse_commits_by_hand(self._project.repository, task)
        facts = facts_before_merge(self._project, task, pull, counts_reviews=merge.config.policy != "never")
        require_mergeable(task, AboutToMerge(pull=facts))
        if pull.draft:
            self._forge.api.set_draft(pull, False)
            return MergeDeferred(step=step, reason="It was a draft, and leaving that state can start more checks.")
        if (reading := ci.read(self._project, task)).state != "green":
            return MergeDeferred(step=step, reason=f"CI is {reading.state} now. The approval holds if it turns green.")
        return None
