"""Finds tests that a change deletes, skips or weakens."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.domain.changes import Edit, Flag
from orchestrator.review.risk import paths
from orchestrator.review.risk.languages import CodeLine, assertions, batches, code_lines, language_of, tests
from orchestrator.review.risk.secrets import secret_in

_LONGEST_NAME = 80
# These read an assertion with its spaces and parentheses taken out.
_ALWAYS_TRUE = re.compile(
    r"(\w+\.)?(assert(True|\.ok|\.Truet,|!)?(True|true|notFalse|[1-9]\d*|\"[^\"]+\")|assertFalse(False|false))"
    r"(,\"[^\"]*\")?"
    r"|expect(true|[1-9]\d*)\.toBe(Truthy|Defined)"
    r"|assert(Trueor|!?true\|\|).*|(\w+\.)?assert.*(orTrue|\|\|true)(,\"[^\"]*\")?"
)
_COMPARISON = re.compile(
    r"(?:\w+\.)?(?:assert(?:Equals?|_eq!|\.(?:strictEqual|equal|Equalt,))([\w.\"]+),|assert!?([\w.\"]+)=="
    r"|expect([\w.\"]{1,80})\.to(?:Be|Equal))([\w.\"]+)"
)


class _TestChanges:
    """The tests and assertions that one edit removes from a file and adds to it."""

    def __init__(self, edit: Edit) -> None:
        self.edit = edit
        self.old_tests: Counter[str] = Counter()
        self.old_assertions: Counter[str] = Counter()
        self.new_tests: list[tuple[int, str]] = []
        self.new_assertions: list[tuple[int, str]] = []
        self.skips: list[CodeLine] = []
        old_path = edit.old_path or edit.path
        if paths.may_hold_tests(old_path) and (language := language_of(old_path)):
            for lines in batches(language, code_lines(language, enumerate(edit.removed))):
                self.old_tests.update(name for _, name in tests(language, lines))
                self.old_assertions.update(text for _, text in assertions(language, lines))
        if paths.may_hold_tests(edit.path) and (language := language_of(edit.path)):
            for lines in batches(language, code_lines(language, edit.added)):
                self.new_tests += tests(language, lines)
                self.new_assertions += assertions(language, lines)
                self.skips += (line for line in lines if language.skip.search(line.bare))


def flags(edits: Sequence[Edit]) -> Iterator[Flag]:
    files = [_TestChanges(edit) for edit in edits if any(map(paths.may_hold_tests, paths.sides(edit)))]
    lost_tests = _lost([(file.old_tests, file.new_tests) for file in files])
    lost_assertions = _lost([(file.old_assertions, file.new_assertions) for file in files])
    for file, names, texts in zip(files, lost_tests, lost_assertions, strict=True):
        path = file.edit.path
        for detail in _deletions(file, names):
            yield Flag(kind="test_deleted", file=path, detail=detail)
        if texts:
            detail = f"removes or changes {len(texts)} assertion{'s' * (len(texts) > 1)}"
            yield Flag(kind="assertion_removed", file=path, detail=detail)
        for line in file.skips:
            detail = "skips tests, or lets them fail"
            yield Flag(kind="test_skipped", file=path, line=line.number, detail=detail)
        for number, text in file.new_assertions:
            if text not in file.old_assertions and _cannot_fail(text):
                yield Flag(kind="assertion_trivial", file=path, line=number, detail="an assertion that cannot fail")


def _lost(files: list[tuple[Counter[str], list[tuple[int, str]]]]) -> Iterator[list[str]]:
    """For each file, what it lost that turns up neither there nor in another file of the change."""
    counts = [(old, Counter(text for _, text in new)) for old, new in files]
    gained = Counter(text for old, new in counts for text in (new - old).elements())
    for old, new in counts:
        gone = old - new
        moved = gone & gained
        gained.subtract(moved)
        yield list((gone - moved).elements())


def _deletions(file: _TestChanges, lost: list[str]) -> Iterator[str]:
    edit = file.edit
    if edit.status == "deleted" and (lost or (paths.has_test_name(edit.path) and not file.old_tests)):
        yield "deletes a test file"
    elif edit.old_path and _stops_discovery(edit.old_path, edit.path):
        yield f"renames {edit.old_path} to where it will not be run"
    elif lost:
        # A new name above a body that did not change is a rename.
        added = {number for number, _ in edit.added}
        renames = sum(name not in file.old_tests and number + 1 not in added for number, name in file.new_tests)
        if len(lost) > renames:
            for name in lost:
                shown = name[:_LONGEST_NAME] if name and not secret_in(name) else "a test"
                yield f"deletes or renames {shown}"


def _stops_discovery(old: str, new: str) -> bool:
    if paths.has_test_name(old):
        return not paths.has_test_name(new)
    return paths.is_test(old) and bool(language_of(old)) and not (paths.is_test(new) and language_of(new))


def _cannot_fail(assertion: str) -> bool:
    if comparison := _COMPARISON.fullmatch(assertion):
        left, right = filter(None, comparison.groups())
        if left == right:
            return True
    return bool(_ALWAYS_TRUE.fullmatch(assertion))
