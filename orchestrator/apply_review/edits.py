"""Checks one suggestion against the reviewed commit, and makes the edit."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from orchestrator.apply_review.files import Document, cannot, save, within
from orchestrator.apply_review.parsed_review import Item, Point, Sheet
from orchestrator.apply_review.relocate import Swap, place
from orchestrator.config.files import size
from orchestrator.domain.text import unix_lines
from orchestrator.sandbox.runner.masking import MASK
from orchestrator.workspace.checkouts import MAX_FILE_BYTES
from orchestrator.workspace.private_git import PrivateGit


@dataclass(frozen=True)
class Edit:
    root: Path
    name: str
    before: bytes
    after: bytes
    diff: str
    mismatch: str | None
    """Why only force could apply it."""

    def write(self) -> None:
        path = within(self.root, self.name)
        try:
            if path.read_bytes() != self.before:
                raise cannot(f"{self.name} has changed since the diff was shown")
            save(path, self.after)
        except OSError as error:
            raise cannot(f"{self.name} cannot be written: {error.strerror}") from None


def plan(private_git: PrivateGit, sheet: Sheet, item: Item) -> Edit:
    """Raises Refused where not even force would do."""
    point, root = item.fix, private_git.repository.root
    if point is None or point.path is None:
        obstacle = next((point.obstacle for point in item.points if point.obstacle), None)
        raise cannot(obstacle or "it has no exact replacement, so it is yours to fix")
    path = within(root, point.path)
    if not path.is_file():
        raise cannot(f"{point.path} is not in the working tree; it may have been renamed")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise cannot(f"{point.path} is too large: the limit is {size(MAX_FILE_BYTES)}")
        before = path.read_bytes()
    except OSError as error:
        raise cannot(f"{point.path} cannot be read: {error.strerror}") from None
    reviewed, current, swap = _reviewed(private_git, point), Document.of(before), _swap(point)
    if not 0 <= swap.start < swap.end <= len(reviewed):
        raise cannot(f"the reviewed commit has no such lines as {point.place}")
    if not _agrees_with_hunk(reviewed[swap.start : swap.end], point.hunk):
        raise cannot(f"{point.place} in the reviewed commit is not what the comment's diff hunk shows")
    if any(MASK.decode() in line for line in swap.new) and not any(MASK.decode() in line for line in reviewed):
        raise cannot("a secret was masked in its replacement")
    if any("\r" in line for line in reviewed[swap.start : swap.end]):
        raise cannot(f"{point.path} has line ends that git does not count, so its line numbers are unsure")
    if swap.new == reviewed[swap.start : swap.end]:
        raise cannot("its replacement changes nothing")
    fixes = (fix for other in sheet.items if other.id != item.id for fix in other.points if fix.can_be_applied)
    others = [_swap(fix) for fix in fixes if (fix.path, fix.commit) == (point.path, point.commit)]
    start, matches, is_applied = place(reviewed, current.bare, swap, others)
    if is_applied:
        raise cannot("it has been applied already")
    if start >= len(current.lines):
        raise cannot(f"{point.path} no longer has those lines")
    edited = current.replacing(start, start + swap.end - swap.start, swap.new)
    diff = difflib.unified_diff(current.bare, edited.bare, f"a/{point.path}", f"b/{point.path}", lineterm="")
    mismatch = None if matches else f"{point.place} no longer matches the reviewed commit"
    return Edit(root, point.path, before, bytes(edited), "\n".join(diff), mismatch)


def _reviewed(private_git: PrivateGit, point: Point) -> list[str]:
    commit = point.commit and private_git.repository.resolve(point.commit)
    if not commit:
        raise cannot(f"the reviewed commit {(point.commit or '')[:12]} is not in this clone; try `git fetch`")
    entry = private_git.entries(commit).get(point.path or "")
    if entry is None or not entry.mode.startswith("100"):
        raise cannot(f"the reviewed commit has no file {point.path}")
    return Document.of(private_git.blob(entry.blob)).bare


def _swap(point: Point) -> Swap:
    assert point.start is not None
    text = unix_lines(point.replacement or "")
    return Swap(point.start - 1, point.end or point.start, text.removesuffix("\n").split("\n") if text else [])


def _agrees_with_hunk(lines: list[str], hunk: str) -> bool:
    """A forge cuts a hunk off at the comment's line, and may keep only the last few before it."""
    shown = [_plain(line[1:]) for line in unix_lines(hunk).removesuffix("\n").split("\n") if line[:1] in ("+", " ", "")]
    wanted = [_plain(line) for line in lines[-len(shown) :]]
    return not hunk.strip() or any(shown[at : at + len(wanted)] == wanted for at in range(len(shown)))


def _plain(line: str) -> bytes:
    """A forge has decoded the file in its own way."""
    return line.encode("ascii", "ignore").rstrip()
