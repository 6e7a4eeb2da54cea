"""The supervisor's own git directory.

It shares the operator's objects and nothing else, so no setting, hook, filter or diff driver of
theirs or of a checkout can change what is committed, shown to a reviewer or merged.
"""

import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from orchestrator.domain.text import decode
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.git import Git, name_of
from orchestrator.workspace.repository import OUR_IDENTITY, Repository

LINK, SUBMODULE = "120000", "160000"
# These are diffed as text even with a NUL byte inside, which would otherwise hide them from review.
_SOURCE = (
    "py pyi js mjs cjs jsx ts tsx vue svelte sh bash zsh rb pl php lua go rs c h cc cpp hpp cs java kt "
    "swift scala sql html css json yml yaml toml mk"
)
_ATTRIBUTES = "* -filter -ident -working-tree-encoding\n" + "".join(f"*.{e} diff\n" for e in _SOURCE.split())
_NEVER_SOURCE = b"__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\nnode_modules/\n"


@dataclass(frozen=True)
class Entry:
    mode: str
    blob: str


@dataclass(frozen=True)
class Vault:
    repository: Repository
    folder: Path

    @cached_property
    def git(self) -> Git:
        for name, content in self.skeleton(bare=True).items():
            write_atomically(self.folder / name, content)
        if not (self.repository.git_dir / "shallow").exists():
            (self.folder / "shallow").unlink(missing_ok=True)
        (self.folder / "refs").mkdir(exist_ok=True)
        kept = {name: os.environ[name] for name in ("PATH", "TZ", "LD_LIBRARY_PATH") if name in os.environ}
        return Git(self.folder, kept).using(
            GIT_DIR=str(self.folder),
            GIT_OBJECT_DIRECTORY=str(self.repository.object_folders[0]),
            GIT_CONFIG_NOSYSTEM="1",
            GIT_ATTR_NOSYSTEM="1",
        )

    def skeleton(self, *, bare: bool) -> dict[str, bytes]:
        """The files of a fresh git directory that can read the operator's objects."""
        name, email = OUR_IDENTITY
        other_hash = self.repository.object_format != "sha1"
        config = (
            f"[core]\nrepositoryformatversion = {int(other_hash)}\nbare = {bare}\nquotePath = false\n"
            f"[user]\nname = {name}\nemail = {email}\n"
            + (f"[extensions]\nobjectFormat = {self.repository.object_format}\n" if other_hash else "")
        )
        files = {
            "HEAD": b"ref: refs/heads/unborn\n",
            "config": config.encode(),
            "info/attributes": _ATTRIBUTES.encode(),
            "info/exclude": self._excludes,
        }
        shallow = self.repository.git_dir / "shallow"
        return files | {"shallow": shallow.read_bytes()} if shallow.exists() else files

    @cached_property
    def _excludes(self) -> bytes:
        return _NEVER_SOURCE + self.repository.own_excludes()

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
        return git("commit-tree", tree, *(word for p in parents for word in ("-p", p)), stdin=message.encode())

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def entries(self, commit: str) -> dict[str, Entry]:
        return _entries(self, commit)

    def blob(self, blob: str) -> bytes:
        return self.git.output("cat-file", "blob", blob)

    def text(self, commit: str, path: str) -> str | None:
        entry = self.entries(commit).get(path)
        if entry is None:
            return None
        data = b"" if entry.mode == SUBMODULE else self.blob(entry.blob)
        try:
            return decode(data)
        except ValueError:
            return data.decode(errors="replace")

    def links(self, commit: str) -> dict[str, str]:
        """Each symlink's target."""
        links = {path: entry.blob for path, entry in self.entries(commit).items() if entry.mode == LINK}
        return dict(zip(links, map(name_of, self.blobs(list(links.values()))), strict=True))

    def blobs(self, blobs: Sequence[str]) -> list[bytes]:
        """Many small blobs, with one process."""
        if not blobs:
            return []
        stream = self.git.output("cat-file", "--batch", stdin="\n".join(blobs).encode() + b"\n")
        found, position = [], 0
        for _ in blobs:
            start = stream.index(b"\n", position) + 1
            position = start + int(stream[position:start].split()[2]) + 1
            found.append(stream[start : position - 1])
        return found

    def marked_generated(self, commit: str, paths: Collection[bytes]) -> set[bytes]:
        """The paths that this commit's own .gitattributes call generated."""
        if not any(path.rpartition("/")[2] == ".gitattributes" for path in self.entries(commit)):
            return set()
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            git = self.git.using(GIT_INDEX_FILE=f"{scratch}/index")
            git("read-tree", commit)
            query = b"".join(path + b"\0" for path in paths)
            fields = git.records("check-attr", "--cached", "-z", "--stdin", "linguist-generated", stdin=query)
        return {path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in (b"set", b"true")}


@lru_cache(maxsize=8)
def _entries(vault: Vault, commit: str) -> dict[str, Entry]:
    entries = {}
    for record in vault.git.records("ls-tree", "-r", "-z", commit):
        header, _, path = record.partition(b"\t")
        mode, _, blob = header.decode().split()
        entries[name_of(path)] = Entry(mode, blob)
    return entries
