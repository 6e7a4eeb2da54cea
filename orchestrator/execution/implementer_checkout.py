"""The implementer's checkout and HOME, which last from round to round."""

from dataclasses import asdict
from pathlib import Path

from orchestrator.domain.model import Model
from orchestrator.domain.tasks import Handover, Task
from orchestrator.execution.external_commits import Footing, base_tip, handed_back, with_their_commits
from orchestrator.project.project import Project
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.task_refs import TaskRefs


class Start(Model):
    """Where a round's work begins."""

    round: int
    base: str
    commit: str
    parents: tuple[str, ...]
    """Of the round's snapshot: two, if the round merges in a newer base or somebody else's commits."""
    conflicts: tuple[str, ...] = ()
    unfinished: str | None = None
    """What the checkout held when it was cleared away, if no snapshot has that."""


class ImplementerCheckout:
    def __init__(self, project: Project, task: Task) -> None:
        self.project, self.task = project, task
        self.folder = project.folder(task.id) / "desk"
        self.checkout = Checkout(project.private_git, self.folder)
        self.refs = TaskRefs(project.repository, task)

    @property
    def home(self) -> Path:
        return self.folder / "home"

    def _last_start(self) -> Start | None:
        """None too if the operator has had the task since, for then their commit replaces what is here."""
        file, takeover = self.folder / "start.json", self.task.takeover
        last = Start.model_validate_json(file.read_bytes()) if file.exists() else None
        return None if last and takeover and last.round < (takeover.back_in or 0) else last

    def prepare(self) -> Start:
        """Work that an earlier step left unfinished stays in place."""
        last = self._last_start()
        # Until an agent has been here, nothing ties it to a base whose setup may since have been mended.
        is_untouched = self.task.change is None and self.checkout.exists and not (self.folder / "occupied").exists()
        is_untouched = is_untouched and not self.rescue()  # It may hold work that was cleared away and brought back.
        if last and not is_untouched and (last.round == self.task.round or self.task.change is None):
            start = last.but(round=self.task.round, unfinished=None)
        else:
            start = self._plan()
        if last is None or start.commit not in (last.commit, self.task.head):
            self.checkout.reset(start.commit)
        elif not self.checkout.exists:
            remove(self.checkout.path)
            self.checkout.reset(last.unfinished or start.commit)
        self.checkout.create_git_dir(self.task.branch, start.commit, {self.task.base_branch: start.base})
        self.home.mkdir(exist_ok=True)
        write_atomically(self.folder / "start.json", start.model_dump_json())
        return start

    def clear_stale_locks(self) -> None:
        """Call it holding the step's lock, which every git process of an earlier try also held."""
        (self.folder / "index.lock").unlink(missing_ok=True)
        self.refs.clear_stale_locks()

    def packed(self) -> Start | None:
        """All that another desk needs to go on with the unfinished work. None if there is none."""
        start = self._last_start()
        if start and self.rescue():
            return start.but(unfinished=self.project.repository.resolve(self.refs.rescue))
        return start if start and start.unfinished else None

    def replace_with(self, packed: Start | None) -> None:
        """The work has gone on elsewhere. What only this checkout holds is left under the rescue ref."""
        self.rescue()
        for path in (self.folder / "index", self.folder):
            remove(path)
        if packed:
            write_atomically(self.folder / "start.json", packed.model_dump_json())

    def clear_away(self) -> None:
        """Free the space. `prepare` brings the work back."""
        if start := self.packed():
            write_atomically(self.folder / "start.json", start.model_dump_json())
        remove(self.folder / "index")  # First: without it, half-deleted files are not taken for edits.
        for path in self.clutter():
            remove(path)

    def clutter(self) -> list[Path]:
        """All that `clear_away` would remove, spare checkouts included."""
        return [path for path in self.folder.glob("*") if path.name != "start.json"]

    def _plan(self) -> Start:
        task, repository, private_git = self.task, self.project.repository, self.project.private_git
        if task.handed_back:
            return Start(round=task.round, **asdict(handed_back(self.project, task, task.handed_back)))
        if task.change is None:
            tip = base_tip(self.project, task)
            return Start(round=task.round, base=tip, commit=tip, parents=(tip,))
        by_hand = self.refs.added_by_hand()
        head = by_hand if by_hand and repository.is_ancestor(task.change.base, by_hand) else task.change.head
        footing = (
            with_their_commits(self.project, task, head) if task.on_forge else Footing(task.change.base, head, (head,))
        )
        if task.catch_up is None:
            return Start(round=task.round, **asdict(footing))
        head, onto = footing.commit, base_tip(self.project, task)
        combined = merge_trees(private_git, footing.base, head, onto)
        conflicts = (*footing.conflicts, *combined.conflicts)
        commit = private_git.commit(combined.tree, [head, onto], f"Merge {task.base_branch}")
        return Start(round=task.round, base=onto, commit=commit, parents=(head, onto), conflicts=conflicts)

    def as_it_stands(self) -> Handover:
        """One commit with all the work so far, finished or not."""
        last, left_out = self._last_start(), self.task.change.left_out if self.task.change else ()
        if last and self.checkout.exists:
            left_out = self.checkout.snapshot(self.project.secrets().spellings).left_out
        unfinished = self.project.repository.resolve(self.refs.rescue) if self.rescue() else last and last.unfinished
        start = last.but(commit=unfinished) if last and unfinished else self._plan()
        return Handover(base=start.base, commit=start.commit, conflicts=start.conflicts, left_out=left_out)

    def rescue(self) -> str | None:
        """Put any work that no snapshot holds under a ref, and return the ref."""
        start, private_git = self._last_start(), self.project.private_git
        if start is None or not self.checkout.exists:
            return None
        tree = self.checkout.snapshot(self.project.secrets().spellings).tree
        if tree in (private_git.tree_of(start.commit), self.task.change and self.task.change.tree):
            return None
        message = f"{self.task.spec.title}\n\nUnfinished work of round {start.round}.\n"
        self.project.repository.set_ref(self.refs.rescue, private_git.commit(tree, start.parents, message))
        return self.refs.rescue
