"""A task's refs in the operator's repository."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.domain.steps import TesterStep
from orchestrator.domain.tasks import Task
from orchestrator.workspace import loose_refs
from orchestrator.workspace.git import GitError
from orchestrator.workspace.remotes import tracking_ref
from orchestrator.workspace.repository import Repository

HEAD = "head"
"""The newest round's commit. Every earlier one is in its history, or in a kept ref."""
RESCUE = "rescue"
"""Another name for the newest unfinished work that was kept."""
BY_HAND = "by-hand"
"""The commit that `take` gave the operator, and later the commit that they handed back."""
PUSHED = "pushed"
"""What we last set out to push to the forge, while the task had no pull request to record that."""
KEPT = "kept-"
_BRANCH = ""
_LAST_SET = "branch"
"""What we last set the branch to, or last took in from it. Whatever it has gained since is somebody else's."""


class NewCommits(NamedTuple):
    """Somebody has changed a branch from `since` to `tip`. `since` is None if we never set that branch."""

    tip: str
    since: str | None


@dataclass(frozen=True)
class TaskRefs:
    """The task's branch is for people to use. Refs under refs/agent-flow/ hold all that the task needs."""

    repository: Repository
    task: Task

    def ref(self, name: str) -> str:
        return f"refs/agent-flow/task-{self.task.id}/{name}" if name else f"refs/heads/{self.task.branch}"

    @property
    def landing(self) -> str:
        """The commit that a merge was about to put on the base."""
        return self.ref("landing")

    def read(self) -> dict[str, str]:
        """The commit of each, by its name."""
        git_dir, branch, folder = self.repository.git_dir, self.ref(_BRANCH), self.ref(HEAD).removesuffix(HEAD)
        with suppress(loose_refs.AskGit):
            ours, tip = loose_refs.commits_in(git_dir, folder), loose_refs.commit_of(git_dir, branch)
            return ours | ({_BRANCH: tip} if tip else {})
        listed = self.repository.git("for-each-ref", "--format=%(objectname) %(refname)", branch, folder)
        pairs = (line.split(" ", 1) for line in listed.splitlines())
        return {_BRANCH if ref == branch else ref.removeprefix(folder): commit for commit, ref in pairs}

    def pin(self, name: str, commit: str) -> None:
        """Keep a commit from `git gc` until the name is used again or the task ends."""
        self._update({name: commit})

    def last_pushed(self, theirs: str) -> str | None:
        """Where we left the branch on the forge, which is now at `theirs`. None if we never pushed it."""
        if self.task.pull:
            return self.task.pull.head
        if (pushed := self.repository.resolve(self.ref(PUSHED))) is None:
            return None
        if self.repository.is_ancestor(theirs, pushed):  # The last push may not have been made.
            return theirs
        return pushed if self.repository.is_ancestor(pushed, theirs) else None

    def release(self, refs: Mapping[str, str]) -> None:
        """The task has ended, and its unique work is kept. Only that, its head and its branch stay."""
        head, tip = self.task.head, refs.get(_BRANCH)
        if head and refs.get(HEAD, head) != head:
            self.pin(HEAD, head)
        if head and tip and tip != head:
            self.update_branch()
            refs = self.read()
        done_with = (name for name in refs if name not in (_BRANCH, HEAD, RESCUE) and not name.startswith(KEPT))
        if commands := "".join(f"delete {self.ref(name)}\n" for name in done_with):
            # This fails if a `git gc` has locked the packed refs. Needless refs then stay, and do no harm.
            self.repository.git.attempt("update-ref", "--stdin", stdin=os.fsencode(commands))

    def restore_kept(self) -> None:
        """Give this clone the kept refs that were made in another, as far as it has their commits."""
        present = set(map(self.ref, self.read())) if self.task.kept else set()
        for work in self.task.kept:
            if work.ref not in present and self.repository.resolve(work.commit):
                self.repository.set_ref(work.ref, work.commit)

    def clear_stale_locks(self) -> None:
        """Delete leftover ref locks. Call it only when the last git process to write these refs is known to be dead.

        The tester may be pinning its checkouts at this moment, so while it is at work those locks stay.
        """
        refs = self.repository.git_dir / "refs"
        has_tester = any(isinstance(step.work, TesterStep) for step in self.task.pending)
        locks = refs.glob(f"agent-flow/task-{self.task.id}/*.lock")
        stale = (lock for lock in locks if not (has_tester and lock.name.startswith("checkout-")))
        for lock in (*stale, refs / f"heads/{self.task.branch}.lock"):
            with suppress(FileNotFoundError, NotADirectoryError):  # With reftable, refs/heads is a file.
                lock.unlink()

    def new_on_branch(self, *known: str | None, refs: Mapping[str, str] | None = None) -> NewCommits | None:
        """Somebody's commits on the branch that the task has not taken in, and that these do not have either."""
        if refs is None and self._branch_is_plainly_unchanged():
            return None
        refs = self.read() if refs is None else refs
        tip, since = refs.get(_BRANCH), refs.get(_LAST_SET)
        if tip is None or self.is_held(tip, since, refs.get(HEAD), *known):
            return None
        return NewCommits(tip, since or self._last_set_by_older_release())

    def _branch_is_plainly_unchanged(self) -> bool:
        """Whether it is at the task's head or does not exist, as far as can be seen with no git process."""
        with suppress(loose_refs.AskGit):
            return loose_refs.commit_of(self.repository.git_dir, self.ref(_BRANCH)) in (None, self.task.head)
        return False

    def _last_set_by_older_release(self) -> str | None:
        query = ("-1", "--walk-reflogs", "--grep-reflog=^agent-flow$", self.ref(_BRANCH), "--")
        return self.repository.git.maybe("rev-list", *query) or None

    def is_held(self, commit: str, *others: str | None) -> bool:
        """Whether the commit is in the history of the task's head, of its base branch or of one of these."""
        base = f"refs/heads/{self.task.base_branch}"
        bases = (base, f"refs/remotes/origin/{self.task.base_branch}", tracking_ref(base))
        return self.is_in(commit, self.task.head, *others, *bases)

    def is_in(self, commit: str, *histories: str | None) -> bool:
        """Those that this clone lacks are passed over."""
        excluded = (f"^{history}" for history in histories if history)
        return commit in histories or not self.repository.git("rev-list", "-1", "--ignore-missing", commit, *excluded)

    def publish(self, head: str, taken_in: str | None = None) -> None:
        """Make this the task's newest commit. `taken_in` is the tip of the branch whose changes it includes."""
        self._move_branch(head, taken_in, {HEAD: head})

    def update_branch(self) -> None:
        """Bring the branch up to the task's head, if it may be moved."""
        if self.task.head:
            self._move_branch(self.task.head, None, {})

    def _move_branch(self, head: str, taken_in: str | None, also: dict[str, str]) -> None:
        """It stays where it is if it has commits that `head` lacks, or if moving it would change somebody's HEAD."""
        refs = self.read()
        tip, has_more = refs.get(_BRANCH), self.new_on_branch(head, taken_in, refs=refs)
        if not has_more and (tip is None or (tip != head and not self._is_in_use())):
            with suppress(GitError):  # Somebody has moved it this instant.
                self._update(also | {_BRANCH: head, _LAST_SET: head}, branch_was=tip)
                return
        accounted = taken_in if has_more else tip
        self._update(also | ({_LAST_SET: accounted} if accounted and accounted != refs.get(_LAST_SET) else {}))

    def _is_in_use(self) -> bool:
        return bool(self.repository.checkout_of(self.task.branch)) or self.repository.is_rebasing(self.task.branch)

    def _update(self, commits: Mapping[str, str], branch_was: str | None = None) -> None:
        """All or none. The branch is only moved from where it was seen."""
        expected = {_BRANCH: f" {branch_was or '0' * len(commits.get(_BRANCH, ''))}"}
        commands = "".join(f"update {self.ref(name)} {new}{expected.get(name, '')}\n" for name, new in commits.items())
        if commands:
            self.repository.git("update-ref", "-m", "agent-flow", "--stdin", stdin=os.fsencode(commands))
