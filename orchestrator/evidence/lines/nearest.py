"""The tests that are likeliest to notice a change."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from orchestrator.domain.changes import Edit
from orchestrator.evidence.find_tests import outline_of
from orchestrator.evidence.outline import Case
from orchestrator.evidence.syntax import MAX_PARSED_BYTES
from orchestrator.review.risk.paths import has_test_name

_MOST_FILES, _MOST_TESTS = 30, 200
_AFFIXES = re.compile(r"^test_|([._](test|spec))?\.\w+$")


def nearest_tests(edits: Sequence[Edit], all_paths: Iterable[str], read: Callable[[str], bytes]) -> list[Case]:
    """Those in the files that the change edits, or that are named after one. If they are many, only the edited ones."""
    edited = {edit.path: {number for number, _ in edit.added} for edit in edits}
    stems = {_stem(path) for path in edited}
    files = [
        path
        for path in all_paths
        if (path in edited and path.endswith(".rs")) or (has_test_name(path) and _stem(path) in stems)
    ]
    files = sorted(files, key=lambda path: path not in edited)[:_MOST_FILES]
    outlines = filter(None, (outline_of(path, source) for path, source in _within_reach(files, read)))
    tests = {case: body.own.lines for outline in outlines for case, body in outline.tests.items()}
    if len(tests) > _MOST_TESTS:
        return [case for case, lines in tests.items() if not edited.get(case.file, set()).isdisjoint(lines)]
    return list(tests)


def _within_reach(paths: Iterable[str], read: Callable[[str], bytes]) -> Iterator[tuple[str, bytes]]:
    room = MAX_PARSED_BYTES
    for path in paths:
        if len(source := read(path)) <= room:
            room -= len(source)
            yield path, source


def _stem(path: str) -> str:
    return _AFFIXES.sub("", posixpath.basename(path)).lstrip("_")


def stopping_early(command: str) -> str:
    """One failure is all that an experiment needs. Only pytest has a variable for this that is safe to set."""
    return f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -x"; {command}'
