"""What was learned about a commit by running things, and not from what a model said."""

from typing import Literal

from orchestrator.domain.model import Model

TestsVerdict = Literal["fail_without", "pass_without", "none", "not_needed", "unknown"]
TestOutcome = Literal["passed", "failed", "error", "skipped"]
"""`failed` is a failed assertion, or an exception in the test. `error` is a failure to import or compile."""
RunnerName = Literal["pytest", "unittest", "jest", "vitest", "node", "tape", "mocha", "go", "cargo"]
IndependentVerdict = Literal["passed", "failed", "discarded"]


class NewTestResult(Model):
    """One test that the change adds or edits. An outcome is None if the runner did not report that test."""

    name: str
    file: str | None = None
    before: TestOutcome | None = None
    """With the base's code."""
    after: TestOutcome | None = None


class CriterionTests(Model):
    """The tests that the implementer named for one criterion. They need not be new."""

    id: str
    tests: tuple[NewTestResult, ...]


class UncheckedLines(Model):
    """Changed code that no test notices, by the head's lines."""

    file: str
    line: int
    end_line: int
    detail: str


class Evidence(Model):
    head: str
    tests: TestsVerdict = "unknown"
    """Whether the change's tests fail without the rest of it."""
    tests_detail: str = ""
    """What was run or, for `unknown`, why nothing can be said."""
    new_tests: tuple[NewTestResult, ...] = ()
    criteria: tuple[CriterionTests, ...] = ()
    unchecked: tuple[UncheckedLines, ...] = ()
    pinned_lines: int = 0
    """Changed lines of code whose reversal or mutation made a test fail."""
    untried_lines: int = 0
    """Changed lines of code of which nothing is known."""
    complete: bool = False
    """Whether every experiment was run. It is false if the budget ran out first."""
    why_incomplete: str = ""
    """Such as "the budget ran out". It is empty if the search for unchecked lines was complete, or never began."""
    independent: IndependentVerdict | None = None
    """What became of the tester's tests, if there is a tester."""
    independent_detail: str = ""
    """The same in words, or why there are no such tests. The implementer is not told."""
