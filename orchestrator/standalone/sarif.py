"""A review as SARIF 2.1.0, for code scanning and editors."""

import hashlib
from importlib.metadata import version
from urllib.parse import quote

from orchestrator.standalone import wording
from orchestrator.views.documents import Json

_LEVELS = {"blocking": "error", "warning": "warning", "nit": "note"}


def sarif(document: Json) -> Json:
    findings = [finding for review in wording.reviews(document) for finding in wording.open_findings(review)]
    problems = [document["error"]["message"]] if document["error"] else []
    if document["coverage"] and not document["coverage"]["complete"]:
        problems.append("The review is incomplete.")
    rules = [{"id": rule} for rule in sorted(set(map(_rule, findings)))]
    run = {
        "tool": {"driver": {"name": "agent-flow", "version": version("agent-flow"), "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": not problems,
                "toolExecutionNotifications": [{"level": "error", "message": _message(text)} for text in problems],
            }
        ],
        "properties": {key: document[key] for key in ("verdict", "error", "target", "coverage")},
    }
    # An empty list would say that the code was read and is clean, and would close every earlier alert.
    return {
        "version": "2.1.0",
        "runs": [run | {"results": list(map(_result, findings))} if document["target"] else run],
    }


def _rule(finding: Json) -> str:
    defects = (report.get("defect") for report in finding["reports"])
    return str(next(filter(None, defects), finding["category"].lower()))


def _message(text: str) -> Json:
    """Square brackets could make a link of an agent's words."""
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}


def _result(finding: Json) -> Json:
    first = finding["reports"][0]
    identity = (finding["file"], _rule(finding), first.get("symbol") or first["issue"])
    result = {
        "ruleId": _rule(finding),
        "level": _LEVELS[finding["severity"]],
        "message": _message("\n".join([finding["issue"], *wording.details(finding)])),
        "partialFingerprints": {"agentFlowFinding/v1": hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]},
        "properties": {"id": finding["id"], "found_by": finding["found_by"], "tags": wording.marks(finding)},
    }
    if finding["file"] is None:
        return result
    location: Json = {"artifactLocation": {"uri": quote(finding["file"])}}
    if line := finding["line"]:
        ends = (report.get("end_line", line) for report in finding["reports"] if report.get("line") == line)
        location["region"] = {"startLine": line, "endLine": max(ends, default=line)}
    return result | {"locations": [{"physicalLocation": location}]}
