"""The compact reading of a patch agrees with reading it line by line."""

import difflib

from hypothesis import example, given
from hypothesis import strategies as st

from orchestrator.workspace.changed_lines import changed_lines
from orchestrator.workspace.hunks import hunks

LINES = st.lists(st.sampled_from(["", "a", "é\r", "++ b", "-- a", "+", "@@ -1 +9 @@", "diff --git a b"]), max_size=30)


@given(LINES, LINES)
@example(["a"] * 2500, ["b"] * 2500)
def test_the_lines_and_their_numbers_are_those_of_the_hunks(old, new):
    patch = "".join(f"{line}\n" for line in difflib.unified_diff(old, new, lineterm="")).encode()
    lines = [line for hunk in hunks(patch) for line in hunk.numbered()]

    added, removed = changed_lines(patch)

    assert list(added) == [(number, text) for sign, text, _, number in lines if sign == "+"]
    assert list(removed) == [text for sign, text, *_ in lines if sign == "-"]
    assert len(added) - len(removed) == len(new) - len(old)
