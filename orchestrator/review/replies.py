"""From an agent's final message to a checked report. `agent-flow validate` and the supervisor share this."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, TypeVar, get_args

import pydantic

from orchestrator.domain.model import Model
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.reports import ImplementerReport, ReviewerReport, VerifierReport
from orchestrator.domain.text import listing, one_line
from orchestrator.review import plans
from orchestrator.review.extraction import Json, Malformed, extract
from orchestrator.review.normalize import Paths, normalize
from orchestrator.review.schemas import MODELS, published

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_COMPLAINTS = 20
Report = TypeVar("Report", bound=Model)


def read_reply(name: str, message: str) -> Model:
    """Parse a role's reply and run every check that needs no task. Raises Malformed."""
    if name == "reviewer":
        report = parse(ReviewerReport, message)
        if complaints := list(contradictions(report)):
            raise Malformed(*complaints)
        return report
    if name == "planner":
        plan = parse(PlannerReport, message)
        if complaints := list(plans.contradictions(plan)):
            raise Malformed(*complaints)
        return plan
    return read_implementer(message) if name == "implementer" else parse(VerifierReport, message)


def parse(model: type[Report], message: str, paths: Paths | None = None) -> Report:
    """Extract, repair, and validate against the published schema."""
    reply = normalize(extract(message, get_args(model.model_fields["status"].annotation)), paths or Paths())
    # The schema is made from the model, so it accepts whatever the model does without converting any value.
    with suppress(ValueError, RecursionError):
        return model.model_validate_json(json.dumps(reply), strict=True)
    return _judged_by_schema(model, reply)


def _judged_by_schema(model: type[Report], reply: Json) -> Report:
    """Its complaints are in the terms that the agent was given. Its library is large, and most replies have none."""
    from jsonschema import Draft202012Validator

    schema = published(next(name for name, known in MODELS.items() if known is model))
    errors = islice(Draft202012Validator(schema).iter_errors(reply), _MAX_COMPLAINTS)
    if complaints := [_complaint(error) for error in errors]:
        raise Malformed(*complaints)
    try:
        return model.model_validate(reply)
    except pydantic.ValidationError as error:  # JSON Schema takes 1e30 for an integer.
        raise Malformed(*(f"In {'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())) from None


def _complaint(error: "ValidationError") -> str:
    where = error.json_path.removeprefix("$").removeprefix(".") or "the reply"
    return f"In {where}: {one_line(error.message, 300)}."


def read_implementer(message: str, open_findings: Collection[str] | None = None) -> ImplementerReport:
    report = parse(ImplementerReport, message)
    disputed = [dispute.finding for dispute in report.disputes or ()]
    if open_findings is not None and (unknown := [name for name in disputed if name not in open_findings]):
        valid = listing(open_findings, 50) or "none"
        raise Malformed(f"`disputes` names {listing(unknown)}, but the open findings are: {valid}.")
    return report


def contradictions(report: ReviewerReport) -> Iterator[str]:
    """Where a reviewer's status does not follow from the rest of its own reply."""
    unmet = [answer.id or answer.criterion or "?" for answer in report.criteria if not answer.met]
    if report.status == "approved":
        for index, finding in enumerate(report.findings):
            if finding.stops_approval:
                kind = finding.severity if finding.category == "IMPL_ERROR" else finding.category
                yield f"The status is `approved`, but findings[{index}] is `{kind}`."
        if unmet:
            yield f"The status is `approved`, but these criteria are not met: {listing(unmet)}."
        if report.permission_violations:
            yield "The status is `approved`, but `permission_violations` is not empty."
    elif report.status == "request_changes":
        persists = any(answer.persists for answer in report.prior or ())
        if not (report.findings or unmet or persists or report.permission_violations):
            yield (
                "The status is `request_changes`, but there is no reason: no finding, "
                "no unmet criterion and no earlier finding that is still present."
            )
