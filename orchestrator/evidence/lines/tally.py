"""What is known so far of each changed line."""

from collections.abc import Iterator
from typing import Literal

from orchestrator.domain.evidence import Evidence, UncheckedLines
from orchestrator.domain.model import Model
from orchestrator.domain.text import one_line
from orchestrator.evidence.lines.hunks import FileChange
from orchestrator.evidence.lines.parts import Part
from orchestrator.evidence.lines.plan import Experiment, Plan

_Status = Literal["pinned", "unchecked", "untried"]


class Answer(Model):
    outcome: Literal["noticed", "unnoticed", "unknown"]
    what: str = ""
    """What the tests pass with, if it went unnoticed."""
    names: tuple[str, ...] = ()
    """The experiment's."""


class Tally:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._changed = {file.path: {line for hunk in file.hunks for line in hunk.lines} for file in plan.files}
        self._unchecked: dict[str, dict[int, str]] = {file.path: {} for file in plan.files}
        self._pinned: set[Part] = set()
        self.answers: dict[str, Answer] = {}

    def record(self, experiment: Experiment, answer: Answer) -> None:
        self.answers[experiment.key] = answer
        if answer.outcome == "noticed" and experiment.part:
            self._pinned.add(experiment.part)
        elif answer.outcome == "unnoticed":
            for line in self._lines(experiment):
                self._unchecked[experiment.file.path].setdefault(line, f"the tests pass with {answer.what}")

    def is_settled(self, experiment: Experiment) -> bool:
        """Whether running it could add nothing."""
        if experiment.key in self.answers or experiment.part in self._pinned:
            return True
        unchecked = self._unchecked[experiment.file.path]
        return all(line in unchecked for line in self._lines(experiment))

    def _lines(self, experiment: Experiment) -> list[int]:
        path, span = experiment.file.path, experiment.span
        return [line for line in experiment.file.after.wanted_in(span) if line in self._changed[path]] or [span.start]

    def add_to(self, evidence: Evidence, why_incomplete: str = "") -> Evidence:
        unchecked: list[UncheckedLines] = []
        unread = sum(len(new) for file in self._plan.unread for _, new in file.runs)
        counts = {"pinned": 0, "unchecked": 0, "untried": unread}
        for file in self._plan.files:
            details = dict(self._unchecked[file.path])
            for status in self._statuses(file, details).values():
                counts[status] += 1
            unchecked += _ranges(file, details)
        return evidence.but(
            unchecked=tuple(unchecked),
            pinned_lines=counts["pinned"],
            untried_lines=counts["untried"],
            complete=not why_incomplete,
            why_incomplete=why_incomplete,
        )

    def _statuses(self, file: FileChange, details: dict[int, str]) -> dict[int, _Status]:
        """A line is as weak as its weakest part. One that only holds others, such as a class's first, follows them."""
        parts = self._plan.parts[file.path]
        statuses: dict[int, _Status] = {line: "unchecked" for line in details if line in self._changed[file.path]}
        for part in parts:
            if part.mutations or part in self._pinned:
                for line in part.lines:
                    if statuses.get(line, "pinned") == "pinned":
                        statuses[line] = "pinned" if part in self._pinned else "untried"
        for part in reversed(parts):
            if rest := [line for line in part.lines if line not in statuses]:
                inside = [line for line in file.after.wanted_in(part.span) if line in statuses]
                found = {statuses[line] for line in inside}
                status: _Status = "pinned" if part.holds_others and "pinned" in found else "untried"
                if found == {"unchecked"}:
                    status = "unchecked"
                    details |= dict.fromkeys(rest, details[inside[0]])
                statuses |= dict.fromkeys(rest, status)
        return statuses


def _ranges(file: FileChange, details: dict[int, str]) -> Iterator[UncheckedLines]:
    """Lines with the same detail are one range if nothing but brackets is between them.

    In code that was too large to parse, blank lines and comments do not part them either, or there would be thousands.
    """
    source = file.after

    def joins(line: int) -> bool:
        return line not in source.code_lines and bool(source.tokens.get(line) or not file.is_taken_apart)

    ranges: list[list[int]] = []
    for line in sorted(details):
        between = range(ranges[-1][-1] + 1, line) if ranges and details[ranges[-1][-1]] == details[line] else None
        if between is not None and all(map(joins, between)):
            ranges[-1].append(line)
        else:
            ranges.append([line])
    for lines in ranges:
        yield UncheckedLines(file=file.path, line=lines[0], end_line=lines[-1], detail=one_line(details[lines[0]], 200))
