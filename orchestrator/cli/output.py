"""Plain text, JSON and logs. Text is made printable first, so that an agent's words cannot control the terminal."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orchestrator.cli.terminal import is_serving_a_client, terminal
from orchestrator.domain.text import printable
from orchestrator.logs import before_next_entry


def say(text: str = "", *, error: bool = False) -> None:
    stream = terminal().stderr if error else terminal().stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def print_path(path: Path) -> None:
    """For a shell to use, as in `cd "$(…)"`, so it is escaped only on a terminal."""
    if sys.stdout.isatty():
        say(str(path))
    else:
        sys.stdout.buffer.write(bytes(path) + b"\n")
        sys.stdout.buffer.flush()


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2), file=terminal().stdout, flush=True)


@contextmanager
def _blocking_import(library: str) -> Iterator[None]:
    """Make importing the library fail inside this block, unless it is loaded already."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(library, None)
    try:
        yield
    finally:
        if modules[library] is None:
            del modules[library]


def configure_logging(level: str, *, lazily: bool = False) -> None:
    """Log to stderr: readable on a terminal, and JSON lines otherwise.

    `lazily` waits for the first entry. It is only for a command with one thread, since imports are blocked meanwhile.
    """
    before_next_entry.clear()
    if lazily:
        before_next_entry.append(lambda: configure_logging(level))
        return
    # structlog would load these, and Pygments, for features that we do not use.
    with _blocking_import("rich"), _blocking_import("greenlet"):
        import structlog

    as_json, for_reading = structlog.processors.JSONRenderer(), structlog.dev.ConsoleRenderer(repr_native_str=True)

    def render(logger: object, method: str, event: structlog.typing.EventDict) -> str | bytes:
        if is_serving_a_client() and method in ("debug", "info"):
            raise structlog.DropEvent
        return (for_reading if terminal().stderr.isatty() else as_json)(logger, method, event)

    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(terminal().stderr),
    )
