"""How many tests ran, by the summaries that test runners print. Skipped tests do not count."""

import re
from collections.abc import Callable

from orchestrator.evidence.output import plain_text, results_in, runners_in

_Counter = Callable[[str], int | None]
"""None if its runner's summary is not in the output. With several, as from tox or a workspace, their sum."""


def _summary(line: str, *, ran: str = r"(\d+)", less: str | None = None, none: str | None = None) -> _Counter:
    """Adds up each `ran` within each `line`, less each `less` in the output. `none` is how it says that it had none."""

    def count(output: str) -> int | None:
        lines = [match[0] for match in re.finditer(line, output, re.MULTILINE)]
        if not lines:
            return 0 if none and re.search(none, output, re.MULTILINE) else None
        skipped = re.findall(less, output, re.MULTILINE) if less else []
        total = sum(int(number) for text in lines for number in re.findall(ran, text, re.MULTILINE))
        return max(0, total - sum(int(number) if number.isdecimal() else 1 for number in skipped))

    return count


def _go(output: str) -> int | None:
    """Without -v it names only its packages."""
    if tests := [result for result in results_in(output, ["go"]) if not result.suites]:
        return sum(result.outcome != "skipped" for result in tests)
    packages = re.findall(r"^(?:ok  |\?   |FAIL)\t\S+\s.*", output, re.MULTILINE)
    return 0 if packages and all(re.search(r"\[no test(s to run| files)\]", line) for line in packages) else None


_PASSED_OR_FAILED = r"(\d+) x?(?:passed|failed)"
_STARTING_OTHERS = (
    _summary(  # CTest
        r"^\d+% tests passed.* out of \d+$",
        ran=r"out of (\d+)",
        less=r"^\s+\d+ - .* \((Skipped)\)",
        none=r"^No tests were found!!!",
    ),
    _summary(  # Meson
        r"^Ok: +\d+ *\n(?:[A-Z][\w ]+: +\d+ *$\n?)+",
        ran=r"^(?:Ok|(?:Expected )?Fail|Unexpected Pass|Timeout): +(\d+)",
        none=r"^No (suitable )?tests defined\.",
    ),
)
"""Each of their tests is a program, which may print a summary of its own."""
_OTHERS = (
    _summary(  # pytest
        r"^=* ?\d+ (?:x?passed|x?failed|skipped|deselected|warning|error).* in [\d.]+s",
        ran=_PASSED_OR_FAILED,
        none=r"^=* ?no tests ran in ",
    ),
    _summary(r"^Ran \d+ tests? ", less=r"^(?:OK|FAILED|NO TESTS RAN) \(.*skipped=(\d+)"),  # unittest
    _summary(r"^Tests: .*\d+ total$", ran=_PASSED_OR_FAILED, none=r"^No tests found"),  # Jest
    _summary(r"^ +Tests  .*\(\d+\)$", ran=_PASSED_OR_FAILED, none=r"^No test files found"),  # Vitest
    _summary(r"^[#\u2139] (?:pass|fail) +\d+$"),  # Node's runner, and tape
    _summary(r"^  \d+ (?:passing|failing)\b"),  # Mocha
    _summary(r"^test result: .*", ran=_PASSED_OR_FAILED),  # Cargo
    _go,
)


def count_tests(output: str) -> int | None:
    """None if the output does not say."""
    text = plain_text(output)
    for counters in (_STARTING_OTHERS, _OTHERS):
        if counts := [count for counter in counters if (count := counter(text)) is not None]:
            return None if "go" in runners_in(text) and _go(text) is None else sum(counts)
    return None
