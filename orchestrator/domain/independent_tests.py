"""The tester's tests, which the implementer never sees. A task records what they are, and an artifact holds them."""

from orchestrator.domain.evidence import NewTestResult, RunnerName
from orchestrator.domain.model import Model

OUTPUT = "independent-tests.log"
"""The artifact with what they last printed."""


class FailingGate(Model):
    """A test gate that passes on the base, and fails there once the tester's files are added."""

    name: str
    tests: tuple[NewTestResult, ...] = ()
    """The tester's that it runs. With none, the gate's exit status is all that is known."""
    runners: tuple[RunnerName, ...] = ()
    rebuilds: bool = False
    """Whether it notices new tests only after the setup and the earlier gates have run again."""


class IndependentTests(Model):
    """What came of asking the tester."""

    artifact: str | None = None
    """Holds the files, if the tester wrote any that may be kept."""
    files: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """What else it touched."""
    gates: tuple[FailingGate, ...] = ()
    problem: str | None = None
    """Why there are no tests to run."""
    is_discarded: bool = False
    """Whether the problem is with the tests, and not a failure of the tester."""
    lacked_budget: bool = False
    red_base: str | None = None
    """The commit on which no test gate passed, if that is why the tester was not run."""
    are_added: bool = False
    """Whether the operator has had them added to the change."""

    @property
    def are_usable(self) -> bool:
        return bool(self.gates)

    @property
    def summary(self) -> str:
        count = f"{len(self.files)} file{'s' * (len(self.files) != 1)}"
        return self.problem or f"{count} of tests, failing on the base"
