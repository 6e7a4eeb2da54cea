"""Finds conflict markers that a change adds, whether a merge of ours left them or the agent's own git did."""

import re
from collections.abc import Callable

from orchestrator.domain.changes import Edit
from orchestrator.review.risk import paths

# Git always writes a label. A line without one, like any line of `=`, may be a heading's underline.
_MARKER = re.compile(r"(?:<{7}|>{7}|\|{7}) \S")
_OF_A_REAL_MERGE = re.compile(r"(?:<{7,}+|>{7,}+) (?:[0-9a-f]{7}|Updated upstream|Stashed changes)")


def adds_markers(edit: Edit, at_base: Callable[[str], str | None], *, had_conflict: bool) -> bool:
    """`had_conflict` says that a merge of ours left a conflict in this file."""
    added = {line.rstrip() for _, line in edit.added if _MARKER.match(line) or _OF_A_REAL_MERGE.match(line)}
    if not added:
        return False
    old_lines = (at_base(edit.old_path or edit.path) or "").split("\n")
    old = {line.rstrip() for line in old_lines if _MARKER.match(line) or _OF_A_REAL_MERGE.match(line)}
    is_new_example = edit.status == "added" and (paths.is_document(edit.path) or paths.is_test(edit.path))
    if old or (is_new_example and not had_conflict):  # The file is about markers, so most labels prove nothing.
        return any(map(_OF_A_REAL_MERGE.match, added - old))
    return True
