"""Lands a change on a branch of the operator's own repository, and on the checkout that has that branch."""

import json
from contextlib import suppress
from pathlib import Path

from orchestrator.destinations.base import ApprovedMerge, Destination, refuse_commits_by_hand
from orchestrator.domain.errors import SetupError
from orchestrator.domain.events import Merged
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import StepFailure
from orchestrator.project.step_files import landing_marker
from orchestrator.threads import LOCAL
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.merges import BranchMoved, land, recover
from orchestrator.workspace.repository import Repository
from orchestrator.workspace.task_refs import TaskRefs


class LocalBranch(Destination):
    pool = LOCAL

    def __init__(self, repository: Repository, state: Path, task: Task) -> None:
        self._repository, self._state, self._task = repository, state, task
        self._refs = TaskRefs(repository, task)

    def base_tip(self) -> str:
        return self._repository.tip(self._task.base_branch)

    def describe(self, merge: ApprovedMerge) -> str:
        return f"merging {merge.approval.head[:12]} into {self._task.base_branch}"

    def prepare(self, merge: ApprovedMerge) -> str | Merged:
        finish_landing(self._repository, self._state)
        self._refs.clear_stale_locks()
        landing, tip = self._repository.resolve(self._refs.landing), self.base_tip()
        if landing and self._repository.is_ancestor(landing, tip):
            return merge.merged(landing)
        refuse_commits_by_hand(self._repository, self._task)
        return tip

    def land(self, merge: ApprovedMerge, onto: str, commit: str) -> Merged:
        self._repository.set_ref(self._refs.landing, commit)
        land_recoverably(self._repository, self._state, self._task.base_branch, onto, commit)
        return merge.merged(commit)

    def leave_unmerged(self, merge: ApprovedMerge) -> Merged:
        branch, head = self._task.branch, merge.approval.head
        self._refs.update_branch()
        if self._repository.resolve(f"refs/heads/{branch}") != head:
            advice = f"Leave it if you have it checked out, and run `git branch -f {branch} {head[:12]}`."
            raise StepFailure.of("environment", f"{branch} is not at the approved commit. {advice}")
        return merge.merged(None)


def land_recoverably(repository: Repository, state: Path, branch: str, old: str, new: str) -> None:
    """Git moves a branch and its checkout in several writes, so a marker says what to finish after a kill."""
    marker = landing_marker(state)
    write_atomically(marker, json.dumps([branch, old, new]))
    try:
        land(repository, branch, old, new)
    finally:
        marker.unlink()


def finish_landing(repository: Repository, state: Path) -> None:
    """If the last merge of any task was killed halfway, finish it."""
    marker = landing_marker(state)
    if marker.exists():
        branch, old, new = json.loads(marker.read_bytes())
        # If it cannot be finished, its own task will meet the same refusal and say so.
        with suppress(BranchMoved, SetupError):
            recover(repository, branch, old, new, marker.stat().st_mtime)
            land(repository, branch, old, new)
        marker.unlink()
