"""A folder of files for a step to work in, and the snapshot of what is in it."""

import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.workspace.files import create, remove, write_atomically
from orchestrator.workspace.git import Git, decode_name
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.submodules import Submodules, links

MAX_FILE_BYTES = 50 * 1024 * 1024
_ENV_FILE = re.compile(r"\.env(\.(?!.*(example|sample|template|dist|defaults)$).+)?")
_PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----")


@dataclass(frozen=True)
class Snapshot:
    """A git tree of a folder's files, and the files that were left out of it, each with the reason."""

    tree: str
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class Checkout:
    """The files are in `path`. The supervisor's index is kept next to that folder, outside every sandbox."""

    private_git: PrivateGit
    folder: Path

    @cached_property
    def path(self) -> Path:
        return self.folder / "files"

    @property
    def exists(self) -> bool:
        return (self.folder / "index").exists()

    @cached_property
    def _git(self) -> Git:
        git = self.private_git.git.using(GIT_WORK_TREE=str(self.path), GIT_INDEX_FILE=str(self.folder / "index"))
        return Git(self.path, git.env)

    def reset(self, treeish: str) -> None:
        """Make the tracked files match this commit or tree. Untracked files are left alone."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._git("read-tree", "--reset", "-u", treeish)

    def create_git_dir(self, branch: str, head: str, others: Mapping[str, str]) -> None:
        """Give the checkout a `.git`, so that agents and gates can run git. The supervisor never reads it."""
        git_dir = self.path / ".git"
        remove(git_dir)
        shared_objects = os.fsencode(self.private_git.repository.object_folders[0])
        files = self.private_git.git_dir_files() | {
            "HEAD": f"ref: refs/heads/{branch}\n".encode(),
            "index": (self.folder / "index").read_bytes(),
            "objects/info/alternates": shared_objects + b"\n",
            **{f"refs/heads/{name}": f"{commit}\n".encode() for name, commit in {**others, branch: head}.items()},
        }
        for name, content in files.items():
            create(f"{git_dir}/{name}", content)

    @property
    def submodules(self) -> Submodules:
        return Submodules(self.private_git, self.path, self.folder / "submodules")

    def exclude(self, paths: Iterable[str], reason: str) -> None:
        """Keep these files out of every snapshot. If one is edited later, the snapshot reports it with this reason."""
        if stamps := {path: (self._stat(os.fsencode(path)).st_mtime_ns, reason) for path in paths}:
            known = {os.fsdecode(path): stamp for path, stamp in self._exclusions().items()}
            write_atomically(self.folder / "overlooked", json.dumps(known | stamps))

    def exclude_untracked(self, reason: str) -> None:
        self.exclude(map(os.fsdecode, self._untracked()), reason)

    def tracked_tree(self) -> str:
        """Write a git tree of the tracked files as they are now, and return its id."""
        deleted, modified = self._differences()
        excluded = self._exclusions()
        return self._write_tree(
            deleted, (path for path in modified if path not in excluded and not _unstorable_reason(self._file(path)))
        )

    def snapshot(self, secrets: Sequence[str] = ()) -> Snapshot:
        """Write a git tree of all files here, except those that git ignores and those that must never be committed."""
        excluded = self._exclusions()
        deleted, modified = self._differences()
        reasons = {path: _unstorable_reason(self._file(path)) for path in modified}
        reasons |= {
            path: exclusion_reason(self._file(path)) for path in self._untracked() if not is_agent_flow_path(path)
        }
        for path in list(reasons):
            if path not in excluded:
                reasons[path] = reasons[path] or self._secret_reason(path, secrets)
            elif excluded[path][0] == self._stat(path).st_mtime_ns:
                del reasons[path]
            else:
                reasons[path] = excluded[path][1]
        tree = self._write_tree(deleted, (path for path, reason in reasons.items() if reason is None))
        if (self.path / ".gitmodules").exists():
            edited = self.submodules.edited(list(links(self._git)))
            reasons |= dict.fromkeys(map(os.fsencode, edited), "inside a submodule")
        return Snapshot(tree, tuple(f"{decode_name(path)} ({reason})" for path, reason in reasons.items() if reason))

    def _exclusions(self) -> dict[bytes, tuple[int, str]]:
        record = self.folder / "overlooked"
        stamps = json.loads(record.read_bytes()) if record.exists() else {}
        return {os.fsencode(path): (time, reason) for path, (time, reason) in stamps.items()}

    def _secret_reason(self, path: bytes, secrets: Sequence[str]) -> str | None:
        if not secrets or not stat.S_ISREG(self._stat(path).st_mode):
            return None
        content = self._file(path).read_bytes()
        held = [secret for secret in map(os.fsencode, secrets) if secret in content]
        before = self._git.attempt("cat-file", "blob", f":0:{os.fsdecode(path)}").stdout if held else b""
        return "it holds a secret" if any(secret not in before for secret in held) else None

    def _untracked(self) -> list[bytes]:
        self.private_git.update_excludes()
        return self._git.records("ls-files", "-z", "--others", "--exclude-standard")

    def _differences(self) -> tuple[list[bytes], list[bytes]]:
        # `git add` would be simpler, but it runs git inside any nested repository, with that repository's config.
        fields = self._git.records("diff-files", "-z", "--name-status", "--no-renames", "--ignore-submodules=dirty")
        changes = [(s, path) for s, path in zip(fields[::2], fields[1::2], strict=True) if not is_agent_flow_path(path)]
        return [path for s, path in changes if s == b"D"], [path for s, path in changes if s != b"D"]

    def _write_tree(self, deleted: Iterable[bytes], present: Iterable[bytes]) -> str:
        for flags, paths in ((("--force-remove",), deleted), (("--add", "--replace"), present)):
            if listing := b"".join(path + b"\0" for path in paths):
                self._git("update-index", *flags, "-z", "--stdin", stdin=listing)
        return self._git("write-tree")

    def _stat(self, path: bytes) -> os.stat_result:
        return self._file(path).lstat()

    def _file(self, path: bytes) -> Path:
        return self.path / os.fsdecode(path)

    def find(self, names: Iterable[str]) -> Iterator[Path]:
        """Everything here with one of these names, at any depth."""
        wanted = set(names)
        for parent, folders, files in os.walk(self.path):
            yield from (Path(parent, name) for name in (*folders, *files) if name in wanted)


def is_agent_flow_path(path: bytes) -> bool:
    return path.partition(b"/")[0].lower() == b".agent-flow"


def _unstorable_reason(file: Path) -> str | None:
    status = file.lstat()
    if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
        return None
    if not stat.S_ISREG(status.st_mode) or not os.access(file, os.R_OK):
        return "not a readable file"
    return "over 50 MiB" if status.st_size > MAX_FILE_BYTES else None


def exclusion_reason(file: Path) -> str | None:
    """Why an untracked file must not be committed, or None if it may be."""
    mode = file.lstat().st_mode
    if stat.S_ISDIR(mode):
        return "a nested git repository"
    if _ENV_FILE.fullmatch(file.name):
        return "an environment file"
    if (reason := _unstorable_reason(file)) or not stat.S_ISREG(mode):
        return reason
    with file.open("rb") as opened:
        return "a private key" if _PRIVATE_KEY.match(opened.read(200).lstrip()) else None
