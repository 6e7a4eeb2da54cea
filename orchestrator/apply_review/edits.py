"""Checks one suggestion against the reviewed commit, and makes the edit."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from orchestrator.apply_review.files import TextFile, cannot_apply, repository_path, save
from orchestrator.apply_review.parsed_review import ParsedFinding, ParsedReview, ReviewerComment
from orchestrator.apply_review.relocate import Replacement, locate
from orchestrator.config.files import size
from orchestrator.domain.text import unix_lines
from orchestrator.sandbox.runner.masking import MASK
from orchestrator.workspace.checkouts import MAX_FILE_BYTES
from orchestrator.workspace.private_git import PrivateGit


@dataclass(frozen=True)
class FileEdit:
    """An edit to one of the operator's files, prepared but not yet written."""

    root: Path
    name: str
    before: bytes
    after: bytes
    diff: str
    mismatch: str | None
    """Set if the lines have changed since the review. The edit is then applied only if the operator forces it."""

    def write(self) -> None:
        path = repository_path(self.root, self.name)
        try:
            if path.read_bytes() != self.before:
                raise cannot_apply(f"{self.name} has changed since the diff was shown")
            save(path, self.after)
        except OSError as error:
            raise cannot_apply(f"{self.name} cannot be written: {error.strerror}") from None


def plan(private_git: PrivateGit, review: ParsedReview, item: ParsedFinding) -> FileEdit:
    """Prepare the edit that a finding suggests. Raises Refused if it cannot be applied, even by force."""
    comment, root = item.fix, private_git.repository.root
    if comment is None or comment.path is None:
        obstacle = next((comment.obstacle for comment in item.comments if comment.obstacle), None)
        raise cannot_apply(obstacle or "it has no exact replacement, so it is yours to fix")
    path = repository_path(root, comment.path)
    if not path.is_file():
        raise cannot_apply(f"{comment.path} is not in the working tree; it may have been renamed")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise cannot_apply(f"{comment.path} is too large: the limit is {size(MAX_FILE_BYTES)}")
        before = path.read_bytes()
    except OSError as error:
        raise cannot_apply(f"{comment.path} cannot be read: {error.strerror}") from None
    reviewed, current, replacement = (
        _reviewed_lines(private_git, comment),
        TextFile.of(before),
        _replacement_of(comment),
    )
    if not 0 <= replacement.start < replacement.end <= len(reviewed):
        raise cannot_apply(f"the reviewed commit has no such lines as {comment.place}")
    if not _agrees_with_hunk(reviewed[replacement.start : replacement.end], comment.hunk):
        raise cannot_apply(f"{comment.place} in the reviewed commit is not what the comment's diff hunk shows")
    if any(MASK.decode() in line for line in replacement.new) and not any(MASK.decode() in line for line in reviewed):
        raise cannot_apply("a secret was masked in its replacement")
    if any("\r" in line for line in reviewed[replacement.start : replacement.end]):
        raise cannot_apply(f"{comment.path} has line ends that git does not count, so its line numbers are unsure")
    if replacement.new == reviewed[replacement.start : replacement.end]:
        raise cannot_apply("its replacement changes nothing")
    fixes = (fix for other in review.items if other.id != item.id for fix in other.comments if fix.can_be_applied)
    others = [_replacement_of(fix) for fix in fixes if (fix.path, fix.commit) == (comment.path, comment.commit)]
    start, matches, is_applied = locate(reviewed, current.without_endings, replacement, others)
    if is_applied:
        raise cannot_apply("it has been applied already")
    if start >= len(current.lines):
        raise cannot_apply(f"{comment.path} no longer has those lines")
    edited = current.replacing(start, start + replacement.end - replacement.start, replacement.new)
    diff = difflib.unified_diff(
        current.without_endings, edited.without_endings, f"a/{comment.path}", f"b/{comment.path}", lineterm=""
    )
    mismatch = None if matches else f"{comment.place} no longer matches the reviewed commit"
    return FileEdit(root, comment.path, before, bytes(edited), "\n".join(diff), mismatch)


def _reviewed_lines(private_git: PrivateGit, comment: ReviewerComment) -> list[str]:
    commit = comment.commit and private_git.repository.resolve(comment.commit)
    if not commit:
        raise cannot_apply(f"the reviewed commit {(comment.commit or '')[:12]} is not in this clone; try `git fetch`")
    entry = private_git.entries(commit).get(comment.path or "")
    if entry is None or not entry.mode.startswith("100"):
        raise cannot_apply(f"the reviewed commit has no file {comment.path}")
    return TextFile.of(private_git.blob(entry.blob)).without_endings


def _replacement_of(comment: ReviewerComment) -> Replacement:
    assert comment.start is not None
    text = unix_lines(comment.replacement or "")
    return Replacement(
        comment.start - 1, comment.end or comment.start, text.removesuffix("\n").split("\n") if text else []
    )


def _agrees_with_hunk(lines: list[str], hunk: str) -> bool:
    """Whether the comment's diff hunk shows these lines. A forge ends it at the comment and may drop its start."""
    shown = [
        _ascii_only(line[1:]) for line in unix_lines(hunk).removesuffix("\n").split("\n") if line[:1] in ("+", " ", "")
    ]
    wanted = [_ascii_only(line) for line in lines[-len(shown) :]]
    return not hunk.strip() or any(shown[at : at + len(wanted)] == wanted for at in range(len(shown)))


def _ascii_only(line: str) -> bytes:
    """Drop non-ASCII characters before comparing, because the forge may have decoded the file differently."""
    return line.encode("ascii", "ignore").rstrip()
