"""Checkouts that nothing else has touched, for a step's reviewers and gates."""

from dataclasses import dataclass, field

from orchestrator.domain.tasks import Task
from orchestrator.execution.context import StepContext
from orchestrator.project.step_files import ImplementerFiles
from orchestrator.sandbox.backend import Sandbox, StepFolders
from orchestrator.workspace.checkout_cache import CheckoutCache
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.task_refs import TaskRefs


@dataclass
class FreshCheckouts:
    context: StepContext
    private_git: PrivateGit
    sandbox: Sandbox
    implementer: ImplementerFiles
    """Used checkouts wait in its folder for the next round, and so are removed with it."""
    _made: list[tuple[Checkout, CheckoutCache]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.context.after_recording.append(self._keep_for_next_round)

    def create(self, name: str, commit: str, base: str, *, writable: bool = False) -> tuple[Checkout, StepFolders]:
        """A commit's files, with a HOME and a packet folder. On a later attempt, it finds them as they were left."""
        subject, cache = self.context.subject, CheckoutCache(self.implementer.folder, writable)
        checkout, folders = self.adopt(name, writable=writable)

        def check_out() -> None:
            self._pin(name, commit)
            cache.check_out(checkout, commit)
            checkout.create_git_dir(subject.branch, commit, subject.base_branch, base)
            folders.home.mkdir()

        self.context.files.once(f"checkout-{name}", check_out)
        return checkout, folders

    def adopt(self, name: str, *, writable: bool = True) -> tuple[Checkout, StepFolders]:
        """Whatever checkout is at this name in the step's scratch folder."""
        checkout = Checkout(self.private_git, self.context.files.scratch / name)
        self._made.append((checkout, CheckoutCache(self.implementer.folder, writable)))
        return checkout, StepFolders(checkout.path, checkout.folder / "home", checkout.folder / "packet")

    def never_reuse(self, checkout: Checkout) -> None:
        self._made = [(made, cache) for made, cache in self._made if made.folder != checkout.folder]

    def _pin(self, name: str, commit: str) -> None:
        """No other ref holds a merge whose gates are running, or a commit that the base branch may drop meanwhile."""
        task = self.context.subject
        if isinstance(task, Task) and not (task.change and commit in (task.change.head, task.change.base)):
            TaskRefs(self.private_git.repository, task).pin(f"checkout-{name}", commit)

    def pinned_tree(self, name: str, checkout: Checkout, commit: str) -> str:
        """The tree of the tracked files in a checkout of this commit, which a setup may have edited."""
        tree = checkout.tracked_tree()
        if tree != self.private_git.tree_of(commit):
            self._pin(f"{name}-set-up", self.private_git.commit(tree, [], "After the setup"))
        return tree

    def _keep_for_next_round(self) -> None:
        """Only if no program can still be writing in them."""
        may_keep = self._made and self.implementer.folder.exists() and self.sandbox.confines
        if may_keep and all(run.result() for run in self.context.files.runs()):
            for checkout, cache in self._made:
                cache.put_back(checkout)
