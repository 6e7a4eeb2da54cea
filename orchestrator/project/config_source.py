"""Finds the folder that holds a base branch's config and prompts, whatever the operator has checked out.

It is the working copy in which the base is checked out. Failing that, it is an export of the base's committed files.
A config or prompts that the base lacks are taken from this working copy, but only if git does not track them there.
The same goes for an agent's script that the config names by a relative path.
"""

import os
import posixpath
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator import clock
from orchestrator.config.files import stamps
from orchestrator.config.loading import FILE_NAME, load_config, machine_file
from orchestrator.config.reload import UNTRUSTED_CONFIG
from orchestrator.config.roles import FOLDER
from orchestrator.domain.errors import SetupError
from orchestrator.project.config_export import committed, export, export_program
from orchestrator.workspace.repository import TASK_BRANCHES, USUAL_BASES, Repository

_LONGEST_SWITCH_SECONDS = 10
_FETCHED = "refs/agent-flow/f*"
"""Where the branches of the forge and of a fleet's remote are fetched to."""


@dataclass(frozen=True)
class _Found:
    base: str | None
    folder: Path
    is_named: bool = False
    """Whether a `base` key chose the base."""
    lent_by: str | None = None
    """The branch whose config is used, if the base has none of its own."""


class BaseConfigSource:
    """`LiveSettings` calls it under its own lock."""

    def __init__(self, repository: Repository, exports: Callable[[], Path], branch: str | None = None) -> None:
        """With no `branch`, it is for the base that a new task would get."""
        self._repository, self._root, self._exports, self._branch = repository, repository.root, exports, branch
        self._found: _Found | None = None
        self._here: str | None = None
        self._home: str | None = None
        """The operator's own branch that was first seen checked out, or its stand-in. Later switches change nothing."""
        self._watched: list[Path] = []
        self._seen: object = None

    @property
    def base(self) -> str | None:
        """The branch whose folder was last given."""
        return self._found.base if self._found else None

    @property
    def named_base(self) -> str | None:
        return self.base if self._found and self._found.is_named else None

    def folder(self) -> Path:
        """It runs git only if HEAD, the config or the base has changed since the last call."""
        self._watched = self._watched or self._files_to_watch(_Found(None, self._root))
        while self._found is None or stamps(self._watched) != self._seen:
            self._seen = stamps(self._watched)
            self._found = self._find()
            self._watched = self._files_to_watch(self._found)
        return self._found.folder

    @property
    def default_base(self) -> str | None:
        """The base of a new task. For a detached HEAD it is only a guess, which is not enough to merge into."""
        return self.base if self._here or self._home else None

    def file(self, path: str | Path) -> Path:
        """The base's version of a file that its config names."""
        name, repository = posixpath.normpath(path), self._repository
        base = (self._found.lent_by if self._found else None) or self.base
        is_outside = name.startswith(("/", "../")) or name in (".", "..")
        if base is None or base == self._here or is_outside or (tip := self._tip(base)) is None:
            return self._root / path
        if (worktree := repository.checkout_of(base)) and os.path.lexists(worktree / name):
            return worktree / name
        tip = self._commit_in_force(base, tip)
        if name in committed(repository, tip, name):
            return export_program(repository, tip, name, self._exports())
        if repository.git("--literal-pathspecs", "ls-files", "--", name):
            return self._exports() / "not-on-the-base" / name
        return self._root / path

    def wait_for_git(self) -> None:
        """Git writes the files first, under this lock, and moves HEAD last."""
        deadline = clock.real_now() + _LONGEST_SWITCH_SECONDS
        while (self._own_git_dir / "index.lock").exists() and clock.real_now() < deadline:
            time.sleep(0.05)

    @property
    def problem(self) -> str | None:
        """Set if this checkout has a config and the base has none, so that the operator's is not used at all."""
        if self._found and (self._root / FILE_NAME).exists() and not (self._found.folder / FILE_NAME).exists():
            advice = f"Commit it to {self.base}, or set `base` in it."
            return f"{FILE_NAME} is not used, since git tracks it here and the base, {self.base}, has none. {advice}"
        return None

    def check_trusted(self) -> None:
        """If no base can be found, the working copy is used. It must not then be a task's, with a task's config."""
        is_a_guess = self._found and self._found.folder == self._root and not (self.base and self._tip(self.base))
        if is_a_guess and (branch := self._task_branch()):
            others = (f"--exclude={TASK_BRANCHES}*", "--branches", f"--exclude=*/{TASK_BRANCHES}*", "--remotes")
            if self._repository.git("rev-list", "-1", "HEAD", "--not", *others, "--", FILE_NAME, FOLDER):
                problem = f"{branch} is checked out, and changes {FILE_NAME} or {FOLDER}/, which no task may set."
                raise SetupError(UNTRUSTED_CONFIG, f"{problem} Switch back to your own branch.")

    def _find(self) -> _Found:
        here = self._here = self._repository.current_branch()
        if self._branch is None:
            return self._find_usual(here)
        folder = self._folder_of(self._branch, here)
        # A release branch may be older than the config. It must not be without gates and protected paths for that.
        if not (folder / FILE_NAME).exists() and ((usual := self._find_usual(here)).folder / FILE_NAME).exists():
            return _Found(self._branch, usual.folder, lent_by=usual.lent_by or usual.base)
        return _Found(self._branch, folder)

    def _find_usual(self, here: str | None) -> _Found:
        if self._home is None or (self._home != here and self._tip(self._home) is None):
            self._home = here if here and not here.startswith(TASK_BRANCHES) else None
        home = self._home
        found = _Found(None, self._folder_of(home, here) if home else self._root)
        if not ((home or self._task_branch() is None) and self._base_named_in(found.folder)):
            usual = (name for name in USUAL_BASES if self._tip(name))
            base = self._repository.default_branch() or home or next(usual, None)
            self._home = home or (base if here else None)
            found = _Found(base, self._folder_of(base, here) if base else self._root)
        if (named := self._base_named_in(found.folder)) in (None, found.base):
            return found
        # A config may name a base that has no config of its own. Then it is the config for that base.
        folder = self._folder_of(named, here) if named else found.folder
        if (folder / FILE_NAME).exists():
            return _Found(named, folder, is_named=True)
        return _Found(named, found.folder, is_named=True, lent_by=found.base or home)

    def _folder_of(self, branch: str, here: str | None) -> Path:
        if branch == here or (tip := self._tip(branch)) is None:
            return self._root
        if (worktree := self._repository.checkout_of(branch)) and (worktree / FILE_NAME).exists():
            return worktree
        return self._folder_at(self._commit_in_force(branch, tip))

    def _commit_in_force(self, branch: str, tip: str) -> str:
        """With a forge, tasks start from its base, which the local branch may be far behind."""
        theirs = self._repository.resolve(f"refs/remotes/origin/{branch}") or tip
        is_newer = theirs != tip and self._repository.is_ancestor(tip, theirs)
        return theirs if is_newer and _has_forge(self._folder_at(theirs)) else tip

    def _folder_at(self, tip: str) -> Path:
        in_base = {path.partition("/")[0] for path in committed(self._repository, tip, FILE_NAME, FOLDER)}
        head = self._repository.resolve("HEAD")
        in_head = (
            {path.partition("/")[0] for path in committed(self._repository, head, FILE_NAME, FOLDER)} if head else ()
        )
        own = [self._root / name for name in (FILE_NAME, FOLDER) if name not in (*in_base, *in_head)]
        if len(own) == 2 and os.path.lexists(own[0]):
            return self._root
        return export(self._repository, tip, self._exports(), [path for path in own if os.path.lexists(path)])

    def _base_named_in(self, folder: Path) -> str | None:
        with suppress(SetupError):  # Whoever loads the whole config will report it.
            if named := load_config(folder, tables=("base",)).base:
                return self._repository.base_branch(named)
        return None

    def _tip(self, branch: str) -> str | None:
        repository = self._repository
        if branch == self._branch and repository.resolve(f"refs/heads/{branch}") is None:
            # The operator may never have fetched it. We have, from the forge or the fleet's remote.
            query = ("for-each-ref", "--count=1", "--sort=-committerdate", "--format=%(objectname)")
            if fetched := repository.git(*query, f"{_FETCHED}/heads/{branch}", f"refs/remotes/origin/{branch}"):
                return fetched
        with suppress(SetupError):
            return repository.tip(branch)
        return None

    def _task_branch(self) -> str | None:
        """The one that is checked out, or at whose tip a detached HEAD is."""
        query = ("for-each-ref", "--points-at=HEAD", "--format=%(HEAD)%(refname:lstrip=2)", "refs/heads/")
        here = (self._repository.git.maybe(*query) or "").split("\n")
        names = [line[1:] for line in [line for line in here if line.startswith("*")] or here]
        return next((name for name in names if name.startswith(TASK_BRANCHES)), None)

    @cached_property
    def _own_git_dir(self) -> Path:
        """In a linked worktree, that is not the repository's common one."""
        if self._root / ".git" == self._repository.git_dir:
            return self._repository.git_dir
        return Path(self._repository.git("rev-parse", "--absolute-git-dir"))

    def _files_to_watch(self, found: _Found) -> list[Path]:
        common = self._repository.git_dir
        files = [
            self._own_git_dir / "HEAD",
            self._root / FILE_NAME,
            machine_file(),
            *common.glob("reftable/tables.list"),
        ]
        if found.folder != self._root or found.base not in (None, self._here):
            refs = (f"refs/heads/{found.base}", f"refs/remotes/origin/{found.base}", "packed-refs", "HEAD", "worktrees")
            files += [*(common / name for name in refs), *common.glob("worktrees/*/HEAD"), self._root / FOLDER]
            files.append(found.folder / FILE_NAME)
            files += [folder / f"heads/{found.base}" for folder in common.glob(_FETCHED)]
            files += [common / f"refs/heads/{found.lent_by}"] * bool(found.lent_by)
        return files


def _has_forge(folder: Path) -> bool:
    with suppress(SetupError):
        return load_config(folder, tables=("forge",)).forge is not None
    return False
