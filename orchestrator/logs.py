"""The program's log. structlog is imported at the first entry, since loading it is a tenth of a quick command."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

before_next_entry: list[Callable[[], None]] = []
"""Configuration that has been put off until something is logged."""


class _LazyLogger:
    def __getattr__(self, method: str) -> Any:
        while before_next_entry:
            before_next_entry.pop(0)()
        import structlog

        return getattr(structlog.get_logger(), method)  # noqa: TID251


log = cast("FilteringBoundLogger", _LazyLogger())
