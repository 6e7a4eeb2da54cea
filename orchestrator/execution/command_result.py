"""How a gate's or setup's command ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.text import one_line

KEPT_OUTPUT_BYTES = 200 * 1024
_NEVER_STARTED = re.compile(r"(bwrap: .*|\S*python[\d.]*: No module named \S+)\s*")


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    overrun: str | None
    refusals: Sequence[tuple[str, str]] = ()

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.overrun

    @property
    def could_not_start(self) -> bool:
        return self.exit_code in (None, 126, 127) or (not self.passed and bool(_NEVER_STARTED.fullmatch(self.output)))

    @property
    def detail(self) -> str:
        last = " ".join(self.output.strip().splitlines()[-3:])
        how = self.overrun or f"exit code {self.exit_code}. {one_line(last[-300:], 300)}".strip()
        return " ".join([how, *(f"The sandbox refused {target}. {remedy}" for target, remedy in self.refusals[:2])])
