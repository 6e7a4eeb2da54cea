"""A case: a repository's state, a change to it, and what is known to be wrong with that change."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from orchestrator.config.values import Table, matching

Text = Annotated[str, matching(r"(?s)\s*[^\s\0][^\0]*", "write some text")]
_GIT_REFUSES = re.compile(r"(?i)\.{0,2}|(\.git|git~1)[. ]*(:.*)?")
_LOCATION = re.compile(r"(?s)(.+?)(?::\s*([0-9]{1,9})(?:\s*[-\u2013]\s*([0-9]{1,9}))?)?")


def _checked_path(path: str) -> str:
    if re.search(r"[\\\x00-\x1f]", path) or any(map(_GIT_REFUSES.fullmatch, path.split("/"))):
        raise ValueError('give a path from the root, with / between folders and outside .git, such as "src/app.py"')
    return path


RepositoryPath = Annotated[str, AfterValidator(_checked_path)]


class Location(Table):
    file: RepositoryPath
    first: int | None = None
    last: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        match = _LOCATION.fullmatch(value.strip()) if isinstance(value, str) else None
        if match is None:
            raise ValueError('write a place as "app.py:12", "app.py:12-15" or "app.py"')
        file, first, last = match.groups()
        return {"file": file, "first": first, "last": last or first}


class Defect(Table):
    what: Text
    at: tuple[Location, ...]
    """Each place where a reviewer could fairly report it, in the files as the change leaves them."""
    words: tuple[Text, ...] = ()
    """If any are given, a finding must use one of them."""


class Case(Table):
    labelled_by: Literal["model", "person"]
    message: Text
    clean: Annotated[bool, Field(strict=True)] = False
    defects: tuple[Defect, ...] = ()
    before: dict[RepositoryPath, str] = Field(default_factory=dict)
    after: dict[RepositoryPath, str] = Field(default_factory=dict)
    deleted: tuple[RepositoryPath, ...] = ()
    base: Text | None = None
    head: Text | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if fault := next(self._faults(), None):
            raise ValueError(fault)
        return self

    def _faults(self) -> Iterator[str]:
        if self.clean == bool(self.defects):
            yield "give either clean = true, at the top of the file, or [[defects]]"
        if self.base or self.head:
            if not (self.base and self.head) or self.before or self.after or self.deleted:
                yield "give either base and head, or [before] and [after]"
        elif self.before == self.files:
            yield "it changes nothing. Put the new text of each changed file under [after]"
        for path in self.deleted:
            if path not in self.before or path in self.after:
                yield f"deleted names {path}, which must be under [before] and not under [after]"
        for files in (self.before, self.files):
            folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
            yield from (f"{path} is both a file and a folder" for path in files if path in folders)

    @property
    def files(self) -> dict[str, str]:
        """The files as they are after the change."""
        return {path: text for path, text in (self.before | self.after).items() if path not in self.deleted}

    def location_errors(self, read: Callable[[str], str | None]) -> Iterator[str]:
        """An error for each defect location that does not exist, which no finding could match. `read` reads a file."""
        for number, defect in enumerate(self.defects, 1):
            key = f"defects[{number}].at"
            if not defect.at:
                yield f"{key}: name at least one place."
            for place in defect.at:
                if (text := read(place.file)) is None:
                    yield f"{key}: there is no file {place.file}."
                    continue
                lines = len(text.removesuffix("\n").split("\n"))
                if place.first is not None and not 1 <= place.first <= (place.last or 0) <= lines:
                    yield f"{key}: {place.file} has lines 1-{lines}, and so no {place.first}-{place.last}."
