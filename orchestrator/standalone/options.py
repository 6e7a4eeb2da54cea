"""The options of a standalone review."""

import re
from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.errors import SetupError
from orchestrator.domain.standalone import Scope

MAX_FOCUS_BYTES = 32 * 1024
ScopeOption = Literal["auto", "working-tree", "branch", "pr"]


@dataclass(frozen=True)
class ReviewOptions:
    scope: ScopeOption = "auto"
    base: str | None = None
    pr: str | None = None
    task: int | None = None
    pre_push: bool = False
    focus: str | None = None
    lenses: tuple[str, ...] = ()
    reject: str | None = None
    full: bool = False
    evidence: bool = False
    post: bool = False
    ignored_checks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len((self.focus or "").encode(errors="replace")) > MAX_FOCUS_BYTES:
            raise SetupError("usage", f"The focus may have {MAX_FOCUS_BYTES // 1024} KiB at most.")

    @property
    def named_scope(self) -> Scope | None:
        """The scope that the options give or imply."""
        implied: dict[str, Scope | None] = {
            f"--scope {self.scope}": None if self.scope == "auto" else self.scope,
            "--base": None if self.base is None else "branch",
            "--pr": None if self.pr is None else "pr",
            "--post": "pr" if self.post else None,
            "--task": None if self.task is None else "task",
            "--pre-push": "push" if self.pre_push else None,
        }
        given = {option: scope for option, scope in implied.items() if scope}
        if len(set(given.values())) > 1:
            raise SetupError("usage", f"{' and '.join(given)} name different things to review. Choose one.")
        return next(iter(given.values()), None)

    @property
    def rejected(self) -> tuple[str, ...]:
        return () if self.reject is None else finding_ids(self.reject, "--reject")


def finding_ids(text: str, option: str) -> tuple[str, ...]:
    words = [word for word in re.split(r"[,\s]+", text) if word]
    if not words or not all(re.fullmatch(r"[Ff]?[0-9]{1,6}", word) for word in words):
        raise SetupError("usage", f"{option} takes findings by number or id, such as 2,5 or F2,F5.")
    return tuple(dict.fromkeys(f"F{int(word.lstrip('Ff'))}" for word in words))
