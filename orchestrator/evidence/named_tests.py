"""Matches the tests that an implementer names for each criterion, in any runner's spelling, to those that were run."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.domain.evidence import CriterionTests, NewTestResult
from orchestrator.domain.reports import CriterionClaim
from orchestrator.domain.specs import Criterion
from orchestrator.evidence.output import is_same_file

_FILE = re.compile(r"[\w./@-]+\.(?:py|go|rs|[cm]?[jt]sx?)(?![\w.])")
_MAX_PER_CRITERION = 20


def names_in(claims: Iterable[CriterionClaim]) -> list[str]:
    return [name for claim in claims for name in (claim.tests or ())[:_MAX_PER_CRITERION]]


def file_in(name: str) -> str | None:
    return found[0].removeprefix("./") if (found := _FILE.search(name)) else None


def matching(name: str, tests: Sequence[NewTestResult]) -> list[NewTestResult]:
    """Those that it spells out the most of. A file's path by itself names all of its tests."""
    file = file_in(name)
    in_file = [test for test in tests if not (file and test.file) or is_same_file(file, test.file)]
    rest = _FILE.sub("", name, count=1)
    if file and not rest.strip():
        return [test for test in in_file if test.file]

    def spelled(test: NewTestResult) -> tuple[int, int]:
        parts = [len(part) * _has_word(rest, part) for part in test.name.split(" > ")]
        return parts[-1], sum(parts)

    best = max(map(spelled, in_file), default=(0, 0))
    return [test for test in in_file if best[0] and spelled(test) == best]


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def by_criterion(
    criteria: Sequence[Criterion], claims: Sequence[CriterionClaim], tests: Sequence[NewTestResult]
) -> tuple[CriterionTests, ...]:
    """A name that matches no test is kept, with no outcomes."""
    found = []
    for criterion in criteria:
        names = names_in(c for c in claims if c.id == criterion.id or (not c.id and c.criterion == criterion.text))
        results = (test for name in names for test in matching(name, tests) or [NewTestResult(name=name[:300])])
        if names:
            found.append(CriterionTests(id=criterion.id, tests=tuple(dict.fromkeys(results))[:_MAX_PER_CRITERION]))
    return tuple(found)
