"""Repairs the small errors in a reply whose meaning is certain. Anything else is left for the schema to refuse."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.review.extraction import Json, normalize_enum, normalize_status

_SEVERITIES = {"blocker": "blocking", "critical": "blocking", "warn": "warning", "nitpick": "nit"}
_PRIOR_STATES = {"resolved": "fixed", "open": "still_present", "not_fixed": "still_present"}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_LISTS_OF_TEXT = (
    "coverage", "tried", "withdrawn", "risk_review_flags", "permission_violations", "downstream", "decisions",
)  # fmt: skip
_RANGE = re.compile(r"L?(\d{1,9})(?:\s*[-\u2013]\s*L?(\d{1,9}))?")
_PATH_AND_LINE = re.compile(rf"(.+?)(?::|#(?=L))({_RANGE.pattern})(?::\d+)?")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Paths:
    """Turns the paths that an agent writes into paths from the repository's root."""

    files: Collection[str] = ()
    roots: Sequence[str] = ()
    """The absolute paths at which the agent saw the checkout."""

    def normalize(self, path: str) -> str:
        if path in self.files:
            return path
        path = path.strip().strip("`").removeprefix("file://").replace("\\", "/")
        for root in self.roots:
            path = path.removeprefix(root.rstrip("/") + "/")
        parts = [part for part in path.split("/") if part not in ("", ".")]
        absolute = path.startswith("/") or path[1:3] == ":/"
        # An absolute path may lose any prefix; a relative one only a diff's a/ or b/.
        cuts = range(len(parts)) if absolute else range(2 if parts[:1] in (["a"], ["b"]) else 1)
        known = (tail for cut in cuts if (tail := "/".join(parts[cut:])) in self.files)
        return next(known, path if absolute else "/".join(parts))


def normalize(raw: Json, paths: Paths) -> Json:
    reply: Json = _without_nulls(raw)
    _repair(reply, "status", normalize_status)
    _repair(reply, "round", _number)
    _repair(reply, "net_lines_removable", _number)
    for key in _LISTS_OF_TEXT:
        _repair(reply, key, lambda text: [] if normalize_enum(text) in ("", "none") else [text])
    for key in ("coverage", "files"):
        if isinstance(reply.get(key), list):
            reply[key] = [paths.normalize(path) if isinstance(path, str) else path for path in reply[key]]
    for evidence in _objects(reply, "evidence"):
        _repair_location(evidence, paths)
    if isinstance(reply.get("decisions"), list):
        reply["decisions"] = [_sentence(decision) for decision in reply["decisions"]]
    for finding in _objects(reply, "findings"):
        _repair(finding, "severity", lambda text: _SEVERITIES.get(normalize_enum(text), normalize_enum(text)))
        _repair(finding, "category", lambda text: normalize_enum(text).upper())
        _repair(finding, "defect", lambda text: normalize_enum(text).replace("_", "-"))
        _repair_id(finding, "id", "F")
        _repair_location(finding, paths)
        if not (any(repro.values()) if isinstance(repro := finding.get("repro"), dict) else repro):
            finding.pop("repro", None)
        for reference in _objects(finding, "rule_refs"):
            _repair(reference, "source", paths.normalize)
        if isinstance(finding.get("accepted_by"), dict):
            _repair(finding["accepted_by"], "source", paths.normalize)
    for answer in _objects(reply, "criteria"):
        _repair(answer, "met", lambda text: _BOOLEANS.get(normalize_enum(text), text))
        _repair_id(answer, "id", "C")
        _repair_location(answer, paths)
    for answer in _objects(reply, "prior"):
        _repair(answer, "state", lambda text: _PRIOR_STATES.get(normalize_enum(text), normalize_enum(text)))
        _repair_id(answer, "id", "F")
        _repair_location(answer, paths)
    for dispute in _objects(reply, "disputes"):
        _repair_id(dispute, "finding", "F")
    return reply


def _without_nulls(value: Any, depth: int = 0) -> Any:
    """A copy without null members or invalid characters. It is cut off at a depth below which no field is read."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value).replace("\0", "\ufffd")
    if isinstance(value, dict):
        return {k: _without_nulls(v, depth + 1) for k, v in value.items() if v is not None and depth < 8}
    if isinstance(value, list):
        return [_without_nulls(item, depth + 1) for item in value if depth < 8]
    return value


def _objects(parent: Json, key: str) -> list[Json]:
    items = parent.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _repair(parent: Json, key: str, repair: Callable[[str], object]) -> None:
    if isinstance(parent.get(key), str):
        parent[key] = repair(parent[key])


def _repair_id(parent: Json, key: str, letter: str) -> None:
    if match := re.fullmatch(r"\W*([A-Za-z]?)-?(\d{1,9})\W*", str(parent.get(key))):
        parent[key] = f"{match[1].upper() or letter}{int(match[2])}"


def _number(text: str) -> object:
    return int(text) if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text) else text


def _sentence(decision: object) -> object:
    if isinstance(decision, dict):
        return "; ".join(f"{key}: {value}" for key, value in decision.items())
    return decision


def _repair_location(parent: Json, paths: Paths) -> None:
    file = parent.get("file")
    if isinstance(file, str) and file not in paths.files and (match := _PATH_AND_LINE.fullmatch(file)):
        parent["file"] = match[1]
        parent.setdefault("line", match[2])
    _repair(parent, "file", paths.normalize)
    if isinstance(line := parent.get("line"), str) and (match := _RANGE.fullmatch(line.strip())):
        parent["line"] = int(match[1])
        if match[2]:
            parent.setdefault("end_line", int(match[2]))
    _repair(parent, "end_line", _number)
    for key in ("file", "line", "end_line"):
        if parent.get(key) in ("", 0):
            del parent[key]
