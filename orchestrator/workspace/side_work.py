"""Work that a checkout's git directory holds and its files do not: stashes, other branches, ignored files.

An agent can write anything there, so git is never run in it. Its objects and its index are copied to a git directory
of ours, following no link, and its refs are read as text. No config, hook or list of alternates is read. None of its
commits enters the repository either: their files are written out, and pass through an ordinary snapshot.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.config.gates import BASE_REF
from orchestrator.domain.text import fold_name, one_line
from orchestrator.workspace.checkouts import Checkout, Snapshot
from orchestrator.workspace.files import clear_path, create, exists_without_links, read_beneath, remove
from orchestrator.workspace.git import Git, GitError, decode_name
from orchestrator.workspace.private_git import PrivateGit

_MAX_OBJECT_BYTES = 256 * 1024 * 1024
_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_DELETED = b"000000"
Entries = dict[bytes, tuple[bytes, bytes]]
"""The mode and the blob of each path."""


@dataclass(frozen=True)
class SideWork:
    id: str
    what: str
    parent: str
    """A commit of the repository, to which the changes apply."""
    changes: Entries

    @property
    def paths(self) -> list[str]:
        return [decode_name(path) for path in self.changes]

    def without(self, paths: Collection[bytes]) -> "SideWork":
        return replace(self, changes={path: entry for path, entry in self.changes.items() if path not in paths})


@contextmanager
def copy_of_git_dir(private_git: PrivateGit, files: Path) -> Iterator["GitDirCopy | None"]:
    """None if nothing was ever added or committed there, which takes no git process to find out."""
    objects = [name for name in _files_under(files, ".git/objects") if re.search(r"/(\w\w/\w+|pack/.*\.pack)$", name)]
    if not objects:
        yield None
        return
    if sum((files / name).lstat().st_size for name in objects) > _MAX_OBJECT_BYTES:
        raise GitError("unpack-objects", f"it holds more than {_MAX_OBJECT_BYTES >> 20} MiB of objects")
    scratch = Path(tempfile.mkdtemp(prefix=".side-work-", dir=files.parent))
    try:
        yield GitDirCopy(private_git, files, scratch, objects)
    finally:
        remove(scratch)


class GitDirCopy:
    def __init__(self, private_git: PrivateGit, files: Path, scratch: Path, objects: Collection[str]) -> None:
        self._private_git, self._files, self._scratch = private_git, files, scratch
        shared = private_git.repository.object_folders[0]
        create(f"{scratch}/.git/objects/info/alternates", os.fsencode(shared) + b"\n")
        self._git = private_git.git.using(GIT_OBJECT_DIRECTORY=f"{scratch}/.git/objects")
        for name in objects:
            if name.endswith(".pack"):
                self._git.attempt("index-pack", "--stdin", stdin=_read(files, name))
            else:
                create(f"{scratch}/{name}", _read(files, name))

    @property
    def head(self) -> str | None:
        text = self._text("HEAD").strip()
        return text if re.fullmatch(_ID, text) else self._refs().get(text.removeprefix("ref: "))

    def commits_beside(self, line: str, start: str, base: str) -> Iterator[SideWork]:
        """Each stash, branch or detached commit that neither `line` nor any ref of the repository has.

        `start` is a commit of the repository, on which work is put if it was made on top of one that is not.
        """
        return self._beside(self._tips(), line, start, base)

    def commits_discarded(self, line: str, start: str, base: str) -> Iterator[SideWork]:
        """Likewise those that HEAD has left behind with no ref, by a reset or on a branch that was then deleted."""
        left = re.findall(rf"(?m)^({_ID}) [^\t]*\t(?:reset|checkout): moving ", self._text("logs/HEAD"))
        return self._beside(dict.fromkeys(left, "discarded commits"), line, start, base, *self._tips())

    def _beside(self, tips: dict[str, str], line: str, start: str, *others: str) -> Iterator[SideWork]:
        repository = self._private_git.repository
        if not tips.keys() - {line, start, *others}:
            return
        known = (line, start, *others, *repository.git("for-each-ref", "--format=%(objectname)").split())
        query = "".join((*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in known))).encode()
        listed = self._git("rev-list", "--parents", "--ignore-missing", "--stdin", stdin=query)
        parents = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
        built_on = {parent for each in parents.values() for parent in each}
        for tip in (tip for tip in tips if tip in parents and tip not in built_on):
            fork = self._git.maybe("merge-base", tip, line)
            changes = self._changes(fork, tip)
            if tips[tip] == "a stash" and len(parents[tip]) > 2:  # The third parent holds its untracked files.
                changes |= self._changes(None, parents[tip][2])
            yield SideWork(tip, tips[tip], fork if fork and repository.resolve(fork) else start, changes)

    def added_by_force(self, snapshot: Snapshot, start: str) -> Iterator[SideWork]:
        """The files that git was told to track, and that the snapshot passed over because they are ignored."""
        if not (index := _read(self._files, ".git/index")):
            return
        create(f"{self._scratch}/their-index", index)
        listed = self._git.using(GIT_INDEX_FILE=f"{self._scratch}/their-index").records("ls-files", "--stage", "-z")
        # Their index may still have a name whose case has changed, and the file system may find the file by it.
        spell = fold_name if self._private_git.ignores_case else str
        committed = set(map(spell, self._private_git.entries(snapshot.tree)))
        reported = {Path(entry[: cut.start()]) for entry in snapshot.left_out for cut in re.finditer(r" \(", entry)}
        added: Entries = {}
        for header, _, path in (record.partition(b"\t") for record in listed):
            name = decode_name(path)
            if spell(name) not in committed and reported.isdisjoint((Path(name), *Path(name).parents)):
                mode, blob, _ = header.split()
                if _is_file(self._files, os.fsdecode(path)):
                    added[path] = (mode, blob)
        digest = hashlib.sha256(repr(sorted(added.items())).encode()).hexdigest()
        yield SideWork(digest, "ignored files added with `git add -f`", start, added)

    def snapshot(self, work: SideWork, base: str, secrets: Sequence[str]) -> Snapshot:
        """The work's parent with its changes, less whatever must never be committed."""
        checkout = Checkout(self._private_git, self._scratch / work.id)
        checkout.reset(work.parent)
        checkout.create_git_dir("work", work.parent, "base", base)
        tracked, listing = self._private_git.entries(work.parent), b""
        for path, (mode, blob) in work.changes.items():
            if mode != _DELETED:
                listing += b"%s %s\t%s\0" % (mode, blob, path)
            elif decode_name(path) in tracked:
                clear_path(checkout.path, os.fsdecode(path))
        # Git refuses any path that would lead out of the folder.
        variables = {"GIT_WORK_TREE": str(checkout.path), "GIT_INDEX_FILE": str(checkout.folder / "changed")}
        git = Git(checkout.path, self._git.using(**variables).env)
        git("update-index", "-z", "--index-info", stdin=listing)
        git("checkout-index", "--all", "--force")
        snapshot = checkout.snapshot(secrets, with_ignored=True)
        remove(checkout.folder)
        return snapshot

    def _changes(self, old: str | None, new: str) -> Entries:
        old = old or self._git("hash-object", "-t", "tree", "--stdin")
        fields = self._git.records("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules", old, new)
        headers = (header.split() for header in fields[::2])
        return {path: (header[1], header[3]) for header, path in zip(headers, fields[1::2], strict=True)}

    def _tips(self) -> dict[str, str]:
        """What to call each commit that somebody might come back to."""
        others = (name for name in _files_under(self._files, ".git/worktrees") if name.endswith("/HEAD"))
        heads = "\n".join(self._text(name.removeprefix(".git/")) for name in (".git/HEAD", *others))
        detached = re.findall(rf"(?m)^({_ID})$", heads)
        detached += re.findall(rf"\tcheckout: moving from ({_ID}) to ", self._text("logs/HEAD"))
        tips = dict.fromkeys(detached, "commits on a detached HEAD")
        for name, commit in self._refs().items():
            if not name.startswith(("refs/remotes/", "refs/tags/")) and name != f"refs/{BASE_REF}":
                branch = f"the branch {one_line(name.removeprefix('refs/heads/'), 60)}"
                tips[commit] = "a stash" if name == "refs/stash" else branch
        return tips | dict.fromkeys(re.findall(rf"(?m)^{_ID} ({_ID}) ", self._text("logs/refs/stash")), "a stash")

    def _refs(self) -> dict[str, str]:
        refs = {name: commit for commit, name in re.findall(rf"(?m)^({_ID}) (\S+)$", self._text("packed-refs"))}
        for name in (name.removeprefix(".git/") for name in _files_under(self._files, ".git/refs")):
            if re.fullmatch(_ID, commit := self._text(name).strip()):
                refs[decode_name(os.fsencode(name))] = commit
        return refs

    def _text(self, name: str) -> str:
        return decode_name(_read(self._files, f".git/{name}"))


def _is_file(root: Path, name: str) -> bool:
    file = root / name
    return exists_without_links(root, str(Path(name).parent)) and (file.is_symlink() or file.is_file())


def _files_under(root: Path, folder: str) -> list[str]:
    walk = os.walk(root / folder) if exists_without_links(root, folder) else ()
    return [str(Path(parent, name).relative_to(root)) for parent, _, names in walk for name in names]


def _read(root: Path, name: str) -> bytes:
    """Empty unless it is a regular file, with no link on the way to it."""
    with suppress(OSError):
        return read_beneath(root, name, min((root / name).lstat().st_size, _MAX_OBJECT_BYTES))
    return b""
