"""The operator's repository: its identity, its branches and our refs in it."""

import os
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cachetools.func import ttl_cache

from orchestrator.config.files import stamps
from orchestrator.domain.errors import SetupError
from orchestrator.workspace import loose_refs
from orchestrator.workspace.files import locked, write_atomically
from orchestrator.workspace.git import Git, GitError

OLDEST_GIT = (2, 38)
"""The first version with `merge-tree --write-tree`, which merges without touching any checkout."""
Identity = tuple[str, str]
"""A name and an email address."""
OUR_IDENTITY: Identity = ("agent-flow", "agent-flow@localhost")
SOURCE_REPOSITORY_FILE = "agent-flow/taken-from"
"""A file in the git directory of a checkout made by `take`. It names the repository that commands there act on."""
TASK_BRANCHES = "agent/task-"
USUAL_BASES = ("main", "master", "trunk")


@dataclass(frozen=True)
class Repository:
    root: Path
    git_dir: Path
    object_format: str

    @classmethod
    def discover(cls, folder: Path) -> "Repository":
        """Find the repository that contains this folder."""
        query = ("--show-toplevel", "--path-format=absolute", "--git-common-dir", "--show-object-format")
        try:
            answer = Git(folder)("rev-parse", *query).split("\n")
        except GitError as error:
            advice = f"agent-flow works inside a git repository, and git says: {error.reason}"
            raise SetupError("not_a_repo", advice) from None
        if query[1] in answer:  # A git before 2.31 repeats the option that it does not know.
            _require_recent(_git_version(Git(folder)))
        root, git_dir, object_format = answer
        if (pointer := Path(git_dir, SOURCE_REPOSITORY_FILE)).is_file():
            repository = Path(os.fsdecode(pointer.read_bytes()))
            if not repository.is_dir():
                raise SetupError("not_a_repo", f"This checkout's repository has left {repository}. Run this in it.")
            return cls.discover(repository)
        return cls(Path(root), Path(git_dir), object_format)

    @property
    def git(self) -> Git:
        return Git(self.root)

    @property
    def id_file(self) -> Path:
        return self.git_dir / "agent-flow" / "id"

    @cached_property
    def id(self) -> str:
        """The name of this repository's state folder. It is kept in the git directory, so it survives a move."""
        file = self.id_file
        if not file.exists():
            with locked(file.with_name("lock")):
                if not file.exists():
                    write_atomically(file, uuid.uuid4().hex[:16] + "\n")
        name = file.read_text(errors="replace").strip()
        if not re.fullmatch(r"[\w-]+", name):
            raise SetupError("bad_state", f"{file} is damaged. It should hold the name of the state folder.")
        return name

    @property
    def has_left(self) -> bool:
        """Whether it has been moved, deleted or made unreadable since it was found. Another may be in its place."""
        try:
            return not (self.root.is_dir() and self.git_dir.is_dir() and self.id == self.id_file.read_text().strip())
        except (OSError, ValueError, SetupError):
            return True

    def require_in_place(self) -> None:
        if self.has_left:
            advice = "Its tasks are kept. In its new place, start agent-flow again, or run `agent-flow repos add`."
            raise SetupError("repository_moved", f"The repository is no longer at {self.root}. {advice}")

    @cached_property
    def object_folders(self) -> list[Path]:
        """The repository's own object folder, followed by its alternates."""
        own = self.git_dir / "objects"
        if not (own / "info" / "alternates").exists():
            return [own]
        report = self.git("-c", "core.quotePath=false", "count-objects", "-v")
        return [own, *map(Path, re.findall(r"^alternate: (.*)$", report, re.MULTILINE))]

    @cached_property
    def git_version(self) -> tuple[int, ...]:
        return _git_version(self.git)

    def require_recent_git(self) -> None:
        _require_recent(self.git_version)

    def resolve(self, ref: str) -> str | None:
        with suppress(loose_refs.AskGit):
            return loose_refs.commit_of(self.git_dir, ref)
        return self.git.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def set_ref(self, ref: str, commit: str, *, expected: str | None = None) -> None:
        """Point a ref at a commit. With `expected`, fail unless the ref has that value now (empty: does not exist)."""
        self.git(
            "update-ref",
            "--create-reflog",
            "-m",
            "agent-flow",
            ref,
            commit,
            *([] if expected is None else [expected]),
        )

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.git.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def tip(self, branch: str) -> str:
        """The commit of a base branch. If the branch exists only on origin, the first merge creates it locally."""
        commit = self.resolve(f"refs/heads/{branch}") or self.resolve(f"refs/remotes/origin/{branch}")
        if commit:
            return commit
        if self.resolve("HEAD") is None:
            raise SetupError("no_commits", "This repository has no commits. Make one, so there is a base.")
        raise SetupError("no_base", f'There is no branch "{branch}". Set `base` in agent-flow.toml to one that exists.')

    def base_branch(self, configured: str | None) -> str:
        if configured:
            local = self.resolve(f"refs/heads/{configured}")
            return configured if local else configured.removeprefix("origin/")
        branch = self.default_branch() or self.current_branch()
        if branch and not branch.startswith(TASK_BRANCHES):
            return branch
        problem = f"{branch} is a task's branch" if branch else "HEAD is detached"
        advice = f"Check out {'your own' if branch else 'a'} branch, or set `base` in agent-flow.toml."
        raise SetupError("no_base", f"{problem}. {advice}")

    def default_branch(self) -> str | None:
        """The one that origin/HEAD names."""
        target = self.git.maybe("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
        return target.removeprefix("refs/remotes/origin/") if target and self.resolve(target) else None

    def current_branch(self) -> str | None:
        ref = self.git.maybe("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def checkout_of(self, branch: str) -> Path | None:
        """The worktree that has this branch checked out."""
        try:
            listed = self.git("worktree", "list", "--porcelain", "-z")
        except GitError:
            self.require_recent_git()
            raise
        folder = None
        for record in listed.split("\0"):
            if record.startswith("worktree "):
                folder = Path(record.removeprefix("worktree "))
            elif record == f"branch refs/heads/{branch}" and folder and folder.is_dir():
                return folder
        return None

    def is_rebasing(self, branch: str) -> bool:
        """A branch that is being rebased is checked out nowhere, and moving it would break the rebase."""
        patterns = ("rebase-*/head-name", "worktrees/*/rebase-*/head-name")
        return any(f.read_text().strip() == f"refs/heads/{branch}" for p in patterns for f in self.git_dir.glob(p))

    def was_renamed(self, old: str, new: str) -> bool:
        """Whether the reflog of the branch `new` says that it was once called `old`."""
        query = ("-1", "--walk-reflogs", "--fixed-strings", f"--grep-reflog=Branch: renamed refs/heads/{old} to ")
        return bool(self.git.maybe("rev-list", *query, f"refs/heads/{new}", "--"))

    def highest_task_branch(self) -> int:
        names = self.git("for-each-ref", "--format=%(refname)", "refs/heads/agent/", "refs/agent-flow/")
        return max(map(int, re.findall(r"/task-(\d{1,9})(?:/|$)", names, re.MULTILINE)), default=0)

    @property
    def identity(self) -> Identity | None:
        """The operator's name and address, if git has been told them."""
        ident = self.git.maybe("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        match = re.match(r"(.+) <(.*)> \d", ident or "")
        return (match[1], match[2]) if match else None

    @property
    def settings(self) -> Mapping[str, str]:
        """The operator's git config. A key's section and name are in lower case."""
        return _settings(self, tuple(stamps(self._config_files).items()))

    @cached_property
    def _config_files(self) -> tuple[Path, ...]:
        return self.git_dir / "config", Path.home() / ".gitconfig", self._personal_folder / "config"

    @cached_property
    def _personal_folder(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")

    @property
    def promisors(self) -> list[str]:
        """The remotes from which a partial clone fetches what it lacks. Other clones have none."""
        settings = self.settings
        keys = (re.fullmatch(r"remote\.(.+)\.promisor", key) for key, value in settings.items() if is_true(value))
        names = (settings.get("extensions.partialclone"), *(key[1] for key in keys if key))
        return list(dict.fromkeys(filter(None, names)))

    def personal_excludes(self) -> bytes:
        """What the operator ignores beyond the tracked .gitignore files."""
        return b"\n".join(self._personal_files("core.excludesfile", "ignore", "exclude"))

    def personal_attributes(self) -> tuple[bytes, bytes]:
        """The operator's attributes for all repositories, which tracked files override, and for this one, which win."""
        return self._personal_files("core.attributesfile", "attributes", "attributes")

    def _personal_files(self, key: str, default: str, in_info: str) -> tuple[bytes, bytes]:
        named = os.path.expanduser(self.settings.get(key) or self._personal_folder / default)  # noqa: PTH111
        everywhere, here = self.root / named, self.git_dir / "info" / in_info
        return everywhere.read_bytes() if everywhere.is_file() else b"", here.read_bytes() if here.is_file() else b""


def is_true(setting: str) -> bool:
    return setting.lower() in ("true", "yes", "on", "1")


@ttl_cache(maxsize=32, ttl=60)
def _settings(repository: Repository, config_stamps: object) -> dict[str, str]:
    """Git is asked again when one of its usual config files changes, and after a minute for those that they include."""
    records = repository.git.records("config", "--list", "-z")
    records.remove(b"core.hookspath\n/dev/null")  # Every call of ours sets that, and it would hide the operator's.
    entries = (os.fsdecode(record).partition("\n") for record in records)
    return {key: value if has_value else "true" for key, has_value, value in entries}


def _git_version(git: Git) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", git("version"))[:2])


def _require_recent(version: tuple[int, ...]) -> None:
    if version < OLDEST_GIT:
        found, needed = (".".join(map(str, parts)) for parts in (version, OLDEST_GIT))
        raise SetupError("old_git", f"git {found} is too old. Put git {needed} or later first on PATH.")
