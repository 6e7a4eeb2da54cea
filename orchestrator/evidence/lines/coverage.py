"""Reads which lines never ran from a coverage report: lcov, Cobertura, coverage.py's JSON, Istanbul's or Go's.

A report is only a hint. It misses code that ran in another process, so an experiment always checks what it says.
"""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from xml.etree import ElementTree

from orchestrator.evidence.lines.mutation import Splice, apply
from orchestrator.evidence.lines.plan import Experiment, Plan, mutant

_USUAL = (
    "coverage.xml coverage.json coverage.lcov lcov.info cobertura.xml coverage.out cover.out c.out coverage.txt"
    " coverage/lcov.info coverage/coverage-final.json coverage/cobertura-coverage.xml"
)
_NAMED = re.compile(r"[^\s=:'\"]+\.(?:xml|json|info|lcov|out|cov|txt|coverprofile)\b")
_GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", re.MULTILINE)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, ElementTree.ParseError)

_Count = tuple[str, int, int, bool]
"""A file, a first and a last line, and whether they ran."""


def report_paths(command: str, folder: str | None) -> list[str]:
    """Where a gate may have left one."""
    found = (
        posixpath.normpath(posixpath.join(folder or "", name)) for name in _NAMED.findall(command) + _USUAL.split()
    )
    return [path for path in dict.fromkeys(found) if not path.startswith(("/", "../"))]


def lines_never_run(report: bytes, line_counts: dict[str, int]) -> dict[str, set[int]]:
    """For those files. Nothing is known from a report that cannot be read."""
    ran: dict[str, set[int]] = {path: set() for path in line_counts}
    missed: dict[str, set[int]] = {path: set() for path in line_counts}
    known: dict[str, str | None] = {}
    try:
        for name, first, last, has_run in _counts(report.decode(errors="replace")):
            if name not in known:
                known[name] = _match(name, line_counts)
            if path := known[name]:
                (ran if has_run else missed)[path].update(range(max(first, 1), min(last, line_counts[path]) + 1))
    except _MALFORMED:
        return {}
    return {path: lines for path in missed if (lines := missed[path] - ran[path])}


def never_run(plan: Plan, lines: Mapping[str, set[int]]) -> list[Experiment]:
    """The experiments on statements that begin on those lines, but for any that overlaps another."""
    found, ends = [], dict.fromkeys(lines, 0)
    statements = [each for each in plan.experiments if each.part and not each.part.is_block and not each.is_revert]
    for experiment in sorted(statements, key=lambda each: (each.span.start, -each.span.stop)):
        path, span = experiment.file.path, experiment.span
        if span.start in lines.get(path, ()) and span.start >= ends[path]:
            found.append(experiment)
            ends[path] = span.stop
    return found


def all_at_once(experiments: Sequence[Experiment]) -> dict[str, bytes]:
    """With each one's last mutation, which is the surest to build."""
    files = {experiment.file.path: experiment.file for experiment in experiments}
    splices: dict[str, list[Splice]] = {path: [] for path in files}
    for experiment in experiments:
        splices[experiment.file.path] += experiment.mutations[-1].splices
    return {path: mutant(file, splices[path]) or apply(file.new_content, splices[path]) for path, file in files.items()}


def _match(name: str, paths: Collection[str]) -> str | None:
    """A report may name a file from the root of the disk, by its import path, or from a folder such as src/."""
    name = f"/{posixpath.normpath(name)}"
    longer = [path for path in paths if f"/{path}".endswith(name)]
    shorter = [path for path in paths if name.endswith(f"/{path}")]
    return max(shorter, key=len) if shorter else longer[0] if len(longer) == 1 else None


def _counts(report: str) -> Iterator[_Count]:
    start = report.lstrip()[:5]
    if start == "mode:":
        return ((m[1], int(m[2]), int(m[3]), m[4] != "0") for m in _GO_BLOCK.finditer(report))
    return (_cobertura if start.startswith("<") else _json if start.startswith("{") else _lcov)(report)


def _lcov(report: str) -> Iterator[_Count]:
    name = ""
    for line in report.splitlines():
        if line.startswith("SF:"):
            name = line[3:]
        elif line.startswith("DA:"):
            number, hits, *_ = line[3:].split(",")
            yield name, int(number), int(number), hits != "0"


def _cobertura(report: str) -> Iterator[_Count]:
    for file in ElementTree.fromstring(report).iter("class"):
        for line in file.iter("line"):
            number = int(line.attrib["number"])
            yield file.attrib["filename"], number, number, line.attrib["hits"] != "0"


def _json(report: str) -> Iterator[_Count]:
    document = json.loads(report)
    for name, file in document.get("files", document).items():
        for number in file.get("missing_lines", ()):
            yield name, number, number, False
        for key, place in file.get("statementMap", {}).items():
            yield name, place["start"]["line"], place["start"]["line"], file["s"][key] > 0
