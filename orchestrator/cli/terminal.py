"""Where a command's output goes: to this process's streams, or to those of a thin client that the daemon is serving."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TextIO


@dataclass(frozen=True)
class Terminal:
    stdout: TextIO
    stderr: TextIO
    env: Mapping[str, str]

    @property
    def has_colour(self) -> bool:
        is_wanted = self.stdout.isatty() or bool(self.env.get("FORCE_COLOR"))
        return is_wanted and not self.env.get("NO_COLOR") and self.env.get("TERM") not in ("dumb", "unknown")


class CapturedStream(io.StringIO):
    def __init__(self, is_terminal: bool) -> None:
        super().__init__()
        self._is_terminal = is_terminal

    def isatty(self) -> bool:
        return self._is_terminal


_CLIENT_TERMINAL: ContextVar[Terminal | None] = ContextVar("client_terminal", default=None)


def terminal() -> Terminal:
    return _CLIENT_TERMINAL.get() or Terminal(sys.stdout, sys.stderr, os.environ)


def is_serving_a_client() -> bool:
    return _CLIENT_TERMINAL.get() is not None


@contextmanager
def printing_to(client: Terminal) -> Iterator[None]:
    token = _CLIENT_TERMINAL.set(client)
    try:
        yield
    finally:
        _CLIENT_TERMINAL.reset(token)
