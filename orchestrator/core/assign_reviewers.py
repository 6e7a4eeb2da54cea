"""Who reviews a change, and which files each of them must cover."""

from collections.abc import Sequence

from orchestrator.domain.changes import RISKS, ChangedFile, Classification
from orchestrator.domain.findings import Ledger
from orchestrator.domain.panels import Assignment, Reviewer, Rules


def reviewers_needed(rules: Rules, classification: Classification) -> list[Reviewer]:
    def is_needed(reviewer: Reviewer) -> bool:
        if reviewer.min_risk and RISKS.index(classification.risk_level) >= RISKS.index(reviewer.min_risk):
            return True
        unconditional = not (reviewer.min_risk or reviewer.triggers)
        return unconditional or any(trigger in classification.triggers for trigger in reviewer.triggers)

    return [reviewer for reviewer in rules.reviewers if is_needed(reviewer)]


def assign(
    rules: Rules, classification: Classification, files: Sequence[ChangedFile], ledger: Ledger
) -> tuple[Assignment, ...]:
    """One assignment for each reviewer and each group of these files."""
    groups = split([file for file in files if file.exempt is None], rules.group_lines)
    home = {path: index for index, paths in enumerate(groups) for path in paths}
    critical = classification.risk_level == "critical"
    return tuple(
        Assignment(
            reviewer=reviewer.name,
            files=paths,
            findings=tuple(f.id for f in ledger if f.is_open and home.get(f.file or "", 0) == index),
            part=index + 1,
            parts=len(groups),
            two_pass=critical if reviewer.two_pass is None else reviewer.two_pass,
        )
        for reviewer in reviewers_needed(rules, classification)
        for index, paths in enumerate(groups)
    )


def split(files: Sequence[ChangedFile], most_lines: int) -> list[tuple[str, ...]]:
    """Divide the files into groups of neighbours, of at most this many changed lines. No file is divided."""
    groups: list[list[str]] = [[]]
    lines = 0
    for file in sorted(files, key=lambda file: file.path.rpartition("/")[::2]):
        size = file.added + file.removed
        if groups[-1] and lines + size > most_lines:
            groups.append([])
            lines = 0
        groups[-1].append(file.path)
        lines += size
    return [tuple(paths) for paths in groups]
