"""Reads files that people write. Each error is a SetupError with the code that the caller passes in."""

import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from orchestrator.domain.errors import SetupError
from orchestrator.domain.specs import MAX_TEXT_BYTES
from orchestrator.domain.text import decode, decode_prose

_USUAL_TOML_ADVICE = 'Put text in straight double quotes, as in run = "pytest -q", and set each key once.'
_TOML_MISTAKES = {
    "[\u2018\u2019\u201c\u201d]": "That line has curly quotes. Use straight double quotes.",
    "[\xa0\u200b\u3000]": "That line has a no-break or invisible space, as in text from a web page. Type it again.",
    r"\\": "That line has a backslash. Use / between folders, or put the text in single quotes.",
    "^```": "Take away the Markdown fence around it.",
}


def size(limit: int) -> str:
    return f"{limit >> 10} KiB" if limit < 1 << 20 else f"{limit >> 20} MiB"


def read_bytes(path: Path, limit: int, code: str) -> bytes:
    """Read a file of at most `limit` bytes. The path `-` stands for stdin."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise SetupError(code, f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise SetupError(code, f"{path} is too large: the limit is {size(limit)}.")
    return data


def read_text(path: Path, limit: int, code: str, decoder: Callable[[bytes], str] = decode) -> str:
    """The file's text, however it was saved."""
    try:
        return decoder(read_bytes(path, limit, code))
    except ValueError as error:
        raise SetupError(code, f"Cannot read {path}: {error}.") from None


def read_task_file(path: Path) -> str:
    return read_text(path, MAX_TEXT_BYTES, "unreadable_task", decode_prose)


def read_toml(path: Path, limit: int, code: str, usual_advice: str = _USUAL_TOML_ADVICE) -> dict[str, Any]:
    """Parse a TOML file. A syntax error names its cause if that is a common one, and else gives `usual_advice`."""
    text = read_text(path, limit, code)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SetupError(code, f"{path} is not valid TOML: it is nested too deeply.") from None
    except ValueError as error:
        # The line is described and never quoted, since it may hold a password.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        advice = next((advice for pattern, advice in _TOML_MISTAKES.items() if re.search(pattern, line)), usual_advice)
        raise SetupError(code, f"{path} is not valid TOML: {error}. {advice}") from None


def intended_name(name: str) -> str:
    """A file's name without the capitals that Windows and macOS overlook, and the `.txt` that Notepad adds unseen."""
    return name.lower().removesuffix(".txt")


def refuse_misnamed(path: Path, code: str) -> None:
    """Call this when `path` is missing. It raises if a look-alike exists, whose settings would be silently ignored."""
    with suppress(OSError):
        for other in path.parent.iterdir():
            if other != path and intended_name(other.name) == path.name:
                raise SetupError(code, f"{other} is not read under that name. Rename it to {path.name}.")


def stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int, int]]:
    """Something for each of the files that exist, which changes whenever the file does."""
    found = {}
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        found[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return found
