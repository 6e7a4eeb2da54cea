"""The implementer's checkout and HOME, which last from round to round."""

from pathlib import Path
from typing import Self

from orchestrator.domain.changes import Change, HandEdit
from orchestrator.domain.model import Model
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.execution.side_work import SideWorkKeeper
from orchestrator.project.step_files import ImplementerFiles
from orchestrator.workspace.checkouts import Checkout, Snapshot
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.git import GitError
from orchestrator.workspace.task_refs import RESCUE


class RoundStart(Model):
    """Where a round's work begins."""

    round: int
    base: str
    commit: str
    parents: tuple[str, ...]
    """Of the round's snapshot: two, if the round merges in a newer base or somebody else's commits."""
    conflicts: tuple[str, ...] = ()
    unfinished: str | None = None
    """A commit of the edits made since, if no snapshot has them."""
    branch_tip: str | None = None
    """The commit of the task's branch whose changes it has taken in, if it has taken any."""
    by_hand: tuple[HandEdit, ...] = ()
    has_tests: bool = False
    """Whether it has taken in the tester's tests."""
    earlier_bases: tuple[str, ...] = ()
    is_checked_out: bool = True
    """Whether the implementer's checkout has been brought to it."""
    after: str | None = None
    """The task's head when the round began, or empty. Once the task has another, the round is over."""
    last_tree: str | None = None
    """That of the round's snapshot."""

    @classmethod
    def at(cls, round: int, base: str, commit: str) -> Self:
        return cls(round=round, base=base, commit=commit, parents=(commit,), is_checked_out=False)

    @classmethod
    def of(cls, round: int, change: Change) -> Self:
        return cls.at(round, change.base, change.head).but(by_hand=change.by_hand, earlier_bases=change.earlier_bases)

    @property
    def newest(self) -> str:
        return self.unfinished or self.commit

    def on_base(self, base: str) -> Self:
        return self if base == self.base else self.but(base=base, earlier_bases=(*self.earlier_bases, self.base))

    def moved_to(self, commit: str, *parents: str) -> Self:
        return self.but(commit=commit, parents=parents or (commit,), unfinished=None, is_checked_out=False)


class ImplementerCheckout:
    """Nothing here resets or removes the checkout before `rescue` has put all of its work under a ref."""

    def __init__(self, task: Task, files: ImplementerFiles, side_work: SideWorkKeeper) -> None:
        self.task, self.files, self._side_work, self._git = task, files, side_work, side_work.private_git
        self.checkout = Checkout(self._git, files.folder)
        self.keeper, self.refs = side_work.keeper, side_work.keeper.refs

    @property
    def start(self) -> RoundStart:
        """The one that it was last prepared for."""
        return RoundStart.model_validate_json(self.files.start.read_bytes())

    def prepare(self, start: RoundStart) -> None:
        """Make it ready for a round that begins here, from work that `rescue` or `commit` has returned."""
        start = start.but(round=self.task.round, after=self.task.head or "", last_tree=None)
        self.refs.pin("start", start.commit)
        if not (start.is_checked_out and self.checkout.exists):
            self._save(start.but(is_checked_out=False))  # So that a half-finished reset is never taken for edits.
            if not self.checkout.exists:
                remove(self.checkout.path)
            self.checkout.reset(start.newest)
        self.checkout.create_git_dir(self.task.branch, start.commit, self.task.base_branch, start.base)
        self.files.home.mkdir(exist_ok=True)
        self._save(start.but(is_checked_out=True))

    def clear_stale_locks(self) -> None:
        """Call it holding the step's lock, which every git process of an earlier attempt also held."""
        self.files.index.with_suffix(".lock").unlink(missing_ok=True)
        self.refs.clear_stale_locks()

    def snapshot(self) -> Snapshot:
        secrets = self._side_work.secrets().spellings
        try:
            return self.checkout.snapshot(secrets)
        except GitError:  # After a kill, the index may name blobs that no ref held, and that `git gc` has pruned.
            self.checkout.reset_index(self.start.commit)
            return self.checkout.snapshot(secrets)

    def pinned_tree(self, name: str) -> str:
        """The tree of its files as they are now, which stays in git until the task ends."""
        tree = self.snapshot().tree
        if tree != self._git.tree_of(self.start.commit):
            self.refs.pin(name, self._git.commit(tree, [], name))
        return tree

    def commit(self, message: str) -> tuple[RoundStart, Snapshot]:
        """End the round: the commit of its files, and the snapshot that it was made from."""
        if not self.start.is_checked_out:
            self.prepare(self.start)
        start, snapshot = self.start, self.snapshot()
        head = start.commit
        if len(start.parents) > 1 or snapshot.tree != self._git.tree_of(start.commit):
            head = self._git.commit(snapshot.tree, start.parents, message)
            self.refs.pin("snapshot", head)
        self._side_work.of_implementer(self.checkout, snapshot, start.commit, start.base)
        self._save(start.but(last_tree=snapshot.tree))
        return start.moved_to(head), snapshot

    def rescue(self) -> RoundStart | None:
        """Keep any work here that no recorded commit holds. Returns the work for the task to go on from, if any."""
        last, task = self._last_start(), self.task
        if last is None:
            return None
        is_over = not self._is_under_way(last)
        if not (last.is_checked_out and self.checkout.exists):
            return None if is_over else last
        snapshot, change = self.snapshot(), task.change
        self._side_work.of_implementer(self.checkout, snapshot, last.commit, last.base)
        began_with = self._git.tree_of(last.commit)
        if is_over and change and change.tree in (last.last_tree or began_with, snapshot.tree):
            # It has the files of the task's head, and perhaps edits made since.
            work = RoundStart.of(last.round, change).but(is_checked_out=True, after=change.head)
            return work if snapshot.tree == change.tree else self._keep(work, snapshot.tree)
        if snapshot.tree == began_with or (is_over and snapshot.tree == last.last_tree):
            return None if is_over else last.but(unfinished=None)
        work = self._keep(last, snapshot.tree)
        return None if is_over else work

    def _is_under_way(self, start: RoundStart) -> bool:
        """Whether no commit has been recorded since. An older release's `start` has no `after`."""
        task = self.task
        is_this_round = start.round == task.round and task.phase == "implementing"
        after = start.parents[0] if start.after is None else start.after
        return is_this_round or bool(task.handed_back) or task.head in (None, after)

    def _keep(self, start: RoundStart, tree: str) -> RoundStart:
        last = self.refs.ref(RESCUE)
        found = (self._git.repository.git.maybe("rev-parse", last, f"{last}^{{tree}}", f"{last}^@") or "").split()
        if found and not self.keeper.has(found[0]):  # An older release recorded none.
            self.keeper.keep(found[0], "unfinished work", "its run was cut short", may_belong=False)
        if found[1:] == [tree, *start.parents]:
            return start.but(unfinished=found[0])
        what = f"unfinished work of round {start.round}"
        commit = self._git.commit(tree, start.parents, f"{self.task.spec.title}\n\n{what.capitalize()}.\n")
        self.keeper.keep(commit, what, "its run was cut short", may_belong=False)
        self.refs.pin(RESCUE, commit)
        return start.but(unfinished=commit)

    def remove(self) -> None:
        """For good."""
        self.rescue()
        if self.task.is_closed:
            self._keep_nested_repositories()
        remove(self.files.index)  # First, since with it half-deleted files would be taken for edits.
        remove(self.files.folder)

    def _keep_nested_repositories(self) -> None:
        """Their files, which until now have stayed in the checkout for a later round to see to."""
        task, last = self.task, self._last_start()
        has_none = task.phase == "done" and not (task.change and task.change.left_out)
        if has_none or not (last and last.is_checked_out and self.checkout.exists):
            return
        before = self.snapshot().tree
        if (names := self.checkout.unnest_repositories()) and (tree := self.snapshot().tree) != before:
            what = f"the files of {listing(map(one_line, names), 10)}"
            commit = self._git.commit(tree, [task.head or last.commit], f"Kept: {what}\n")
            self.keeper.keep(commit, what, "they were in a nested git repository", may_belong=True)

    def replace_with(self, work: RoundStart | None) -> None:
        """The task has gone on elsewhere, and has this unfinished work from there."""
        self.clear_stale_locks()
        self.remove()
        if work:
            self._save(work)

    def free_space(self) -> bool:
        """Remove all that `prepare` can bring back, cached checkouts included. Returns whether there was any."""
        if not self._removable():
            return False
        if work := self.rescue():
            self._save(work)
        for path in (self.files.index, *self._removable()):
            remove(path)
        return True

    def _removable(self) -> list[Path]:
        return [path for path in self.files.folder.glob("*") if path != self.files.start]

    def _save(self, start: RoundStart) -> None:
        write_atomically(self.files.start, start.model_dump_json())

    def _last_start(self) -> RoundStart | None:
        """None too if the operator has had the task since, for then their commit replaces what is here."""
        last, takeover = self.start if self.files.start.exists() else None, self.task.takeover
        return None if last and takeover and last.round < (takeover.back_in or 0) else last
