"""Validates a planner's reply, and compares a change with its plan."""

from collections.abc import Iterable, Iterator

from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.task_text import MAX_CRITERIA
from orchestrator.review.citations import ReadVersions, location_error

MAX_PARTS = 10
_REQUIRED_KEYS = {
    "planned": ("steps", "files"),
    "needs_human": ("question",),
    "already_done": ("evidence",),
    "split": ("parts",),
}


def contradictions(report: PlannerReport) -> Iterator[str]:
    """The errors in a plan that can be found without knowing its task."""
    missing = (key for key in _REQUIRED_KEYS[report.status] if not getattr(report, key))
    yield from (f"The status is `{report.status}`, but `{key}` is empty." for key in missing)
    for path in report.files or ():
        if path.startswith("/") or ".." in path.split("/"):
            yield f"`files` names {path}, which is not inside the repository."
    parts = (report.parts or ()) if report.status == "split" else ()
    if parts and not 2 <= len(parts) <= MAX_PARTS:
        yield f"A split has from 2 to {MAX_PARTS} parts."
    if any(len(criteria or ()) > MAX_CRITERIA for criteria in (report.criteria, *(part.criteria for part in parts))):
        yield f"A task has {MAX_CRITERIA} criteria at most, and a good one has a handful."
    for number, part in enumerate(parts, 1):
        if not part.criteria:
            yield f"Part {number} has no criteria."
        if not all(1 <= earlier < number for earlier in part.after or ()):
            yield f"Part {number} may come only after earlier parts, counted from 1."


def faults(report: PlannerReport, versions: ReadVersions, *, needs_criteria: bool) -> Iterator[str]:
    yield from contradictions(report)
    if report.status == "planned" and needs_criteria and not report.criteria:
        yield "The task has no criteria of its own, so `criteria` must give some."
    errors = (location_error(seen.file, seen.line, None, versions) for seen in report.evidence or ())
    yield from (f"In `evidence`: {error}" for error in errors if error)


def drift(plan: PlannerReport, changed: Iterable[str]) -> dict[str, list[str]]:
    """The changed files that the plan did not name, and the reverse. A folder in the plan covers all its files."""
    planned, paths = [path.rstrip("/") for path in plan.files or ()], list(changed)

    def contains(entry: str, path: str) -> bool:
        return f"{path}/".startswith(f"{entry}/")

    return {
        "unplanned": [path for path in paths if not any(contains(entry, path) for entry in planned)],
        "untouched": [entry for entry in planned if not any(contains(entry, path) for path in paths)],
    }
