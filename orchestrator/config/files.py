"""Reads a file that a person named. A fault becomes a SetupError with the caller's code."""

import sys
from contextlib import nullcontext
from pathlib import Path

from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import decode


def read_bytes(path: Path, limit: int, code: str) -> bytes:
    """The path `-` stands for stdin."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise SetupError(code, f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise SetupError(code, f"{path} is too large: the limit is {limit // 1024} KiB.")
    return data


def read_text(path: Path, limit: int, code: str) -> str:
    """The file's text, however it was saved."""
    try:
        return decode(read_bytes(path, limit, code))
    except ValueError as error:
        raise SetupError(code, f"Cannot read {path}: {error}.") from None
