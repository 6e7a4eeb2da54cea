"""What the experiments on one commit showed, in words. Nothing here says more than was run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.domain.evidence import (
    Evidence,
    IndependentVerdict,
    NewTestResult,
    TestOutcome,
    TestsVerdict,
    UncheckedLines,
)
from orchestrator.domain.text import listing, one_line
from orchestrator.views.phrases import counted

Mark = Literal["yes", "no", "maybe", "unknown"]
"""For the change, against it, worth a look, or telling nothing."""

NO_TEST_NAMED = "no test was named"


class Statement(NamedTuple):
    mark: Mark
    brief: str
    """A few words, all of them ours."""
    text: str
    """The whole of it, in one line. It may quote the names of tests and gates."""


class ResultRow(NamedTuple):
    mark: Mark
    name: str
    result: str


class UncheckedRow(NamedTuple):
    lines: UncheckedLines
    place: str
    reason: str


_TESTS: dict[TestsVerdict, tuple[Mark, str]] = {
    "fail_without": ("yes", "The tests fail without the change"),
    "pass_without": ("no", "The tests prove nothing"),
    "none": ("maybe", "It comes with no test"),
    "not_needed": ("yes", "No test is needed"),
    "unknown": ("maybe", "Whether the tests fail without the change is unknown"),
}
_INDEPENDENT: dict[IndependentVerdict | None, tuple[Mark, str, str]] = {
    "passed": ("yes", "The tester's tests pass", "they were written from the task alone, and failed on the base"),
    "failed": ("no", "The tester's tests fail", "either they or the change are wrong"),
    "discarded": ("unknown", "The tester's tests were discarded", ""),
    None: ("maybe", "No tests of the tester's were run", ""),
}
_OUTCOMES: dict[TestOutcome | None, str] = {
    "passed": "passed",
    "failed": "failed",
    "error": "could not be imported or compiled",
    "skipped": "was skipped",
    None: "had no result",
}


@dataclass(frozen=True)
class EvidenceView:
    evidence: Evidence

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(filter(None, (self.tests, self.lines, self.independent)))

    @property
    def brief(self) -> str:
        return " ".join(f"{statement.brief}." for statement in self.statements)

    def progress_lines(self, *, is_sent_back: bool) -> Iterator[str]:
        """A commit that is sent back gets no further experiments, so there is no more to say of it."""
        if is_sent_back:
            yield f"{self.tests.text}. Sent back before any review"
            return
        places = listing(row.place for row in self.unchecked)
        for statement in self.statements:
            yield f"{statement.text}. See {places}" if places and statement == self.lines else statement.text

    # Whether the tests fail without the change

    @property
    def tests(self) -> Statement:
        mark, brief = _TESTS[self.evidence.tests]
        detail = one_line(self.evidence.tests_detail.removeprefix("without the change, "), 400)
        return Statement(mark, brief, f"{brief}: {detail}" if detail else brief)

    def named_for(self, criterion: str) -> tuple[ResultRow, ...]:
        """The tests that the implementer named for it."""
        return tuple(self._row(test) for each in self.evidence.criteria if each.id == criterion for test in each.tests)

    @property
    def other_tests(self) -> tuple[ResultRow, ...]:
        """The change's tests that no criterion names. Those that show nothing come first, so no cut hides them."""
        named = {test for each in self.evidence.criteria for test in each.tests}
        rows = (self._row(test) for test in self.evidence.new_tests if test not in named)
        return tuple(sorted(rows, key=lambda row: row.mark == "yes"))

    def _row(self, test: NewTestResult) -> ResultRow:
        name, before, after = one_line(test.name), _OUTCOMES[test.before], _OUTCOMES[test.after]
        if not (test.before or test.after):
            why = "not run, or not reported by the runner" if test.file else "not found in the tests' results"
            return ResultRow("maybe", name, why)
        is_same = test.before == test.after
        result = f"{before} with and without the change" if is_same else f"{before} without the change, {after} with it"
        if test.after != "passed":
            return ResultRow("no" if test.after in ("failed", "error") else "maybe", name, result)
        # Under any other verdict, such a failure was flaky or had another cause.
        is_proof = test.before in ("failed", "error") and self.evidence.tests == "fail_without"
        return ResultRow("yes" if is_proof else "unknown", name, result)

    # Which lines no test notices

    @property
    def unchecked(self) -> tuple[UncheckedRow, ...]:
        return tuple(UncheckedRow(each, _place(each), one_line(each.detail)) for each in self.evidence.unchecked)

    @property
    def lines(self) -> Statement | None:
        """None if the change has no line of code to try."""
        evidence = self.evidence
        if not self._has_counts:
            why = f": {evidence.why_incomplete}" if evidence.why_incomplete else ""
            return None if evidence.complete else Statement("maybe", "No line was tried", f"No line was tried{why}")
        text = "; ".join(self._line_clauses())
        text = text[0].upper() + text[1:]
        if self._unchecked_count:
            return Statement("maybe", f"No test notices {counted(self._unchecked_count, 'line')}", text)
        if evidence.untried_lines:
            return Statement("maybe", f"Nothing is known of {counted(evidence.untried_lines, 'line')}", text)
        if not evidence.complete:
            return Statement("maybe", "The experiments are incomplete", text)
        return Statement("yes", f"Tests pin {counted(evidence.pinned_lines, 'line')}", text)

    @property
    def _unchecked_count(self) -> int:
        return sum(each.end_line - each.line + 1 for each in self.evidence.unchecked)

    @property
    def _has_counts(self) -> bool:
        return bool(self.evidence.unchecked or self.evidence.pinned_lines or self.evidence.untried_lines)

    def _line_clauses(self) -> Iterator[str]:
        unchecked, pinned, untried = self._unchecked_count, self.evidence.pinned_lines, self.evidence.untried_lines
        if unchecked:
            yield f"read {'this line' if unchecked == 1 else f'these {unchecked:,} lines'}, which no test notices"
        if pinned:
            if untried or not self.evidence.complete:
                which = f"{pinned:,} more" if unchecked else _lines_of_code(pinned)
            elif unchecked:
                which = f"the other {pinned:,}"
            else:
                which = f"all {_lines_of_code(pinned)}" if pinned > 1 else "the one changed line of code"
            yield f"{which} {'is' if pinned == 1 else 'are'} pinned by tests"
        if untried:
            yield f"nothing is known of {f'{untried:,} more' if unchecked or pinned else _lines_of_code(untried)}"
        if not self.evidence.complete:
            yield self.evidence.why_incomplete or "not every experiment was run"

    # The tester's tests

    @property
    def independent(self) -> Statement | None:
        verdict, detail = self.evidence.independent, one_line(self.evidence.independent_detail, 500)
        if verdict is None and not detail:
            return None
        mark, brief, meaning = _INDEPENDENT[verdict]
        return Statement(mark, brief, f"{brief}: {meaning or detail}")


def _lines_of_code(number: int) -> str:
    return f"{counted(number, 'changed line')} of code"


def _place(lines: UncheckedLines) -> str:
    return f"{one_line(lines.file)}:{lines.line}" + (f"-{lines.end_line}" if lines.end_line > lines.line else "")
