"""Reads the files that come with a task from this machine: those that are named, and images beside a task file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orchestrator.config.files import read_bytes
from orchestrator.domain.attachments import MAX_FILE_BYTES, NewFile, require_within_limits
from orchestrator.domain.errors import SetupError
from orchestrator.domain.links import links_in, local_image

UNREADABLE = "unreadable_attachment"


def images_beside(task_file: Path, text: str) -> dict[Path, tuple[str, ...]]:
    """Those that the text refers to, each with its links. None is outside the file's folder, even by a symlink."""
    folder = task_file.parent.resolve()
    found: dict[Path, tuple[str, ...]] = {}
    for link in links_in(text):
        with suppress(OSError):  # The name may be too long for a file.
            if (name := local_image(link)) and (folder / name).is_file():
                path = (folder / name).resolve()
                if path.is_relative_to(folder):
                    found[path] = (*found.get(path, ()), link)
    return found


def read_files(paths: Iterable[tuple[Path, tuple[str, ...]]]) -> list[NewFile]:
    """Each path comes with its links. It stops reading at the first that passes a limit."""
    files: list[NewFile] = []
    for path, links in paths:
        if not (content := read_bytes(path, MAX_FILE_BYTES, UNREADABLE)):
            raise SetupError(UNREADABLE, f"{path} is empty.")
        files.append(NewFile("stdin.txt" if str(path) == "-" else path.name, content, links))
        require_within_limits([(file.name, len(file.content)) for file in files])
    return files
