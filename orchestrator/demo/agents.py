"""The demo's implementer and reviewer: a `command` harness whose answers are written in advance."""

import json
import os
import time
from pathlib import Path
from typing import Any

_PAUSE_SECONDS = 0.4
_SIZES = '''\
UNITS = ["B", "KB", "MB", "GB"]


def format_size(size):
    """A number of bytes, for people."""
{}'''
_TESTS = """\
import unittest

from sizes import format_size


class FormatSize(unittest.TestCase):
    def test_bytes(self):
        self.assertEqual(format_size(512), "512 B")
"""
_HOLLOW = """
    def test_one_decimal(self):
        self.assertIn("KB", format_size(1536))
"""
_DECIMAL = """
    def test_one_decimal(self):
        self.assertEqual(format_size(1536), "1.5 KB")
"""
_BOUNDARY = """
    def test_boundaries(self):
        self.assertEqual(format_size(1024 * 1024 - 1), "1.0 MB")
        self.assertEqual(format_size(1024), "1.0 KB")
"""
_BYTES = '    if size < 1024:\n        return f"{size} B"\n'
_LOOP = """\
    for unit in UNITS:
        if {test} < 1024 or unit == UNITS[-1]:
            return f"{{size{digits}}} {{unit}}"
        size {divide} 1024
"""


def _version(body: str, tests: str) -> dict[str, str]:
    return {"sizes.py": _SIZES.format(body), "test_sizes.py": tests}


_ALMOST_RIGHT = _BYTES + _LOOP.format(test="size", digits=":.1f", divide="/=")
FILES = [
    _version(_LOOP.format(test="size", digits="", divide="//="), _TESTS),
    _version(_ALMOST_RIGHT, _TESTS + _HOLLOW),
    _version(_ALMOST_RIGHT, _TESTS + _DECIMAL),
    _version(
        _BYTES + _LOOP.format(test="round(size, 1)", digits=":.1f", divide="/="),
        _TESTS + _DECIMAL + _BOUNDARY,
    ),
]
"""The repository before round 1, and after each round."""
_ACTIONS = {
    1: "Editing sizes.py, and adding a test",
    2: 'The test only looked for "KB". Making it check the number',
    3: "Fixing finding F1, and testing the boundary",
}
_SUMMARIES = {
    1: "Show one decimal. All tests pass.",
    2: "Show one decimal, and test the number.",
    3: "Floor division dropped the fraction, so 1536 bytes read as 1 KB. Sizes from 1 KB up now show one "
    "decimal, and the unit is chosen after rounding, so nothing reads as 1024.0 KB.",
}
_CRITERIA = [
    {"id": "C1", "tests": ["test_one_decimal"], "evidence": "The size is divided exactly, and shown with one decimal."},
    {"id": "C2", "tests": ["test_bytes"], "evidence": "A size under 1024 is returned before any division."},
]
_FINDING = {
    "severity": "blocking",
    "category": "IMPL_ERROR",
    "file": "sizes.py",
    "line": 9,
    "symbol": "format_size",
    "defect": "rounding-at-boundary",
    "issue": "The unit is chosen before rounding.",
    "evidence": 'format_size(1048575) gives "1024.0 KB" where "1.0 MB" is meant.',
    "suggestion": "Compare the rounded size with 1024.",
    "repro": {
        "run": "python3 -c \"import sizes; s = sizes.format_size(1048575); print(s); exit(s != '1.0 MB')\"",
        "shows": "1024.0 KB",
    },
}


def _report_progress(what: str) -> None:
    print(what, flush=True)
    time.sleep(_PAUSE_SECONDS)


def implement(round: int) -> dict[str, Any]:
    _report_progress(_ACTIONS[round])
    for name, content in FILES[round].items():
        Path(name).write_text(content)
    claims = [{"id": each["id"], "tests": each["tests"]} for each in _CRITERIA]
    return {"status": "ready_for_review", "summary": _SUMMARIES[round], "criteria": claims}


def review(context: dict[str, Any]) -> dict[str, Any]:
    _report_progress("Reading the diff")
    fixed = bool(context["open_findings"])
    return {
        "status": "approved" if fixed else "request_changes",
        "round": context["round"],
        "summary": "The boundary is fixed and tested." if fixed else "Right, except just under a unit's boundary.",
        "findings": [] if fixed else [_FINDING],
        "criteria": [{"id": each["id"], "met": True, "evidence": each["evidence"]} for each in _CRITERIA],
        "tried": ["1048575 bytes, just under 1 MB"],
        "coverage": context["files"],
        "prior": [{"id": finding["id"], "state": "fixed"} for finding in context["open_findings"]],
    }


if __name__ == "__main__":
    facts = json.loads(Path(os.environ["AGENT_FLOW_PACKET"], "context.json").read_bytes())
    print(json.dumps(implement(facts["round"]) if os.environ["AGENT_FLOW_ROLE"] == "implementer" else review(facts)))
