"""A folder of files for a step to work in, and the snapshot of what is in it."""

import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.domain.text import fold_name
from orchestrator.system import uses_linux
from orchestrator.workspace import conversions, tool_folders
from orchestrator.workspace.files import create, remove, write_atomically
from orchestrator.workspace.filtered_files import FilteredFiles
from orchestrator.workspace.git import Git, decode_name
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.spellings import SHARES_A_FILE, Spellings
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
        return self.private_git.working_in(self.path, self.folder / "index")

    def reset(self, treeish: str) -> None:
        """Make the tracked files match this commit or tree. Untracked files are left alone."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.private_git.require_files(treeish)
        self._git("read-tree", "--reset", "-u", treeish)

    def reset_index(self, treeish: str) -> None:
        """Forget what earlier snapshots staged. The files stay as they are."""
        self._git("read-tree", treeish)

    def create_git_dir(self, branch: str, head: str, base_branch: str, base: str) -> None:
        """Give the checkout a `.git`, so that agents and gates can run git. The supervisor runs none in it.

        From now on, snapshots follow the filter patterns of `base`.
        """
        git_dir = self.path / ".git"
        remove(git_dir)
        write_atomically(self.folder / "base", base)
        self.private_git.require_files(base)
        files = self.private_git.git_dir_files(branch, head, base_branch, base)
        for name, content in (files | {"index": (self.folder / "index").read_bytes()}).items():
            create(f"{git_dir}/{name}", content)

    @property
    def submodules(self) -> Submodules:
        return Submodules(self.private_git, self.path, self.folder / "submodules")

    def exclude(self, paths: Iterable[str], reason: str) -> None:
        """Keep these files out of every snapshot. If one is edited later, the snapshot reports it with this reason."""
        if stamps := {path: (self._stat(os.fsencode(path)).st_mtime_ns, reason) for path in paths}:
            known = {os.fsdecode(path): stamp for path, stamp in self._exclusions().items()}
            write_atomically(self.folder / "overlooked", json.dumps(known | stamps))

    @property
    def excluded(self) -> set[bytes]:
        return set(self._exclusions())

    def exclude_untracked(self, reason: str) -> None:
        self.exclude(self.untracked(), reason)

    def untracked(self) -> list[str]:
        """The files that git neither tracks nor ignores."""
        return list(map(os.fsdecode, self._untracked()))

    def touched(self) -> list[str]:
        """The files that are new or may have been edited. Unlike a snapshot, this writes no object."""
        paths = (*self._differences()[1], *self._untracked())
        return [os.fsdecode(path) for path in paths if not is_agent_flow_path(path)]

    def unnest_repositories(self) -> list[str]:
        """Turn the small nested repositories into ordinary folders, by deleting their `.git`. Returns their names."""
        nested = (path for path in self._untracked() if path.endswith(b"/") and path not in self.excluded)
        small = [path for path in nested if _size_of_files(self._file(path)) <= MAX_FILE_BYTES]
        for path in small:
            remove(self._file(path) / ".git")
        return list(map(decode_name, small))

    def tracked_tree(self) -> str:
        """Write a git tree of the tracked files as they are now, and return its id."""
        deleted, modified = self._differences()
        excluded = self._exclusions()
        written = [path for path in modified if path not in excluded and not _unstorable_reason(self._file(path))]
        return self._write_tree(deleted, written, modified)[0]

    def snapshot(self, secrets: Sequence[str] = (), *, with_ignored: bool = False) -> Snapshot:
        """Write a git tree of all files here, except those that git ignores and those that must never be committed."""
        excluded = self._exclusions()

        def is_work(path: bytes) -> bool:
            return path not in excluded or excluded[path][0] != self._stat(path).st_mtime_ns

        deleted, modified = self._differences()
        new = [path for path in self._untracked(with_ignored) if not is_agent_flow_path(path) and is_work(path)]
        of_tools = tool_folders.find(self._git, new)
        reasons = {path: _unstorable_reason(self._file(path)) for path in filter(is_work, modified)}
        reasons |= {path: exclusion_reason(self._file(path)) for path in new if path not in of_tools}
        for path, reason in reasons.items():
            reasons[path] = excluded[path][1] if path in excluded else reason or self._secret_reason(path, secrets)
        tree, refused = self._write_tree(deleted, [path for path, reason in reasons.items() if not reason], modified)
        reasons |= refused | dict(of_tools.values())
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

    def _spellings(self) -> Spellings | None:
        """Even a Mac's case-sensitive volume ignores the Unicode form."""
        return Spellings(self._git) if self.private_git.ignores_case or not uses_linux() else None

    def _untracked(self, with_ignored: bool = False) -> list[bytes]:
        listed, spellings = self._listed_as_untracked(with_ignored), self._spellings()
        return spellings.really_new(listed) if spellings else listed

    def _listed_as_untracked(self, with_ignored: bool = False) -> list[bytes]:
        self.private_git.copy_personal_rules()
        return self._git.records("ls-files", "-z", "--others", *["--exclude-standard"] * (not with_ignored))

    def _differences(self) -> tuple[list[bytes], list[bytes]]:
        # `git add` would be simpler, but it runs git inside any nested repository, with that repository's config.
        fields = self._git.records("diff-files", "-z", "--name-status", "--no-renames", "--ignore-submodules=dirty")
        statuses = dict(zip(fields[1::2], fields[::2], strict=True))
        if spellings := self._spellings():
            for path in spellings.only_overwritten():
                statuses.pop(path, None)
            statuses |= dict.fromkeys(spellings.renamed(self._listed_as_untracked()), b"D")
        changes = [(status, path) for path, status in statuses.items() if not is_agent_flow_path(path)]
        return [path for s, path in changes if s == b"D"], [path for s, path in changes if s != b"D"]

    def _write_tree(
        self, deleted: list[bytes], written: list[bytes], tracked: list[bytes]
    ) -> tuple[str, dict[bytes, str]]:
        """The tree, and the reason for each change that git's attributes or the file system keep out of it."""
        record = self.folder / "base"
        base = record.read_text() if record.exists() else None
        refused: dict[bytes, str] = {}
        if (deleted or written) and self._has_attributes(base, [*deleted, *written]):
            same = conversions.only_touched(self._git, set(written).intersection(tracked), self.folder)
            written = [path for path in written if path not in same]
            refused = conversions.wrongly_encoded(self._git, written)
            filtered = FilteredFiles(self.private_git, self._git, base, self.folder / "filtered")
            refused |= filtered.reasons(written, deleted)
        if written and (spellings := self._spellings()):
            refused |= {path: SHARES_A_FILE for path in written if path in spellings.sharing}
        for flags, paths in ((("--force-remove",), deleted), (("--add", "--replace"), written)):
            if listing := b"".join(path + b"\0" for path in paths if path not in refused):
                self._git("update-index", *flags, "-z", "--stdin", stdin=listing)
        return self._git("write-tree"), refused

    def _has_attributes(self, base: str | None, paths: Iterable[bytes]) -> bool:
        folders = {os.fsdecode(folder) for path in paths for folder in tool_folders.folders_above(path)}
        return (
            any(self.private_git.repository.personal_attributes())
            or any(os.path.lexists(f"{self.path}/{folder}.gitattributes") for folder in folders)
            or bool(base and self.private_git.attribute_files(base))
        )

    def _stat(self, path: bytes) -> os.stat_result:
        return self._file(path).lstat()

    def _file(self, path: bytes) -> Path:
        return self.path / os.fsdecode(path)

    def find(self, names: Iterable[str]) -> Iterator[Path]:
        """Everything here with one of these names, at any depth. They match as the file system would match them."""
        spell = fold_name if self.private_git.ignores_case else str
        wanted = set(map(spell, names))
        for parent, folders, files in os.walk(self.path):
            yield from (Path(parent, name) for name in (*folders, *files) if spell(name) in wanted)


def is_agent_flow_path(path: bytes) -> bool:
    return path.partition(b"/")[0].lower() == b".agent-flow"


def _size_of_files(repository: Path) -> int:
    size = 0
    for parent, folders, files in os.walk(repository):
        folders[:] = (name for name in folders if name not in (".git", "node_modules", ".venv"))
        size += sum(Path(parent, name).lstat().st_size for name in files)
    return size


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
    if _ENV_FILE.fullmatch(file.name.lower()):
        return "an environment file"
    if (reason := _unstorable_reason(file)) or not stat.S_ISREG(mode):
        return reason
    with file.open("rb") as opened:
        return "a private key" if _PRIVATE_KEY.match(opened.read(200).lstrip()) else None
