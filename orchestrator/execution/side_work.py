"""Keeps the work that only a checkout's git directory holds, before that directory is replaced or forgotten."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from orchestrator.domain.text import listing, one_line
from orchestrator.project.keeper import Keeper
from orchestrator.project.secrets import Secrets
from orchestrator.project.service import service
from orchestrator.workspace.checkouts import Snapshot
from orchestrator.workspace.git import GitError
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.side_work import GitDirCopy, SideWork, copy_of_git_dir


@service
class SideWorkKeeper:
    private_git: PrivateGit
    keeper: Keeper
    secrets: Callable[[], Secrets]

    def of_implementer(self, files: Path, snapshot: Snapshot, start: str, base: str) -> None:
        """Its HEAD is no side work: the files in the snapshot are the later version of that."""
        why = f"the {self.keeper.refs.task.role} left it out of its files"
        try:
            with copy_of_git_dir(self.private_git, files) as copy:
                if copy:
                    found = (
                        *copy.commits_beside(copy.head or start, start, base),
                        copy.added_by_force(snapshot, start),
                    )
                    for work in filter(None, found):
                        self._keep(copy, work, why, snapshot.tree, base)
        except GitError as error:
            self._report_unreadable(f"the git directory of the round that began at {start[:12]}", start, error)

    def of_operator(self, files: Path, head: str, base: str) -> None:
        try:
            with copy_of_git_dir(self.private_git, files) as copy:
                if copy:
                    for work in copy.commits_beside(head, head, base):
                        self._keep(copy, work, f"it is in {files}, and was not handed back", head, base)
        except GitError as error:
            self._report_unreadable(f"the git directory of {files}", head, error)

    def _keep(self, copy: GitDirCopy, work: SideWork, why: str, ours: str, base: str) -> None:
        git, secrets = self.private_git, self.secrets()
        if self.keeper.has(work.id) or not work.changes:
            return
        snapshot = copy.snapshot(work, base, secrets.spellings)
        what = f"{work.what} ({listing(map(one_line, work.paths), 10)})"
        if snapshot.left_out:
            what += f", less {listing(map(one_line, snapshot.left_out), 10)}"
        else:
            merged = merge_trees(git, work.parent, snapshot.tree, ours, rules=base)
            if not merged.conflicts and merged.tree == git.tree_of(ours):
                return  # The change has all of it, as after `git stash apply` or a cherry-pick.
        what = secrets.mask(what)
        commit = git.commit(snapshot.tree, [work.parent], f"Kept: {what}\n")
        self.keeper.keep(commit, what, why, may_belong=True, source=work.id)

    def _report_unreadable(self, what: str, commit: str, error: GitError) -> None:
        """There is nothing to keep, but the operator must still hear that work may be missing."""
        why = f"it could not be read, so the ref has none of it: {one_line(self.secrets().mask(error.reason), 200)}"
        source = hashlib.sha256(what.encode(errors="replace")).hexdigest()
        self.keeper.keep(commit, f"whatever was only in {what}", why, may_belong=True, source=source)
