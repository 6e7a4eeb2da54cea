"""The implementer's checkout and HOME, which last from round to round."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.domain.model import Model
from orchestrator.domain.rounds import Handover
from orchestrator.domain.tasks import Task
from orchestrator.project.secrets import Secrets
from orchestrator.project.step_files import ImplementerFiles
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.task_refs import TaskRefs


class RoundStart(Model):
    """Where a round's work begins."""

    round: int
    base: str
    commit: str
    parents: tuple[str, ...]
    """Of the round's snapshot: two, if the round merges in a newer base or somebody else's commits."""
    conflicts: tuple[str, ...] = ()
    unfinished: str | None = None
    """A commit of what the checkout held when it was removed, if no snapshot has that."""


class ImplementerCheckout:
    def __init__(
        self, task: Task, files: ImplementerFiles, private_git: PrivateGit, secrets: Callable[[], Secrets]
    ) -> None:
        self.task, self.files, self._git, self._secrets = task, files, private_git, secrets
        self.checkout = Checkout(private_git, files.folder)
        self.refs = TaskRefs(private_git.repository, task)

    def start_to_resume(self) -> RoundStart | None:
        """That of the work which an earlier step left unfinished here, if this round is to go on with it."""
        last = self._last_start()
        # Until an agent has been here, nothing ties it to a base whose setup may since have been mended.
        is_untouched = self.task.change is None and self.checkout.exists and not self.files.occupied.exists()
        is_untouched = is_untouched and not self.rescue()  # It may hold work that was removed and brought back.
        if last and not is_untouched and (last.round == self.task.round or self.task.change is None):
            return last.but(round=self.task.round, unfinished=None)
        return None

    def prepare(self, start: RoundStart) -> None:
        """Make it ready for a round that begins here. Unfinished work from the same start stays in place."""
        last = self._last_start()
        if last is None or start.commit not in (last.commit, self.task.head):
            self.checkout.reset(start.commit)
        elif not self.checkout.exists:
            remove(self.checkout.path)
            self.checkout.reset(last.unfinished or start.commit)
        self.checkout.create_git_dir(self.task.branch, start.commit, self.task.base_branch, start.base)
        self.files.home.mkdir(exist_ok=True)
        self._save(start)

    def clear_stale_locks(self) -> None:
        """Call it holding the step's lock, which every git process of an earlier attempt also held."""
        self.files.index.with_suffix(".lock").unlink(missing_ok=True)
        self.refs.clear_stale_locks()

    def rescue(self) -> str | None:
        """Put any work that no snapshot holds under a ref, and return the ref."""
        start = self._last_start()
        if start is None or not self.checkout.exists:
            return None
        tree = self.checkout.snapshot(self._secrets().spellings).tree
        if tree in (self._git.tree_of(start.commit), self.task.change and self.task.change.tree):
            return None
        message = f"{self.task.spec.title}\n\nUnfinished work of round {start.round}.\n"
        self._git.repository.set_ref(self.refs.rescue, self._git.commit(tree, start.parents, message))
        return self.refs.rescue

    def unfinished_work(self) -> RoundStart | None:
        """All that another checkout needs to go on with it. None if there is none."""
        start = self._last_start()
        if start and self.rescue():
            return start.but(unfinished=self._git.repository.resolve(self.refs.rescue))
        return start if start and start.unfinished else None

    def handover(self, find_start: Callable[[], RoundStart]) -> Handover:
        """One commit with all the work so far, finished or not."""
        left_out = self.task.change.left_out if self.task.change else ()
        if self._last_start() and self.checkout.exists:
            left_out = self.checkout.snapshot(self._secrets().spellings).left_out
        start = self.unfinished_work() or find_start()
        commit = start.unfinished or start.commit
        return Handover(base=start.base, commit=commit, conflicts=start.conflicts, left_out=left_out)

    def remove(self) -> str | None:
        """For good. Returns the ref of any work that only this checkout held."""
        rescued = self.rescue()
        remove(self.files.index)  # First, since with it half-deleted files would be taken for edits.
        remove(self.files.folder)
        return rescued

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
        if start := self.unfinished_work():
            self._save(start)
        for path in (self.files.index, *self._removable()):
            remove(path)
        return True

    def _removable(self) -> list[Path]:
        return [path for path in self.files.folder.glob("*") if path != self.files.start]

    def _save(self, start: RoundStart) -> None:
        write_atomically(self.files.start, start.model_dump_json())

    def _last_start(self) -> RoundStart | None:
        """None too if the operator has had the task since, for then their commit replaces what is here."""
        file, takeover = self.files.start, self.task.takeover
        last = RoundStart.model_validate_json(file.read_bytes()) if file.exists() else None
        return None if last and takeover and last.round < (takeover.back_in or 0) else last
