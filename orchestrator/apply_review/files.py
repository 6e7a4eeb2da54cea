"""The operator's files, as lines that can be put back exactly as they were saved."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator.domain.errors import Refused
from orchestrator.domain.text import encoding_of

_BOM = "\ufeff"
_CODING_LINE = re.compile(rb"\A(?:.*\n)??[ \t]*#.*?coding[:=][ \t]*([-\w.]+)")


def cannot_apply(reason: str) -> Refused:
    return Refused("cannot_apply", reason)


@dataclass(frozen=True)
class TextFile:
    lines: tuple[str, ...]
    """The lines with their endings. Only LF ends a line, which is how git counts them."""
    encoding: str
    bom: str
    """The byte order mark, or empty if the file has none."""

    @classmethod
    def of(cls, data: bytes) -> "TextFile":
        """Bytes that the encoding cannot decode are kept as surrogates, so they are saved as they were."""
        encoding = _encoding(data)
        try:
            text = data.decode(encoding, "surrogateescape")
        except UnicodeError:
            raise cannot_apply("the file is not text") from None
        return cls(_split(text.removeprefix(_BOM)), encoding, _BOM if text.startswith(_BOM) else "")

    @property
    def without_endings(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self.lines]

    def replacing(self, start: int, end: int, new: list[str]) -> "TextFile":
        """A copy with lines `start` to `end` (from 0, end excluded) replaced.

        New lines get the old ones' line ending.
        """
        nearby = (line for line in (*self.lines[start:], *reversed(self.lines[:start])) if line.endswith("\n"))
        ending = "\r\n" if next(nearby, "").endswith("\r\n") else "\n"
        lines = [*self.lines[:start], *(line + ending for line in new), *self.lines[end:]]
        if lines and end >= len(self.lines) and not self.lines[-1].endswith("\n"):
            lines[-1] = lines[-1].removesuffix("\n").removesuffix("\r")
        return TextFile(tuple(lines), self.encoding, self.bom)

    def __bytes__(self) -> bytes:
        try:
            return (self.bom + "".join(self.lines)).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            letters = error.object[error.start : error.end]
            raise cannot_apply(f"the file's encoding, {self.encoding}, cannot hold {letters!r}") from None


def _encoding(data: bytes) -> str:
    """A codec that writes this file back byte for byte. A `# coding:` line counts if the file is not valid UTF-8."""
    encoding = encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # These two would write the machine's byte order, not the file's.
        return encoding + ("-le" if data[0] == 0xFF else "-be")
    if (declared := _CODING_LINE.match(data)) and not _round_trips(data, "utf-8"):
        return declared[1].decode() if _round_trips(data, declared[1].decode()) else encoding
    return encoding


def _round_trips(data: bytes, encoding: str) -> bool:
    try:
        return data.decode(encoding).encode(encoding) == data
    except (UnicodeError, LookupError):
        return False


def _split(text: str) -> tuple[str, ...]:
    if "\0" in text:
        raise cannot_apply("the file is not text")
    return tuple(re.findall(r"[^\n]*\n|[^\n]+", text))


def repository_path(root: Path, name: str) -> Path:
    """Resolve a name from a review. Refuses one that is outside the repository, in .git or behind a symlink."""
    parts = PurePosixPath(name).parts
    if not parts or "\0" in name or {"/", "..", ".git"} & {part.lower() for part in parts} or name.startswith("/"):
        raise cannot_apply(f"{name} is not one of the repository's files")
    path = root.joinpath(*parts)
    if any(step.is_symlink() for step in (path, *path.parents[: len(parts) - 1])):
        raise cannot_apply(f"{name} is a symlink, or lies behind one")
    return path


def save(path: Path, data: bytes) -> None:
    """Replace a file atomically, keeping its mode and owner."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".agent-flow-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        if os.geteuid() == 0:
            os.chown(temporary, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, temporary)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
