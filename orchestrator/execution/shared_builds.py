"""Which of a subject's checkouts may fill the build cache. All of them get a copy."""

from functools import partial
from pathlib import Path

from orchestrator.config.settings import RetentionConfig
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.project.service import service
from orchestrator.sandbox.backend import Sandbox, StepFolders
from orchestrator.workspace.build_cache import BuildCache
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.tool_caches import BuildPlace

_RECENT_COMMITS = 200


def build_cache(state: Path, retention: RetentionConfig) -> BuildCache:
    return BuildCache(state / "builds", retention.build_cache)


def has_trusted_base(subject: Subject) -> bool:
    """A review's base may be anybody's unmerged work. So may one from `--base`, or from a forge's merge queue."""
    return isinstance(subject, Task) and not (subject.base_is_chosen or subject.is_in_forge_queue)


@service
class SharedBuilds:
    cache: BuildCache
    private_git: PrivateGit
    sandbox: Sandbox
    may_fill: bool

    def copy_to(self, folders: StepFolders, commit: str, base: str) -> None:
        if self.cache.is_in_use:
            self._share_landed(base)
            self.cache.copy_to(self._place(folders, commit))

    def needs_run_on(self, base: str) -> bool:
        self._share_landed(base)
        return self.may_fill and self.cache.needs_run_on_base()

    def share(self, folders: StepFolders, base: str) -> None:
        if self.may_fill:
            self.cache.share(self._place(folders, base))

    def offer(self, folders: StepFolders, commit: str) -> None:
        if self.may_fill:
            self.cache.offer(self._place(folders, commit), self.private_git.tree_of(commit))

    def _share_landed(self, base: str) -> None:
        if self.may_fill:
            self.cache.share_landed(partial(self._recent_trees, base))

    def _recent_trees(self, base: str) -> list[str]:
        options = ("--first-parent", f"--max-count={_RECENT_COMMITS}", "--no-commit-header", "--format=%T")
        return self.private_git.cached_output("rev-list", *options, base).decode().split()

    def _place(self, folders: StepFolders, commit: str) -> BuildPlace:
        has_fixed_paths = self.sandbox.inside(folders) != folders
        return BuildPlace(folders.checkout, folders.home, self.private_git.entries(commit), has_fixed_paths)
