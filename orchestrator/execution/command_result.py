"""How a gate's or setup's command ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.text import one_line
from orchestrator.sandbox.backends import is_sandbox_error

KEPT_OUTPUT_BYTES = 200 * 1024
_MISSING_MODULE = re.compile(r"\S*python[\d.]*: No module named \S+")
_HINTS = {  # Keyed by a pattern in the failed command's output.
    r"Read-only file system": "Only its checkout, HOME and /tmp can be written. Name more under sandbox.write.",
    r"Operation not permitted": (
        "Only its checkout, HOME and TMPDIR can be used. Name more under sandbox.read or sandbox.write."
    ),
    r"not found$|No module named|Cannot find module": (
        "Something is not installed in a fresh checkout. Install it in workspace.setup, or put it on PATH."
    ),
    r"No such file or directory|ENOENT": (
        "A file is missing. Commit it, or name it under workspace.copy if it is ignored, "
        "or under sandbox.read if it is outside the repository."
    ),
    r"[Cc]onnection refused|ECONNREFUSED|Couldn't connect": (
        'It has a network of its own. For a service on this machine, put hosts = ["127.0.0.1:PORT"] under [sandbox].'
    ),
    r"name resolution|ENOTFOUND|EAI_AGAIN|Could not resolve host|Network is unreachable": (
        "It did not use the proxy in HTTPS_PROXY, which is the only way out."
    ),
    r"KeyError: '[A-Z_]+'|unbound variable|parameter not set": "A variable may be missing. Name it under sandbox.env.",
}


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    overrun: str | None
    refusals: Sequence[tuple[str, str]] = ()
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.overrun

    @property
    def could_not_start(self) -> bool:
        said = self.output.rstrip()
        never_ran = "\n" not in said and (is_sandbox_error(said) or bool(_MISSING_MODULE.fullmatch(said)))
        return self.exit_code in (None, 126, 127) or (not self.passed and never_ran)

    @property
    def hints(self) -> list[str]:
        """How the sandbox may have caused what the output complains of."""
        return [hint for pattern, hint in _HINTS.items() if re.search(pattern, self.output, re.MULTILINE)]

    @property
    def detail(self) -> str:
        last = " ".join(self.output.strip().splitlines()[-3:])
        how = self.overrun or f"exit code {self.exit_code}. {one_line(last[-300:], 300)}".strip()
        return " ".join([how, *(f"The sandbox refused {target}. {remedy}" for target, remedy in self.refusals[:2])])
