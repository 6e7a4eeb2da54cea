"""The checkout that `agent-flow take` makes, in which the operator works on a task by hand.

No agent has been in it, and it has a git directory of its own. A linked worktree would share the repository's hooks and
settings, and those commonly run scripts from the tree, which an agent wrote.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.errors import Refused
from orchestrator.domain.text import listing, one_line
from orchestrator.workspace.files import locked, remove, write_atomically
from orchestrator.workspace.filtered_files import filtered_in_commits
from orchestrator.workspace.git import Git, decode_name
from orchestrator.workspace.merges import IN_PROGRESS_MARKERS
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import SOURCE_REPOSITORY_FILE, Repository


@dataclass(frozen=True)
class ManualCheckout:
    private_git: PrivateGit
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / ".git").is_dir()

    def create(self, branch: str, commit: str, base_branch: str, base: str) -> None:
        """Create the checkout atomically. An existing one is kept as it is."""
        with locked(self.path.parent / "lock"):
            if not self.path.exists():
                draft = self.path.with_name(f".{self.path.name}")
                remove(draft)
                self._fill(draft, branch, commit, base_branch, base)
                draft.rename(self.path)
            self._link_to_repository(self.path)

    def _link_to_repository(self, folder: Path) -> None:
        """Point the checkout at the repository. This is repeated at each use, because the repository may have moved."""
        repository = self.private_git.repository
        write_atomically(folder / ".git" / SOURCE_REPOSITORY_FILE, os.fsencode(repository.root))
        write_atomically(folder / ".git/objects/info/alternates", os.fsencode(repository.object_folders[0]) + b"\n")

    def _fill(self, folder: Path, branch: str, commit: str, base_branch: str, base: str) -> None:
        repository = self.private_git.repository
        for name, content in self.private_git.git_dir_files(branch, commit, base_branch, base).items():
            write_atomically(folder / ".git" / name, content)
        self._link_to_repository(folder)
        git = Git(folder)
        for key, value in _settings(repository).items():
            git("config", key, value)
        if any(path.endswith("/HEAD") for path in self.private_git.entries(commit)):
            # Git takes a folder with this file for a bare repository, and obeys the `config` beside it.
            write_atomically(folder / ".git/info/sparse-checkout", "/*\n!/*/**/HEAD\n")
            git("config", "core.sparseCheckout", "true")
            git("config", "core.sparseCheckoutCone", "false")
        git("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")

    def head(self, given: str, base: str) -> str:
        """Copy the commits made since `given` into the repository, and return the last.

        Refuses if work is uncommitted, or if a file that needs a filter was committed without it.
        """
        self._link_to_repository(self.path)
        git = Git(self.path)
        if any((self.path / ".git" / name).exists() for name in IN_PROGRESS_MARKERS):
            raise Refused("uncommitted_work", f"A merge or a rebase is under way in {self.path}. Finish it first.")
        flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty")
        if changed := [one_line(decode_name(record[3:])) for record in git.records("status", *flags)]:
            problem = f"Not committed in {self.path}: {listing(changed, 20)}."
            raise Refused("uncommitted_work", f"{problem} Commit or remove that, and hand back again.")
        commit = git("rev-parse", "HEAD")
        known = (given, base, "--remotes", *self.private_git.repository.git("rev-parse", "--branches").split())
        if unfiltered := filtered_in_commits(self.private_git, git, base, commit, "--not", *known):
            names = listing((one_line(decode_name(path)) for path in sorted(unfiltered)), 20)
            raise Refused(
                "unfiltered_files",
                f"Git's filters are off in {self.path}, so its commits hold {names} unfiltered. Take that out of "
                "those commits, hand back again, and commit it in your own checkout.",
            )
        pack = git.output("pack-objects", "--revs", "--local", "--stdout", "-q", stdin=f"{commit}\n^{given}\n".encode())
        self.private_git.git("unpack-objects", "-q", stdin=pack)
        return commit

    def has_more_on(self, branch: str) -> bool:
        """Whether this branch has commits that the checkout's HEAD does not."""
        return bool(Git(self.path).maybe("rev-list", "-1", f"HEAD..refs/heads/{branch}"))


def _settings(repository: Repository) -> dict[str, str]:
    """Git settings for the checkout. Hooks are off, because the operator's global config may run them from the tree."""
    identity = dict(zip(("user.name", "user.email"), repository.identity or (), strict=False))
    return {"core.hooksPath": os.devnull, "core.fsmonitor": "false", **identity}
