"""Finds what tests expect outside their assertions, and a change loses: snapshots, test data and tables of cases."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.domain.changes import Edit, Flag
from orchestrator.review.risk import paths
from orchestrator.review.risk.languages import STRING, CodeLine, Language, code_lines, language_of

_LITERAL = re.compile(rf"{STRING}|(?<![\w.])-?\d[\w.]*+|\b(?:[Tt]rue|[Ff]alse|None|null|nil|NaN)\b")
_VALUE = re.compile(rf"{STRING}|-?[\w.]++")
_DATA = re.compile(r"[^\s,:\[\]{}]++")
_TABLE = re.compile(r"\bparametrize\(|\bpytest\.param\(|\.each\b|^#\[(test_)?case\b|^@\w{1,20}Source\(|Arguments\.of\(")
_ROW = re.compile(r"^[(\[{|]|,$|^[\"'][^\"']*+[\"'][)\]}]*+$|^-?\d|(=|\bin|\bof) ?[(\[{]")


def flags(edits: Sequence[Edit]) -> Iterator[Flag]:
    data = [edit for edit in edits if paths.is_test_data(edit.old_path or edit.path)]
    for edit in data:
        if _loses_data(edit):
            yield Flag(kind="assertion_removed", file=edit.path, detail="removes or changes a snapshot or test data")
    yield from _lost_cases([edit for edit in edits if not paths.is_test_data(edit.old_path or edit.path)])


def _loses_data(edit: Edit) -> bool:
    """Whether the old values are not all still there, in their order. Additions and a new layout lose nothing."""
    if edit.binary:
        return edit.status != "added"
    new = _data_values(line for _, line in edit.added)
    return not all(value in new for value in _data_values(edit.removed))


def _data_values(lines: Iterable[str]) -> Iterator[str]:
    return (value[0] for line in lines for value in _DATA.finditer(line))


def _lost_cases(edits: Sequence[Edit]) -> Iterator[Flag]:
    """Values are compared, and not lines, so a table may be reformatted, sorted or moved to another test file."""
    tests = [
        (edit, language)
        for edit in edits
        if any(map(paths.may_hold_tests, paths.sides(edit))) and (language := language_of(edit.old_path or edit.path))
    ]
    removed = [(edit, Counter(_case_values(edit, language))) for edit, language in tests]
    wanted = {value for _, values in removed for value in values}
    if not wanted:
        return
    lines = (line.code for edit, language in tests for line in code_lines(language, edit.added))
    added = Counter(value for line in lines for value in _values(_VALUE, line) if value in wanted)
    for edit, values in removed:
        if any(count > added[value] for value, count in values.items()):
            yield Flag(kind="assertion_removed", file=edit.path, detail="removes or changes a case in a table of cases")
        added.subtract(values & added)


def _case_values(edit: Edit, language: Language) -> Iterator[str]:
    is_test = paths.is_test(edit.old_path or edit.path)  # Other Rust files hold tests, but mostly other tables.
    for line in code_lines(language, enumerate(edit.removed)):
        if _TABLE.search(line.bare):
            yield from _values(_VALUE, line.code)
        elif is_test and _is_row(line, language):
            yield from _values(_VALUE if line.bare[0] in "([{" else _LITERAL, line.code)


def _is_row(line: CodeLine, language: Language) -> bool:
    return bool(_ROW.search(line.bare)) and not (language.assertion.search(line.bare) or language.test.match(line.code))


def _values(pattern: re.Pattern[str], code: str) -> Iterator[str]:
    return (value[0].replace("'", '"') for value in pattern.finditer(code))
