"""Files that git would pass through a filter, such as git-crypt or Git LFS, on their way into a commit.

We run no filter, since it may be a script that an agent wrote. Committed as they are, these files would be plain text
or raw blobs, so they are left out.
"""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.text import one_line
from orchestrator.workspace.attributes import Attributes, attribute_values
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.git import Git, decode_name
from orchestrator.workspace.private_git import PrivateGit

LFS_POINTER = re.compile(rb"version https://\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n")
_WELL_KNOWN = re.compile(r"lfs|.*crypt.*")
"""These count even where this clone has not set them up."""
_MOVED = "moved or copied from a path that has a git filter"


def filter_reason(name: str) -> str:
    return "kept in Git LFS" if name == "lfs" else f"it needs the git filter {one_line(name, 40)}, which we do not run"


def filtered_in_commits(private_git: PrivateGit, git: Git, base: str, *revisions: str) -> dict[bytes, str]:
    """The filter of each such file that these commits add or edit. `git` is one that can read the commits."""
    attributes = Attributes(private_git, base)
    if not attributes.mention("filter"):
        return {}
    flags = ("-z", "--format=", "--name-only", "--no-renames", "--diff-filter=d", "--root", "-c")
    return attributes.values("filter", set(filter(None, git.records("log", *flags, *revisions, "--"))))


def without_newly_filtered(now: Attributes, tree: str, onto: str, before: Iterable[str]) -> tuple[str, list[bytes]]:
    """Undo a merged tree's edits to files that the base has since put under a filter. Returns it, and those paths."""
    private_git = now.private_git
    if not now.mention("filter"):
        return tree, []
    edited = private_git.git.records("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", onto, tree)
    paths = set(now.values("filter", edited))
    for commit in before:
        present = [path for path in paths if decode_name(path) in private_git.entries(commit)]
        paths -= Attributes(private_git, commit).values("filter", present).keys()
    if not paths:
        return tree, []
    stored, absent = private_git.entries(onto), ("0", "0" * len(tree))
    listing = (b"%s\t%s\0" % (" ".join(stored.get(decode_name(path), absent)).encode(), path) for path in paths)
    with tempfile.TemporaryDirectory(dir=private_git.folder) as scratch:
        git = private_git.git.using(GIT_INDEX_FILE=f"{scratch}/index")
        git("read-tree", tree)
        git("update-index", "-z", "--index-info", stdin=b"".join(listing))
        return git("write-tree"), sorted(paths)


@dataclass(frozen=True)
class FilteredFiles:
    private_git: PrivateGit
    git: Git
    """Its work tree is the checkout."""
    base: str | None
    record: Path
    """Holds a digest of all that has been left out here, to know it again under another name."""

    def reasons(self, written: Collection[bytes], deleted: Collection[bytes]) -> dict[bytes, str]:
        """Why each of these changes must be left out, if it must. A move is left out at both ends."""
        files = [path for path in written if stat.S_ISREG(self._file(path).lstat().st_mode)]  # Git filters no link.
        filters = self._filters([*files, *deleted])
        known = set(self.record.read_text().split()) if self.record.exists() else set()
        if not (filters or known):
            return {}
        digests = {path: self._digest(path) for path in files}
        reasons = {path: filter_reason(filters[path]) for path in files if path in filters}
        gone = self._marks_of_stored([path for path in deleted if path in filters])
        known |= {digests[path] for path in reasons if self._file(path).stat().st_size}
        write_atomically(self.record, "\n".join(known))
        known = known.union(*gone.values())
        marks = {path: {digests[path], _name(path)} for path in files}
        reasons = {path: _MOVED for path in files if marks[path] & known} | reasons
        arrived = set[str]().union(*(marks[path] for path in reasons))
        return reasons | {path: "its move was left out, so it stays" for path in gone if gone[path] & arrived}

    def _filters(self, paths: Collection[bytes]) -> Mapping[bytes, str]:
        """A change can add a pattern, but cannot take one of the base's away."""
        settings = self.private_git.repository.settings
        own = {
            path: name
            for path, name in attribute_values(self.git, "filter", paths).items()
            if _WELL_KNOWN.fullmatch(name) or settings.keys() & {f"filter.{name}.clean", f"filter.{name}.process"}
        }
        return own | (Attributes(self.private_git, self.base).values("filter", paths) if self.base else {})

    def _marks_of_stored(self, paths: Collection[bytes]) -> dict[bytes, set[str]]:
        """What each deleted file can be recognised by: its name, and the digest of what the checkout had in it."""
        marks = {}
        for path in paths:
            content = self.git.attempt("cat-file", "blob", f":0:{os.fsdecode(path)}").stdout
            marks[path] = {_name(path), hashlib.sha256(content).hexdigest()} if content else {_name(path)}
            if pointer := LFS_POINTER.fullmatch(content):
                marks[path].add(pointer[1].decode())
        return marks

    def _digest(self, path: bytes) -> str:
        with self._file(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _file(self, path: bytes) -> Path:
        return self.git.cwd / os.fsdecode(path)


def _name(path: bytes) -> str:
    return "/" + os.fsdecode(path.rpartition(b"/")[2])
