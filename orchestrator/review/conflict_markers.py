"""Finds conflict markers that a change adds, whether a merge of ours left them or the agent's own git did."""

import re
from collections.abc import Callable, Iterable, Iterator

from orchestrator.domain.changes import Edit, Flag
from orchestrator.review.risk import paths

# Git always writes a label. A line without one, like any line of `=`, may be a heading's underline.
# The labels left out are those of the edit blocks that prompts describe.
_MARKER = re.compile(r"(?:<{7}|>{7}|\|{7}) (?!(?:SEARCH|REPLACE|ORIGINAL|UPDATED)\b)\S")
_CHANGED_LINES = re.compile(rb"(?m)(?:^[-+\\].*\n?)++")
_OF_A_REAL_MERGE = re.compile(r"(?:<{7,}+|>{7,}+) (?:[0-9a-f]{7}|Updated upstream|Stashed changes)")


def leaves_conflict(edit: Edit, at_base: Callable[[str], str | None], *, had_conflict: bool) -> bool:
    """`had_conflict` says that a merge of ours left a conflict in this file."""
    added = {line.rstrip() for _, line in edit.added if _MARKER.match(line) or _OF_A_REAL_MERGE.match(line)}
    if not added:
        return False
    old_lines = (at_base(edit.old_path or edit.path) or "").split("\n")
    old = {line.rstrip() for line in old_lines if _MARKER.match(line) or _OF_A_REAL_MERGE.match(line)}
    may_hold_examples = paths.is_document(edit.path) or paths.is_test(edit.path) or paths.is_test_data(edit.path)
    is_example = may_hold_examples and not had_conflict and not _marks_old_lines(edit)
    if old or is_example:  # The file is about markers, so most labels prove nothing.
        return any(map(_OF_A_REAL_MERGE.match, added - old))
    return True


def example_flags(edits: Iterable[Edit]) -> Iterator[Flag]:
    """For edits that leave no sure conflict. Only a person can tell that their markers are meant."""
    for edit in edits:
        if number := next((number for number, line in edit.added if _MARKER.match(line)), None):
            detail = "adds conflict markers, which were taken for an example"
            yield Flag(kind="conflict_markers", file=edit.path, line=number, detail=detail)


def _marks_old_lines(edit: Edit) -> bool:
    """A merge's markers replace or surround lines that were there. An example is inserted whole."""
    is_open = False
    for run in _CHANGED_LINES.findall(edit.patch.partition(b"\n@@")[2]):
        opened, closed = run.count(b"+<<<<<<< "), run.count(b"+>>>>>>> ")
        if ((opened or closed) and run.startswith(b"-")) or (is_open and closed > opened):
            return True
        is_open = is_open or opened > closed
    return False
