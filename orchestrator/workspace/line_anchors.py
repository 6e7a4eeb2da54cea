"""Finds a line of an older commit again in a newer one."""

import re
from dataclasses import dataclass

from orchestrator.domain.changes import Edit
from orchestrator.workspace.git import decode_name
from orchestrator.workspace.hunks import hunks
from orchestrator.workspace.private_git import PrivateGit

_MAX_COMMITS = 50


@dataclass(frozen=True)
class Anchor:
    path: str
    line: int | None = None
    intact: bool = True
    """False if the line was changed or removed. `line` is then the nearest place to where it was."""


def relocate(private_git: PrivateGit, anchor: Anchor, old: str, new: str) -> Anchor:
    path = _renames(private_git, old, new).get(anchor.path, anchor.path)
    before, after = private_git.entries(old).get(anchor.path), private_git.entries(new).get(path)
    if before == after:
        return Anchor(path, anchor.line)
    if anchor.line is None or before is None or after is None or not after.mode == before.mode != "160000":
        return Anchor(path, None, intact=False)
    shift = 0
    for hunk in hunks(private_git.git.output("diff", "-U0", before.blob, after.blob)):
        start, count, new_start, new_count = hunk.old_start, hunk.old_count, hunk.new_start, hunk.new_count
        if start + max(count, 1) <= anchor.line:
            shift += new_count - count
        elif count and start <= anchor.line:
            was, now = (private_git.blob(entry.blob).split(b"\n") for entry in (before, after))
            same_text = [
                number for number, line in enumerate(now, 1) if line.strip() == was[anchor.line - 1].strip() != b""
            ]
            near = max(new_start + min(anchor.line - start, max(new_count - 1, 0)), 1)
            return Anchor(path, same_text[0]) if len(same_text) == 1 else Anchor(path, near, intact=False)
    return Anchor(path, anchor.line + shift)


def changed_in(private_git: PrivateGit, anchor: Anchor | None, old: str, new: str) -> str | None:
    """The first commit after `old` that changed the anchor's line.

    Failing that, it is the first that changed the anchor's file, and then `new` itself. Returns None if `old` and `new`
    have the same files.
    """
    if private_git.tree_of(old) == private_git.tree_of(new):
        return None
    commits = private_git.git("rev-list", "--reverse", f"--max-count={_MAX_COMMITS}", f"{old}..{new}").split()
    for place in (anchor, Anchor(anchor.path)) if anchor else ():
        for commit in commits:
            if private_git.repository.is_ancestor(old, commit) and not relocate(private_git, place, old, commit).intact:
                return commit
    return new


def shown_lines(edit: Edit) -> list[range]:
    """The lines of the new file that each hunk of its diff shows."""
    headers = b"\n".join(re.findall(rb"(?m)^@@ .*", edit.patch))
    return [range(hunk.new_start, hunk.new_start + hunk.new_count) for hunk in hunks(headers)]


def _renames(private_git: PrivateGit, old: str, new: str) -> dict[str, str]:
    private_git.require_files(old, new)
    fields = private_git.git.records("diff-tree", "-r", "-M", "-z", "--name-status", "--diff-filter=R", old, new)
    return dict(zip(map(decode_name, fields[1::3]), map(decode_name, fields[2::3]), strict=True))
