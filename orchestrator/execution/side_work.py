"""Keeps the work that only a checkout's git directory holds, before that directory is replaced or forgotten."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from orchestrator.domain.text import listing, one_line
from orchestrator.project.keeper import Keeper
from orchestrator.project.secrets import Secrets
from orchestrator.project.service import service
from orchestrator.workspace.checkouts import Checkout, Snapshot
from orchestrator.workspace.git import GitError
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.side_work import GitDirCopy, SideWork, copy_of_git_dir


@service
class SideWorkKeeper:
    private_git: PrivateGit
    keeper: Keeper
    secrets: Callable[[], Secrets]

    def of_implementer(self, checkout: Checkout, snapshot: Snapshot, start: str, base: str) -> None:
        """Its HEAD is no side work, since the snapshot is the later version of that. Nor is what we put there."""
        why, place = f"the {self.keeper.refs.task.role} left it out of its files", f"the round from {start[:12]}"
        with self._telling_if_unreadable(place, start), copy_of_git_dir(self.private_git, checkout.path) as copy:
            if copy:
                beside = copy.commits_beside(copy.head or start, start, base)
                for work in chain(beside, copy.added_by_force(snapshot, start)):
                    with self._telling_if_unreadable(place, start):
                        self._keep(copy, work.without(checkout.excluded), why, snapshot.tree, base)
                for work in copy.commits_discarded(copy.head or start, start, base):
                    self._keep(copy, work.without(checkout.excluded), why, snapshot.tree, base, may_belong=False)

    def of_operator(self, files: Path, head: str, base: str) -> None:
        with self._telling_if_unreadable(str(files), head), copy_of_git_dir(self.private_git, files) as copy:
            if copy:
                for work in copy.commits_beside(head, head, base):
                    self._keep(copy, work, f"it is in {files}, and was not handed back", head, base)

    def _keep(
        self, copy: GitDirCopy, work: SideWork, why: str, ours: str, base: str, *, may_belong: bool = True
    ) -> None:
        git, secrets = self.private_git, self.secrets()
        if self.keeper.has(work.id) or not work.changes:
            return
        snapshot = copy.snapshot(work, base, secrets.spellings)
        what = f"{work.what} ({listing(map(one_line, work.paths), 10)})"
        if snapshot.left_out:
            what += f", less {listing(map(one_line, snapshot.left_out), 10)}"
        elif self._has_all(ours, work.parent, snapshot.tree, base):
            return
        what = secrets.mask(what)
        commit = git.commit(snapshot.tree, [work.parent], f"Kept: {what}\n")
        self.keeper.keep(
            commit, what, why, may_belong=may_belong, source=work.id, made_on=None if snapshot.left_out else work.parent
        )

    def brought_in(self, head: str, base: str) -> Iterator[str]:
        """The refs of earlier steps' kept work that this commit has all of."""
        for work in self.keeper.refs.task.kept:
            is_there = work.may_belong and self.private_git.repository.resolve(work.commit)
            if is_there and work.made_on and self._has_all(head, work.made_on, work.commit, base):
                yield work.ref

    def _has_all(self, ours: str, old: str, new: str, base: str) -> bool:
        """Whether it has the changes from `old` to `new`, as after `git stash apply` or a cherry-pick."""
        merged = merge_trees(self.private_git, old, new, ours, rules=base)
        return not merged.conflicts and merged.tree == self.private_git.tree_of(ours)

    @contextmanager
    def _telling_if_unreadable(self, place: str, commit: str) -> Iterator[None]:
        """There is then nothing to keep, but the operator must still hear that work may be missing."""
        try:
            yield
        except GitError as error:
            why = f"it could not be read, so the ref has none of it: {one_line(self.secrets().mask(error.reason), 200)}"
            source = hashlib.sha256(place.encode(errors="replace")).hexdigest()
            what = f"whatever was only in the git directory of {place}"
            self.keeper.keep(commit, what, why, may_belong=True, source=source)
