"""The parts of a review's document as sentences, for the terminal and for Markdown alike."""

from collections.abc import Iterator

from orchestrator.domain.evidence import Evidence
from orchestrator.domain.reports import SEVERITIES
from orchestrator.domain.text import listing
from orchestrator.views.documents import Json
from orchestrator.views.evidence import EvidenceView
from orchestrator.views.phrases import counted, evidence_line

_NOT_REVIEWED = {
    "already_approved": "approved already",
    "nothing_new": "no new commits",
    "no_change": "its commits change no file",
    "deleted": "a deletion, which is not reviewed",
    "not_a_branch": "not a branch, so not reviewed",
    "not_reached": "not reviewed yet",
}


def reviews(document: Json) -> list[Json]:
    """A push has one for each branch that needed it. Any other document is its own."""
    if "push" in document:
        return [ref["review"] for ref in document["push"]["refs"] if ref["review"]]
    return [document]


def pushed_refs(push: Json) -> list[str]:
    lines = [
        f"{ref['remote_ref'].removeprefix('refs/heads/')}: "
        + (ref["review"]["verdict"] if ref["review"] else _NOT_REVIEWED[ref["status"]])
        for ref in push["refs"]
    ]
    return lines or ["Nothing is being pushed."]


def facts(document: Json) -> Iterator[str]:
    target, coverage = document["target"], document["coverage"]
    mode = f"Only what changed since {document['since'][:12]} was read" if document["since"] else "A full review"
    cost = "unknown" if document["cost_usd"] is None else f"${document['cost_usd']:.2f}"
    yield f"Reviewed {target['name']}: {target['head'][:12]}, from {target['base'][:12]}."
    yield f"{mode}. Risk: {document['risk']}. Cost: {cost}." + (f" CI: {document['ci']}." if document["ci"] else "")
    groups = f", in {coverage['groups']} groups" if coverage["groups"] > 1 else ""
    yield f"Covered {len(coverage['covered'])} of {counted(len(coverage['files']), 'changed file')}{groups}."
    for key, words in (("missing", "Not covered"), ("skipped", "Skipped by design"), ("left_out", "Left out")):
        if coverage[key]:
            yield f"{words}: {listing(coverage[key], 20)}."
    if document["focus"]:
        yield f"Focus: {document['focus']}"


def open_findings(document: Json) -> list[Json]:
    """The gravest first, and then what more reviewers saw."""
    found = (finding for finding in document["findings"] if finding["state"] in ("open", "disputed"))
    return sorted(found, key=lambda finding: (SEVERITIES.index(finding["severity"]), -len(finding["found_by"])))


def place(entry: Json) -> str:
    return ":".join(str(part) for part in (entry["file"], entry["line"]) if part)


def marks(finding: Json) -> list[str]:
    applying = {
        finding["category"]: finding["category"] != "IMPL_ERROR",
        "spec-accepted": finding["spec_accepted"],
        "partial-review": finding["partial_review"],
        "unverified": finding["unverified"],
        "rejected before, with new evidence now": finding["state"] == "disputed",
        f"where {listing(finding['same_place_as'])} was": finding["same_place_as"],
        str(finding["prior"]).replace("_", " "): finding["prior"],
    }
    return [mark for mark, applies in applying.items() if applies]


def details(finding: Json) -> Iterator[str]:
    """Each reviewer's latest words."""
    for report in {report["reviewer"]: report for report in finding["reports"]}.values():
        own_words = "" if report["issue"] == finding["issue"] else f"{report['issue']} "
        yield f"{report['reviewer']}: {own_words}{report['evidence']}"
        for key, label in (("suggestion", "Fix"), ("test_coverage", "Tests"), ("new_evidence", "New evidence")):
            if key in report:
                yield f"{label}: {report[key]}"
        yield from (f'Rule, in {ref["source"]}: "{ref["quote"]}"' for ref in report.get("rule_refs", ()))
        if decision := report.get("accepted_by"):
            yield f'Decided, in {decision["source"]}: "{decision["quote"]}"'
    for script in finding["scripts"]:
        yield f"Repro, {script['summary']}"
        yield f"Run: {script['run']}"
        yield f"Shows: {script['shows']}"


def sections(document: Json) -> dict[str, list[str]]:
    """All that follows the open findings."""
    trace, findings = document["trace_log"], document["findings"]
    rejected = [finding["id"] for finding in findings if finding["state"] == "dismissed" and not finding["rule"]]
    return {
        "Earlier findings": [
            *(f"{f['id']} {f['prior'].replace('_', ' ')}: {f['issue']}" for f in findings if f["prior"]),
            *([f"Rejected, and not shown again: {listing(rejected, 50)}."] if rejected else []),
        ],
        "Refuted by a verifier": [f"{f['id']}: {f['issue']}" for f in findings if f["state"] == "refuted"],
        "Gates": list(map(_gate, document["gates"])),
        "Evidence": list(_evidence(document["evidence"])),
        "Criteria": list(map(_criterion, document["criteria"])),
        "Patch chain": list(_chain(document["patch_chain"])),
        "Notes": [note for note in document["notes"] if note != document["caveat"]],
        "Reviewers": [
            f"{r['name']}: "
            + (f"no complete review. {r['failure']}" if r["failure"] else f"{r['status']}. {r['summary']}")
            for r in document["reviewers"]
        ],
        "Trace log": [
            *trace["scenarios_considered"],
            f"checklists: {', '.join(trace['domains_loaded']) or 'none matched'}",
            *(f"rules: {rule['path']}{' (cut)' * rule['truncated']}" for rule in trace["project_rules_loaded"]),
            *(f"{kind}: {text}" for kind in ("symbols", "records", "contracts", "worst_case") for text in trace[kind]),
        ],
    }


def _gate(gate: Json) -> str:
    detail = f": {gate['detail']}" if gate["detail"] else ""
    return f"{gate['name']} {gate['outcome']}{', on the base too' * gate['on_base']}{detail}"


def _evidence(evidence: Json | None) -> Iterator[str]:
    if evidence is None:
        return
    view = EvidenceView(Evidence.model_validate(evidence))
    yield from (statement.text for statement in view.statements)
    yield from (f"{test.name}: {test.result}" for test in view.other_tests[:10])
    yield from (f"No test notices {row.place}: {row.reason}" for row in view.unchecked)


def _criterion(criterion: Json) -> str:
    met = {True: "met", False: "NOT MET", None: "not judged"}[criterion["met"]]
    proof = evidence_line(place(criterion), criterion["evidence"]) if criterion["met"] is not None else ""
    return f"{criterion['id']} [{met}] {criterion['text']}" + (f" ({proof})" if proof else "")


def _chain(chain: Json | None) -> Iterator[str]:
    if chain:
        conclusions = {
            True: "These fixes share one root cause: refactor, rather than add another guard.",
            False: "The fixes have different causes.",
            None: "No reviewer said whether the fixes share a cause.",
        }
        yield f"{conclusions[chain['detected']]} Signals: {', '.join(chain['signals'])}."
        yield from (f"{name}: {text}" for name, text in chain["assessments"].items())
