"""What agents reply. The published JSON Schemas are generated from these models."""

from typing import Annotated, Literal

from pydantic import Field

from orchestrator.domain.model import Model

Severity = Literal["blocking", "warning", "nit"]
SEVERITIES: tuple[Severity, ...] = ("blocking", "warning", "nit")
Category = Literal["IMPL_ERROR", "SPEC_ERROR", "ARCH_ERROR"]
Text = Annotated[str, Field(min_length=1)]
Line = Annotated[int, Field(ge=1)]


class RuleRef(Model):
    """A project rule that a finding rests on."""

    source: str = Field(description="The path of the file that states the rule.")
    quote: Text = Field(description="Words from that file, letter for letter.")
    rule: str | None = Field(None, description="The rule's heading or number.")


class Repro(Model):
    """The defect is there while the script exits non-zero and prints the text."""

    run: str = Field(description="A script for /bin/sh, run in the repository's root with no network.")
    shows: str = Field(description="Text in its output, letter for letter.")


class ReportedFinding(Model):
    """One defect."""

    severity: Severity
    category: Category
    issue: Text = Field(description="What is wrong.")
    evidence: Text = Field(description="The code, or the input and outcome, that shows it.")
    file: str | None = Field(None, description="Relative to the repository's root.")
    line: Line | None = None
    end_line: Line | None = None
    suggestion: str | None = None
    replacement: str | None = Field(None, description="The exact new text of line to end_line. Empty deletes them.")
    symbol: str | None = Field(None, description="The enclosing function or class.")
    defect: str | None = Field(None, description="A short kebab-case class, such as off-by-one.")
    repro: Repro | None = None
    rule_refs: tuple[RuleRef, ...] | None = None
    test_coverage: str | None = Field(
        None, description="Why no test catches it: no-test, mock-bypass or missing-assertion, then a few words."
    )
    accepted_by: RuleRef | None = Field(None, description="Only if a recorded design decision wants it this way.")
    id: str | None = Field(None, description="Only when this repeats an earlier finding: its id.")
    new_evidence: str | None = Field(
        None, description="Only when raising a dismissed finding again: what was not known then."
    )

    @property
    def stops_approval(self) -> bool:
        return self.accepted_by is None and (self.severity == "blocking" or self.category != "IMPL_ERROR")


class CriterionAnswer(Model):
    """Whether the change meets one acceptance criterion."""

    met: bool
    id: str | None = None
    criterion: str | None = None
    evidence: str | None = None
    file: str | None = Field(None, description="Where it is implemented.")
    line: Line | None = None

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part)


class PriorAnswer(Model):
    """What became of an earlier finding."""

    id: str
    state: Literal["fixed", "still_present", "moved", "withdrawn"]
    evidence: str | None = None
    file: str | None = Field(None, description="For `moved`: where it is now.")
    line: Line | None = None

    @property
    def persists(self) -> bool:
        return self.state in ("still_present", "moved")


class StaleClaim(Model):
    """Something that the project's guidance says and this change makes untrue."""

    file: str
    claim: str
    reality: str


class ChainAnswer(Model):
    """Whether the recent fixes to these files keep patching one root cause."""

    same_root: bool
    assessment: Text = Field(description="The root cause and where to mend it once; or why the fixes are unrelated.")


class Trace(Model):
    """What a reviewer followed beyond the diff."""

    symbols: tuple[str, ...] | None = Field(None, description="Each changed symbol, with the callers that you read.")
    records: tuple[str, ...] | None = Field(None, description="Each record written, with its other fields' readers.")
    contracts: tuple[str, ...] | None = Field(None, description="Each boundary whose other side you read.")
    worst_case: str | None = Field(None, description="The one thing most likely to stop this from shipping.")


class ReviewerReport(Model):
    """A reviewer's reply. Null means absent."""

    status: Literal["approved", "request_changes", "block"]
    round: Line
    summary: Text
    findings: tuple[ReportedFinding, ...]
    criteria: tuple[CriterionAnswer, ...]
    coverage: tuple[str, ...] | None = Field(None, description="The changed files that you inspected.")
    prior: tuple[PriorAnswer, ...] | None = Field(None, description="An answer for each open finding.")
    tried: tuple[str, ...] | None = Field(None, description="Ways you tried to break it, and the outcome.")
    withdrawn: tuple[str, ...] | None = Field(None, description="Ids of earlier findings that were wrong.")
    context_stale_flags: tuple[StaleClaim, ...] | None = None
    risk_review_flags: tuple[str, ...] | None = Field(None, description="Name each new dependency here.")
    net_lines_removable: int | None = Field(None, description="Accepted, but neither asked for nor used.")
    permission_violations: tuple[str, ...] | None = None
    downstream: tuple[str, ...] | None = Field(None, description="What other work this change affects.")
    wrong_tests: str | None = Field(None, description="If the tester's tests fail, and are wrong: why.")
    trace: Trace | None = None
    patch_chain: ChainAnswer | None = None


class CriterionClaim(Model):
    """How the change meets one acceptance criterion."""

    id: str | None = None
    criterion: str | None = None
    met: bool | None = None
    evidence: str | None = None
    tests: tuple[str, ...] | None = Field(None, description="The names of the tests that show it.")


class Dispute(Model):
    """Why a finding is wrong."""

    finding: str = Field(description="Its id, such as F1.")
    evidence: Text


class ImplementerReport(Model):
    """An implementer's reply. Null means absent."""

    status: Literal["ready_for_review", "needs_human"]
    summary: Text = Field(description="The whole change and its reason, fit for a commit message's body.")
    commit_message: str | None = Field(
        None, description="In the style of the log. If it is only a subject, the summary becomes its body."
    )
    criteria: tuple[CriterionClaim, ...] | None = None
    refactor: bool | None = Field(None, description="True only if no behaviour changes, so no test can fail before.")
    decisions: tuple[str, ...] | None = None
    disputes: tuple[Dispute, ...] | None = None
    category: str | None = Field(None, description="For needs_human: SPEC_ERROR, ARCH_ERROR or a short label.")
    question: str | None = Field(None, description="For needs_human: what the operator must decide.")


class VerifierReport(Model):
    """The reply of an agent that tried to refute a finding."""

    status: Literal["confirmed", "refuted"]
    evidence: Text
