"""Which keys one reviewer is asked for. A reply may still have any key of the published schema."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_ALWAYS = ("status", "round", "summary", "findings", "criteria", "coverage", "tried", "withdrawn")
_ALWAYS_IN_A_FINDING = (
    "severity", "category", "file", "line", "end_line", "symbol", "defect", "issue", "evidence", "suggestion",
    "replacement", "test_coverage",
)  # fmt: skip


@dataclass(frozen=True)
class ReplyForm:
    """The prompt's example and the schema that a CLI gets are both made from this."""

    keys: frozenset[str]
    """Of the reply and of a finding, together."""
    needs_patch_chain: bool = False

    @classmethod
    def of(cls, extra: Iterable[str] = (), *, instructions: str = "", needs_patch_chain: bool = False) -> "ReplyForm":
        """A key that the instructions name in backticks is asked for too, so that any lens can have those it needs."""
        named = re.findall(r"`(\w+)`", instructions)
        return cls(frozenset((*_ALWAYS, *_ALWAYS_IN_A_FINDING, *extra, *named)), needs_patch_chain)

    def __contains__(self, key: str) -> bool:
        return key in self.keys
