"""Puts an approved change on the newest base, where the forge merges no other branch. The task's head stays as it is.

The pushed commit has the tree of git's clean merge, on which the gates have passed, so the approval holds for it.
"""

import hashlib

from orchestrator.destinations.base import ApprovedMerge
from orchestrator.domain.errors import SigningUnavailable
from orchestrator.domain.events import MergeAborted, MergeDeferred
from orchestrator.domain.forge import BranchUpdate
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import StepFailure
from orchestrator.project.committer import Committer
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.workspace.merges import merge_trees

MAX_UPDATES = 5
"""For one approval. A base that moves faster than CI runs would otherwise be chased for ever."""


@service
class BranchUpdater:
    project: Project
    task: Task
    merge: ApprovedMerge

    def is_behind(self, onto: str) -> bool:
        return not self.project.repository.is_ancestor(onto, self.task.pull_request.tip)

    def would_land_as(self, tree: str, onto: str, method: str) -> bool:
        """Whether the forge, merging the branch as it is, would make this tree and add nothing else to the history."""
        git, update = self.project.private_git, self.task.pull_request.update
        if update is None:
            return method != "rebase"  # That would land each round's commit, which nobody approved.
        if method == "rebase" and update.message_digest != self._message_digest():
            return False  # A rebase lands the commit's own message.
        if not git.repository.is_ancestor(update.onto, onto):
            return False
        return merge_trees(git, update.onto, update.commit, onto).tree == tree

    def push(self, tree: str, onto: str, method: str) -> MergeDeferred:
        """A merge of the base into the branch; or, for a rebase, one commit in the branch's place."""
        task, pull, repository = self.task, self.task.pull_request, self.project.repository
        if self._count() >= MAX_UPDATES:
            problem = f"{task.base_branch} has moved {MAX_UPDATES} times, and the branch must be up to date"
            raise StepFailure.of("environment", f"{problem}. Approve it again when the base is quieter.")
        has_dropped_commits = pull.update is not None and not repository.is_ancestor(pull.update.onto, onto)
        is_squashed = method == "rebase" or has_dropped_commits
        commit = self._commit(tree, onto, is_squashed)
        self.project.host.check_lease()
        self.project.remote().push(commit, task.branch, replacing=pull.tip if is_squashed else None)
        return self._deferred(commit, onto, is_squashed, self._message_digest() if is_squashed else None)

    def recognise(self, tip: str) -> MergeDeferred | None:
        """For a push that a kill left unrecorded. It is judged by its parents and its tree, whoever made it."""
        git, change = self.project.private_git, self.task.current_change
        *others, onto = git.repository.git("log", "-1", "--format=%P", tip).split() or [tip]
        base_tip, is_ancestor = self.project.remote().tip(self.task.base_branch), git.repository.is_ancestor
        if others not in ([], [self.task.pull_request.tip]):
            return None
        if not (is_ancestor(change.base, onto) and is_ancestor(onto, base_tip)):
            return None
        merged = merge_trees(git, change.base, change.head, onto)
        is_ours = not merged.conflicts and merged.tree == git.tree_of(tip)
        return self._deferred(tip, onto, is_squashed=not others) if is_ours else None

    def _commit(self, tree: str, onto: str, is_squashed: bool) -> str:
        task, context = self.task, self.merge.context
        committer = Committer(self.project, task, self.project.config_for(task.base_branch))
        try:
            if is_squashed:
                return committer.commit(tree, [onto], context.secrets.mask(self.merge.message))
            return committer.commit_on_branch(tree, [task.pull_request.tip, onto], f"Merge branch '{task.base_branch}'")
        except SigningUnavailable:
            self.project.advance(task.id, MergeAborted(step=context.key))  # So that it can be stopped while it waits.
            raise

    def _message_digest(self) -> str:
        """Of what the message is made from, since a hook may write something else each time that it runs."""
        task = self.task
        parts = (task.commit_message and task.commit_message.text, self.merge.approval.by, task.override)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _count(self) -> int:
        update = self.task.pull_request.update
        return update.number if update and update.approved_at == self.merge.approval.at else 0

    def _deferred(self, commit: str, onto: str, is_squashed: bool, digest: str | None = None) -> MergeDeferred:
        count, approved_at = self._count() + 1, self.merge.approval.at
        update = BranchUpdate(commit=commit, onto=onto, message_digest=digest, number=count, approved_at=approved_at)
        what = "replaced by one commit on" if is_squashed else "brought up to date with"
        reason = f"The branch was {what} {self.task.base_branch}, as {commit[:12]}. The approval holds if CI passes."
        return MergeDeferred(step=self.merge.context.key, reason=reason, update=update)
