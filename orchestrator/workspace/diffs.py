"""The difference between two commits, file by file."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import ByteSize

from orchestrator.domain.changes import Commit, Edit
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import one_line
from orchestrator.workspace.attributes import Attributes
from orchestrator.workspace.changed_lines import changed_lines
from orchestrator.workspace.git import GitError, decode_name
from orchestrator.workspace.private_git import LINK, PrivateGit, TreeEntry

_STATUS: dict[str, Literal["added", "modified", "deleted", "renamed"]] = {
    "A": "added",
    "D": "deleted",
    "R": "renamed",
}
_SECTION = re.compile(rb"(?<=\n)(?=diff --git )")
_GENERATED = re.compile(rb"^\W{1,6}(@generated\b|Code generated .* DO NOT EDIT)", re.MULTILINE)


class ChangeTooLarge(SetupError):
    def __init__(self, limit: int, start_of_diff: bytes) -> None:
        message = f"the change's diff is over the limit of {ByteSize(limit).human_readable()} (limits.change_size)."
        listing, _, patch = start_of_diff.partition(b"\0\0")
        if patch:
            header = max(_SECTION.split(patch), key=len).partition(b"\n")[0]
            paths = [raw.path for raw in _parse_raw(listing) if header.endswith(b" b/" + raw.path)]
            message += f" The largest file found is {one_line(decode_name(paths[0]))}." if paths else ""
        super().__init__("change_too_large", f"{message} Leave out what is generated, split it, or raise the limit.")


@dataclass(frozen=True)
class _RawEntry:
    old_mode: str
    mode: str
    old_blob: str
    blob: str
    status: str
    old_path: bytes
    path: bytes


def patch(private_git: PrivateGit, base: str, head: str) -> bytes:
    return _compare(private_git, base, head, None)[1]


def paths(private_git: PrivateGit, base: str, treeish: str) -> list[str]:
    """The paths that differ. A renamed file is listed under both its names."""
    private_git.require_files(base, treeish)
    return list(
        map(decode_name, private_git.git.records("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, treeish))
    )


def history(private_git: PrivateGit, commit: str, most: int = 200) -> list[Commit]:
    """The commits that lead to this one, newest first and without merges."""
    log = ("log", "--no-merges", "--no-renames", "-z", "--format=%x00/%s", f"--max-count={most}", commit)
    try:
        output = private_git.cached_output(*log, "--name-only")
    except GitError:  # A clone made with --filter=tree:0 does not know which files an old commit has.
        output = private_git.cached_output(*log)
    # Each subject is printed after a slash. No path begins with one, so subjects and files can be told apart.
    entries = (entry.split(b"\0") for entry in output.split(b"\0/")[1:])
    return [
        Commit(decode_name(subject), tuple(decode_name(path.removeprefix(b"\n")) for path in paths if path))
        for subject, *paths in entries
    ]


def edits(private_git: PrivateGit, base: str, head: str, limit: int | None = None) -> tuple[Edit, ...]:
    """One Edit for each changed file. Raises ChangeTooLarge as soon as git has printed more than `limit` bytes.

    The result is cached, because each reviewer of a round needs it again.
    """
    size, found = private_git.cached((edits, base, head), lambda: _parse(private_git, base, head, limit))
    if limit is not None and size > limit:
        raise ChangeTooLarge(limit, b"")
    return found


def _parse(private_git: PrivateGit, base: str, head: str, limit: int | None) -> tuple[int, tuple[Edit, ...]]:
    """The diff's size, and its edits. Only the base decides which files are generated: the change could lie."""
    listing, whole = _compare(private_git, base, head, limit)
    raws, sections = _parse_raw(listing), iter(_SECTION.split(whole))
    gone = dict.fromkeys(raw.old_path for raw in raws)
    present = {raw.path: TreeEntry(raw.mode, raw.blob) for raw in raws if raw.status != "D"}
    private_git.learn_entries(head, base, gone | present)
    marked = Attributes(private_git, base).values("linguist-generated", [raw.path for raw in raws])
    generated = {path for path, value in marked.items() if value in ("set", "true")}
    generated |= _with_generated_header(private_git, base, raws)
    found = []
    for raw in raws:
        # Git writes a change of type, such as file to symlink, as a deletion and an addition.
        text = next(sections) + (next(sections) if raw.status == "T" else b"")
        added, removed = changed_lines(text)
        found.append(
            Edit(
                path=decode_name(raw.path),
                status=_STATUS.get(raw.status, "modified"),
                old_path=decode_name(raw.old_path) if raw.status == "R" else None,
                content=f"{raw.mode} {raw.blob}",
                old_mode=raw.old_mode,
                added=added,
                removed=removed,
                binary=b"\nBinary files " in text and raw.mode != LINK,
                # Moving a file to where generated ones live must not take it out of review.
                generated=raw.path in generated and raw.status != "R",
                link=decode_name(private_git.blob(raw.blob)) if raw.mode == LINK else None,
                patch=text,
            )
        )
    return len(listing) + len(whole), tuple(found)


def _compare(private_git: PrivateGit, base: str, head: str, limit: int | None) -> tuple[bytes, bytes]:
    """Git's raw listing of the changed files, and the patch. Git prints an empty field between the two."""
    args = ("diff-tree", "-r", "-M", "-z", "--raw", "-p", "--ignore-submodules=none", base, head)
    private_git.require_files(base, head)
    output = b"" if base == head else private_git.cached_output(*args, limit=limit)
    if limit is not None and len(output) > limit:
        raise ChangeTooLarge(limit, output)
    listing, _, whole = output.partition(b"\0\0")
    return listing, whole


def _parse_raw(listing: bytes) -> list[_RawEntry]:
    fields = filter(None, listing.split(b"\0"))
    raws = []
    for header in fields:
        old_mode, mode, old_blob, blob, status = header[1:].decode().split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        raws.append(_RawEntry(old_mode, mode, old_blob, blob, status[0], old_path, path))
    return raws


def _with_generated_header(private_git: PrivateGit, commit: str, raws: list[_RawEntry]) -> set[bytes]:
    """The changed files that already had a header such as `@generated` in this commit."""
    entries = private_git.entries(commit)
    known = {raw.path: e.blob for raw in raws if (e := entries.get(decode_name(raw.path))) and e.mode.startswith("100")}
    contents = private_git.blobs(list(known.values()))
    return {path for path, content in zip(known, contents, strict=True) if _GENERATED.search(content[:500])}
