"""The repositories that `serve --all` serves. They are listed in a file beside the machine's config."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from orchestrator.config.files import read_text
from orchestrator.config.loading import MAX_BYTES, machine_file, xdg_folder
from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model
from orchestrator.machine.machine import FOLDER
from orchestrator.workspace.files import locked, notify_fifo, write_atomically
from orchestrator.workspace.repository import Repository

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


class Listed(Model):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(pattern=f"^{_NAME}$")]
    path: str
    id: str
    """By this it is known again after a move, and told from another repository that has taken its place."""

    def find(self) -> Repository:
        """Raises SetupError if it is no longer there."""
        advice = f"Run `agent-flow repos add` in its new place, or `agent-flow repos remove {self.name}`."
        if Path(self.path, ".git").exists() and (found := Repository.discover(Path(self.path))).id == self.id:
            return found
        raise SetupError("repository_moved", f"The repository {self.name} is no longer at {self.path}. {advice}")


def machine_folder() -> Path:
    folder = xdg_folder("XDG_STATE_HOME", ".local/state") / FOLDER
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def listed() -> list[Listed]:
    if not (file := _file()).exists():
        return []
    try:
        entries = TypeAdapter(list[Listed]).validate_json(read_text(file, MAX_BYTES, "invalid_config"))
    except ValidationError as error:
        fault = error.errors()[0]
        problem = " ".join((*map(str, fault["loc"][1:]), fault["msg"]))
        raise SetupError("invalid_config", f"{file} is damaged: {problem}. Mend it, or delete it.") from None
    if len({entry.name for entry in entries}) < len(entries):
        raise SetupError("invalid_config", f"{file} has a name twice. Give each repository its own.")
    return entries


def named(name: str) -> Listed:
    entries = listed()
    if found := next((entry for entry in entries if entry.name == name), None):
        return found
    choices = f"Choose from: {', '.join(e.name for e in entries)}." if entries else "`agent-flow repos add` adds one."
    raise SetupError("no_such_repository", f"There is no repository {name!r}. {choices}")


def name_of(repository: Repository) -> str:
    """Its name in the list, which no other has, or else its folder's."""
    with suppress(SetupError):
        for entry in listed():
            if entry.id == repository.id:
                return entry.name
    return repository.root.name


def add(repository: Repository, name: str | None = None) -> Listed:
    """One that is listed already keeps its name, unless another is given, and gets its new path if it has moved."""
    if name is not None and not re.fullmatch(_NAME, name):
        raise SetupError("usage", "A name has up to 64 letters, digits, dots, hyphens and underscores.")
    path = str(repository.root)
    if not path.isprintable():
        raise SetupError("usage", f"The path {path!a} is not text in this locale. Rename the folder.")
    with _editing() as entries:
        earlier = next((entry for entry in entries if entry.id == repository.id), None)
        replaced = earlier or next((entry for entry in entries if entry.path == path), None)
        taken = {entry.name for entry in entries if entry is not replaced}
        if name in taken:
            raise SetupError("usage", f"Another repository is named {name} already.")
        if earlier and (original := _still_there(earlier)):
            if original.git_dir != repository.git_dir:
                problem = f"{path} is a copy of {earlier.name}, at {earlier.path}, and so shares its tasks."
                advice = f"To give it its own, delete {repository.id_file} and add it again."
                raise SetupError("usage", f"{problem} {advice}")
            path = earlier.path  # This is another of its worktrees.
        name = name or (replaced.name if replaced else _free_name(repository.root, taken))
        entry = Listed(name=name, path=path, id=repository.id)
        entries[:] = [entry if each is replaced else each for each in entries] if replaced else [*entries, entry]
    return entry


def remove(name: str) -> Listed:
    with _editing() as entries:
        entries.remove(entry := named(name))
    return entry


def _still_there(entry: Listed) -> Repository | None:
    try:
        return entry.find()
    except SetupError:
        return None


def _free_name(root: Path, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", root.name).strip("._-")[:56] or "repository"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _file() -> Path:
    return machine_file().with_name("repositories.json")


@contextmanager
def _editing() -> Iterator[list[Listed]]:
    with locked(machine_folder() / "repositories.lock"):
        yield (entries := listed())
        write_atomically(_file(), TypeAdapter(list[Listed]).dump_json(entries, indent=2) + b"\n")
    notify_fifo(machine_folder() / "daemon.wake")
