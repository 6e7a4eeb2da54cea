"""What the thin client and the daemon say to each other, and where.

The daemon sends `GREETING`, the client one `Request`, and the daemon an `Answer`, or null to decline. Each is a line of
JSON. The client loads this file, so it imports only what is quick to load.
"""

import json
import os
import zlib
from collections.abc import Iterator
from typing import NamedTuple

GREETING = b"{}\n"
MAX_REQUEST_BYTES = 2**20
COMMANDS = ("status", "show", "add", "approve")
COMPLETION_VARIABLE = "_AGENT_FLOW_COMPLETE"
SOCKET_PREFIX = "commands-"
CHECK_THE_EFFECT = "`agent-flow status` shows whether the command took effect."


class Request(NamedTuple):
    args: list[str]
    cwd: str
    env: dict[str, str]
    stdout_is_terminal: bool
    stderr_is_terminal: bool


class Answer(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str
    log_position: int | None = None
    """Set once `approve` is recorded. The client is then to follow the merge, from this place in the task's log."""

    @classmethod
    def failure(cls, args: list[str], exit_code: int, code: str, message: str) -> "Answer":
        """In the form that the arguments ask for."""
        if "--json" in args:
            return cls(exit_code, json.dumps({"error": {"code": code, "message": message}}, indent=2) + "\n", "")
        return cls(exit_code, "", f"error: {message}\n")


def socket_name() -> str:
    """It depends on every source file, since two checkouts or installs may differ and have one version number.

    So a client finds no socket of a daemon that runs other code, or that started before an upgrade.
    """
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return f"{SOCKET_PREFIX}{zlib.crc32(ascii(sorted(_source_files(package))).encode()):08x}"


def _source_files(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                status = entry.stat()
                yield entry.name, status.st_size, status.st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _source_files(entry.path)
