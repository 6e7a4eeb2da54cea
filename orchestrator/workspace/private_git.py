"""The supervisor's own git directory.

It shares the operator's objects, and copies their ignore rules, attributes and way with line ends. It has no other
setting of theirs or of a checkout's, so it defines no hook, filter or driver, and git has no program to run.
"""

import os
import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from cachetools import LRUCache

from orchestrator.config.gates import BASE_REF, BUILD_FOLDER
from orchestrator.domain.text import decode
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.git import Git, GitError, decode_name
from orchestrator.workspace.partial_clones import fetch_files
from orchestrator.workspace.repository import OUR_IDENTITY, Repository, is_true
from orchestrator.workspace.shared_refs import ref_files

LINK, SUBMODULE = "120000", "160000"
# These are diffed as text even with a NUL byte inside, which would otherwise hide them from review.
_SOURCE_EXTENSIONS = (
    "py pyi js mjs cjs jsx ts tsx vue svelte sh bash zsh rb pl php lua go rs c h cc cpp hpp cs java kt "
    "swift scala sql html css json yml yaml toml mk"
)
_SOURCE_IS_TEXT = "".join(f"*.{extension} diff\n" for extension in _SOURCE_EXTENSIONS.split())
_ALWAYS_IGNORED = (
    "__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".venv/", ".tox/", ".nox/", ".coverage",
    "node_modules/", ".nyc_output/", ".eslintcache", ".DS_Store", f"{BUILD_FOLDER}/",
)  # fmt: skip
_KEPT_VARIABLES = ("PATH", "TZ", "LD_LIBRARY_PATH", "DEVELOPER_DIR")  # By the last, /usr/bin/git finds Apple's git.
_CACHED_BYTES = 256 * 1024
_CACHED_LISTINGS = 12
_CACHED_RESULTS = 6
_T = TypeVar("_T")


class TreeEntry(NamedTuple):
    mode: str
    blob: str


class _Caches:
    """What one repository's git has already told us. cachetools is not thread-safe, so every use holds the lock."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        # The 500 bytes stand for an entry's key and bookkeeping, so that empty outputs count too.
        self.outputs: LRUCache[tuple[str, ...], bytes] = LRUCache(
            _CACHED_BYTES, getsizeof=lambda output: 500 + len(output)
        )
        self.listings: LRUCache[str, dict[str, TreeEntry]] = LRUCache(_CACHED_LISTINGS)
        self.last_listing: tuple[str, dict[str, TreeEntry]] | None = None
        self.complete: LRUCache[str, bool] = LRUCache(_CACHED_LISTINGS)
        self.results: LRUCache[Hashable, object] = LRUCache(_CACHED_RESULTS)

    def save_output(self, args: tuple[str, ...], output: bytes) -> None:
        if len(output) <= _CACHED_BYTES / 2:  # A larger one would evict most of the others.
            with self.lock:
                self.outputs[args] = output

    def save_listing(self, commit: str, entries: dict[str, TreeEntry]) -> None:
        with self.lock:
            self.listings[commit] = entries
            self.last_listing = commit, entries


@dataclass(frozen=True)
class PrivateGit:
    repository: Repository
    folder: Path
    _caches: _Caches = field(default_factory=_Caches, compare=False, repr=False)

    @cached_property
    def git(self) -> Git:
        self.copy_personal_rules()
        # Link to the `shallow` file, because a fetch may change it at any time. If the link dangles, the clone is not
        # shallow.
        link = self.folder / f".new-{os.urandom(8).hex()}"
        link.symlink_to(self.repository.git_dir / "shallow")
        link.replace(self.folder / "shallow")
        (self.folder / "refs").mkdir(exist_ok=True)
        kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        return Git(self.folder, kept).using(
            GIT_DIR=str(self.folder),
            GIT_OBJECT_DIRECTORY=str(self.repository.object_folders[0]),
            GIT_CONFIG_NOSYSTEM="1",
            GIT_ATTR_NOSYSTEM="1",
            XDG_CONFIG_HOME=str(self.folder / "personal"),
        )

    @cached_property
    def ignores_case(self) -> bool:
        """Whether the file system that holds the checkouts does, which need not be the repository's."""
        return (self.git.cwd / "head").exists()

    def working_in(self, files: Path, index: Path) -> Git:
        return Git(files, self.git.using(GIT_WORK_TREE=str(files), GIT_INDEX_FILE=str(index)).env)

    def copy_personal_rules(self) -> None:
        """Copy the operator's ignore rules and attributes, which may have changed since the daemon started."""
        # No attribute may hide a file from review, or make conflict markers that we would not recognise.
        files = self._settings(bare=True, overrides="* !diff !conflict-marker-size")
        files["personal/git/attributes"] = self.repository.personal_attributes()[0]
        for name, content in files.items():
            file = self.folder / name
            if not (file.exists() and file.read_bytes() == content):
                write_atomically(file, content)

    def git_dir_files(self, branch: str, head: str, base_branch: str, base: str) -> dict[str, bytes]:
        """The files of a fresh checkout's git directory, which is on `branch`."""
        shallow = self.repository.git_dir / "shallow"
        return {
            **self._settings(bare=False, overrides="* -filter"),
            **({"shallow": shallow.read_bytes()} if shallow.exists() else {}),
            **ref_files(self.repository, base_branch, base),
            "HEAD": f"ref: refs/heads/{branch}\n".encode(),
            f"refs/heads/{base_branch}": f"{base}\n".encode(),
            f"refs/{BASE_REF}": f"{base}\n".encode(),
            f"refs/heads/{branch}": f"{head}\n".encode(),
            "objects/info/alternates": os.fsencode(self.repository.object_folders[0]) + b"\n",
        }

    def _settings(self, *, bare: bool, overrides: str) -> dict[str, bytes]:
        repository, (name, email) = self.repository, OUR_IDENTITY
        other_hash = repository.object_format != "sha1"
        # `input` commits what `true` does, and does not give a sandbox scripts with CRLF.
        autocrlf = repository.settings.get("core.autocrlf", "")
        # As `git init` sets them on a Mac, but for our own git, which goes by exact names: see spellings.py.
        spelling = "precomposeUnicode = true\n" + "ignoreCase = true\n" * (not bare and self.ignores_case)
        config = (
            f"[core]\nrepositoryformatversion = {int(other_hash)}\nbare = {bare}\nquotePath = false\n{spelling}"
            f"autocrlf = {'input' if autocrlf.lower() == 'input' or is_true(autocrlf) else 'false'}\n"
            f"[user]\nname = {name}\nemail = {email}\n"
            + (f"[extensions]\nobjectFormat = {repository.object_format}\n" if other_hash else "")
        )
        return {
            "HEAD": b"ref: refs/heads/unborn\n",
            "config": config.encode(),
            "info/attributes": repository.personal_attributes()[1] + f"\n{overrides}\n{_SOURCE_IS_TEXT}".encode(),
            "info/exclude": "\n".join((*_ALWAYS_IGNORED, "")).encode() + repository.personal_excludes(),
        }

    def require_files(self, *commits: str) -> None:
        """In a partial clone, fetch whatever is missing of these commits or trees."""
        for commit in commits if self.repository.promisors else ():
            with self._caches.lock:
                is_complete = self._caches.complete.get(commit)
            if not is_complete:
                fetch_files(self.repository, self.git, commit)
                with self._caches.lock:
                    self._caches.complete[commit] = True

    def commit(self, tree: str, parents: Sequence[str], message: str, by: tuple[str, str] | None = None) -> str:
        git = self.git
        if by:
            name, email = by
            git = git.using(
                GIT_AUTHOR_NAME=name,
                GIT_AUTHOR_EMAIL=email,
                GIT_COMMITTER_NAME=name,
                GIT_COMMITTER_EMAIL=email,
            )
        commit = git("commit-tree", tree, *(word for p in parents for word in ("-p", p)), stdin=message.encode())
        self._caches.save_output(_tree_args(commit), tree.encode())
        return commit

    def cached_output(self, *args: str, limit: int | None = None) -> bytes:
        """Run a command that reads only objects, and cache its output. With no refs here, the output cannot change.

        An output that passes `limit` is cut one byte after it, and is not cached.
        """
        with self._caches.lock:
            output = self._caches.outputs.get(args)
        if output is None:
            output = self.git.output(*args) if limit is None else self.git.first_bytes(limit + 1, *args)
            if limit is None or len(output) <= limit:
                self._caches.save_output(args, output)
        return output

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Cache something large that is derived from commits alone, such as a parsed diff. Only a few are kept."""
        with self._caches.lock:
            result = self._caches.results.get(key)
        if result is None:
            result = compute()
            with self._caches.lock:
                self._caches.results[key] = result
        return cast(_T, result)

    def tree_of(self, commit: str) -> str:
        self.require_files(commit)
        return self.cached_output(*_tree_args(commit)).decode().strip()

    def entries(self, commit: str) -> Mapping[str, TreeEntry]:
        """Every file of a commit, sorted by path."""
        with self._caches.lock:
            entries = self._caches.listings.get(commit)
        if entries is None:
            self.require_files(commit)
            entries = self._list(commit)
        self._caches.save_listing(commit, entries)
        return entries

    def learn_entries(self, commit: str, base: str, changes: Mapping[bytes, TreeEntry | None]) -> None:
        """For a caller that has compared the two, so that git need not. None stands for a file that is gone."""
        if entries := _changed(self.entries(base), changes):
            self._caches.save_listing(commit, entries)

    def _list(self, commit: str) -> dict[str, TreeEntry]:
        """List a commit by diffing it against the last one listed, if any. That is cheaper in a large repository."""
        if latest := self._caches.last_listing:
            with suppress(GitError):  # Its commit may have been pruned since.
                if entries := self._listing_from_diff(*latest, commit):
                    return entries
        records = (record.partition(b"\t") for record in self.git.records("ls-tree", "-r", "-z", commit))
        return {decode_name(path): TreeEntry(*header.decode().split()[::2]) for header, _, path in records}

    def _listing_from_diff(
        self, known: str, listing: Mapping[str, TreeEntry], commit: str
    ) -> dict[str, TreeEntry] | None:
        trees = (f"{known}^{{tree}}", f"{commit}^{{tree}}")
        fields = self.git.records("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", *trees)
        changes: dict[bytes, TreeEntry | None] = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, blob, status = header.decode().split()
            changes[path] = None if status == "D" else TreeEntry(mode, blob)
        return _changed(listing, changes)

    def blob(self, blob: str) -> bytes:
        return self.cached_output("cat-file", "blob", blob)

    def text(self, commit: str, path: str) -> str | None:
        entry = self.entries(commit).get(path)
        if entry is None:
            return None
        data = b"" if entry.mode == SUBMODULE else self.blob(entry.blob)
        try:
            return decode(data)
        except ValueError:
            return data.decode(errors="replace")

    def lines_with(self, commit: str, words: Collection[str]) -> list[tuple[str, str]]:
        """Each line of a text file that has one of these words, after its file's path."""
        patterns = "\n".join(words).encode(errors="surrogateescape")
        found = self.git.attempt("grep", "-zIFw", "-f-", commit, "--", stdin=patterns)
        if found.returncode > 1:
            raise GitError("grep", found.stderr.decode(errors="replace"))
        lines = (line.partition(b"\0") for line in found.stdout.split(b"\n") if b"\0" in line)
        return [
            (decode_name(name).removeprefix(f"{commit}:"), text.decode(errors="replace")) for name, _, text in lines
        ]

    def links(self, commit: str) -> dict[str, str]:
        """Each symlink's target."""
        links = {path: entry.blob for path, entry in self.entries(commit).items() if entry.mode == LINK}
        return dict(zip(links, map(decode_name, self.blobs(list(links.values()))), strict=True))

    def blobs(self, blobs: Sequence[str]) -> list[bytes]:
        """Read many small blobs with one git process."""
        if not blobs:
            return []
        stream = self.git.output("cat-file", "--batch", stdin="\n".join(blobs).encode() + b"\n")
        found, position = [], 0
        for _ in blobs:
            start = stream.index(b"\n", position) + 1
            position = start + int(stream[position:start].split()[2]) + 1
            found.append(stream[start : position - 1])
        return found

    def attribute_files(self, commit: str) -> dict[str, str]:
        """The blob of each of its .gitattributes files."""
        entries = self.entries(commit)
        likely = (path for path in entries if path.endswith(".gitattributes"))
        return {path: entries[path].blob for path in likely if path.rpartition("/")[2] == ".gitattributes"}


def _changed(
    listing: Mapping[str, TreeEntry], changes: Mapping[bytes, TreeEntry | None]
) -> dict[str, TreeEntry] | None:
    named = {decode_name(path): entry for path, entry in changes.items()}
    if any("\\" in path for path in named):
        return None  # `decode_name` may give two different paths this same name.
    entries = {**listing, **named}
    return {path: entry for path in sorted(entries) if (entry := entries[path])}


def _tree_args(commit: str) -> tuple[str, ...]:
    return "rev-parse", f"{commit}^{{tree}}"
