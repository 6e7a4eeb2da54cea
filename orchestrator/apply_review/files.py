"""The operator's files, as lines that can be put back exactly as they were saved."""

import codecs
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator.domain.errors import Refused

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_DECLARED = re.compile(rb"\A(?:.*\n)??[ \t]*#.*?coding[:=][ \t]*([-\w.]+)")


def cannot(reason: str) -> Refused:
    return Refused("cannot_apply", reason)


@dataclass(frozen=True)
class Document:
    lines: tuple[str, ...]
    """With their endings. Only LF ends one, as git counts."""
    encoding: str
    mark: bytes
    is_guessed: bool = False

    @classmethod
    def of(cls, data: bytes) -> "Document":
        mark, marked = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", None))
        declared = _DECLARED.match(data)
        for encoding in [marked] if marked else ["utf-8", *([declared[1].decode()] if declared else [])]:
            try:
                text = data[len(mark) :].decode(encoding)
                if mark + text.encode(encoding) == data:
                    return cls(_split(text), encoding, mark)
            except (UnicodeError, LookupError):
                continue
        # Some older encoding. Whichever it is, this keeps every byte; Windows' own is the likeliest.
        has_utf8 = not data.decode("utf-8", "ignore").isascii()
        encoding = "utf-8" if has_utf8 else "cp1252"
        return cls(_split(data.decode(encoding, "surrogateescape")), encoding, b"", is_guessed=True)

    @property
    def bare(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self.lines]

    def replacing(self, start: int, end: int, new: list[str]) -> "Document":
        """These lines, counted from 0, in the line ending of those that they replace."""
        nearby = (line for line in (*self.lines[start:], *reversed(self.lines[:start])) if line.endswith("\n"))
        ending = "\r\n" if next(nearby, "").endswith("\r\n") else "\n"
        lines = [*self.lines[:start], *(line + ending for line in new), *self.lines[end:]]
        if lines and end >= len(self.lines) and not self.lines[-1].endswith("\n"):
            lines[-1] = lines[-1].removesuffix("\n").removesuffix("\r")
        return Document(tuple(lines), self.encoding, self.mark, self.is_guessed)

    def __bytes__(self) -> bytes:
        try:
            return self.mark + "".join(self.lines).encode(
                self.encoding, "surrogateescape" if self.is_guessed else "strict"
            )
        except UnicodeEncodeError as error:
            letters = error.object[error.start : error.end]
            raise cannot(f"the file's encoding, {self.encoding}, cannot hold {letters!r}") from None


def _split(text: str) -> tuple[str, ...]:
    if "\0" in text:
        raise cannot("the file is not text")
    return tuple(re.findall(r"[^\n]*\n|[^\n]+", text))


def within(root: Path, name: str) -> Path:
    """A path of the repository's own files, with no link on the way."""
    parts = PurePosixPath(name).parts
    if not parts or "\0" in name or {"/", "..", ".git"} & {part.lower() for part in parts} or name.startswith("/"):
        raise cannot(f"{name} is not one of the repository's files")
    path = root.joinpath(*parts)
    if any(step.is_symlink() for step in (path, *path.parents[: len(parts) - 1])):
        raise cannot(f"{name} is a symlink, or lies behind one")
    return path


def save(path: Path, data: bytes) -> None:
    """All or nothing, and with the mode and the owner that it had."""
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
