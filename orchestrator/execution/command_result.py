"""How a gate's or setup's command ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.text import one_line
from orchestrator.sandbox.backends import is_sandbox_error

KEPT_OUTPUT_BYTES = 200 * 1024
_MISSING_MODULE = re.compile(r"\S*python[\d.]*: No module named \S+")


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
        said = self.output.rstrip()
        never_ran = "\n" not in said and (is_sandbox_error(said) or bool(_MISSING_MODULE.fullmatch(said)))
        return self.exit_code in (None, 126, 127) or (not self.passed and never_ran)

    @property
    def detail(self) -> str:
        last = " ".join(self.output.strip().splitlines()[-3:])
        how = self.overrun or f"exit code {self.exit_code}. {one_line(last[-300:], 300)}".strip()
        return " ".join([how, *(f"The sandbox refused {target}. {remedy}" for target, remedy in self.refusals[:2])])
