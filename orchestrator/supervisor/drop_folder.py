"""The drop folder: a Markdown file that is dropped into .agent-flow/inbox/ becomes a task, once."""

import hashlib
import os
import time
from functools import lru_cache
from pathlib import Path

from orchestrator import clock
from orchestrator.actions.queue import add
from orchestrator.config.attached_files import UNREADABLE, images_beside, read_files
from orchestrator.config.files import read_task_file
from orchestrator.domain.attachments import TOO_MUCH
from orchestrator.domain.errors import SetupError
from orchestrator.logs import log
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.workspace.files import write_atomically

SETTLE_SECONDS = 1.0
"""A file that changed more recently may still be being written."""
_ABOUT_THE_FILE = ("unreadable_task", "empty_task", "task_too_large", UNREADABLE, TOO_MUCH)
_TEXT = (".md", ".markdown", ".txt")
_DOCUMENTS = (".doc", ".docx", ".odt", ".pages", ".pdf", ".rtf")
"""Meant as tasks, so they are refused and not left lying."""


def inbox(project: Project) -> Path:
    folder = paths.own_folder(project.root) / "inbox"
    folder.mkdir(exist_ok=True)
    return folder


def scan(project: Project) -> bool:
    """Returns whether a file has yet to settle."""
    unsettled = False
    for path in sorted(inbox(project).iterdir()):
        # Word keeps a file that begins with ~$ beside each one that it has open.
        if path.suffix.lower() not in _TEXT + _DOCUMENTS or path.name.startswith((".", "~$")) or path.is_symlink():
            continue
        try:
            if _is_fresh(path):
                unsettled = True
            elif path.is_file() and path.stat().st_size:
                unsettled |= not _take(project, path)
        except FileNotFoundError:
            continue
    return unsettled


def _is_fresh(path: Path) -> bool:
    return abs(clock.real_now() - path.stat().st_ctime) < SETTLE_SECONDS


def _take(project: Project, path: Path) -> bool:
    """Returns false if it must wait for one of its images to settle."""
    try:
        if path.suffix.lower() in _DOCUMENTS:
            raise SetupError("unreadable_task", f"A {path.suffix} file cannot be read. Save it as .md or .txt.")
        text = read_task_file(path)
        images = images_beside(path, text)
        if any(map(_is_fresh, images)):
            return False
        # If we die before the file is moved, the next scan finds its task by this key.
        key = hashlib.sha256(os.fsencode(path.name) + b"\0" + text.encode()).hexdigest()
        task = add(project, text, origin=f"inbox {key}", actor="inbox", files=read_files(images.items()))
    except SetupError as error:
        _log_once(path, error.message)
        if error.code in _ABOUT_THE_FILE:
            moved = _move(path, "refused", str(time.time_ns()))
            write_atomically(moved.with_suffix(".why.txt"), error.message.encode(errors="replace") + b"\n")
    else:
        log.info("inbox file taken", file=path.name, task=task.id)
        _move(path, "taken", f"task-{task.id}")
    return True


@lru_cache(maxsize=256)
def _log_once(path: Path, problem: str) -> None:
    """Once, though a file that waits for the repository to be put right is tried at every tick."""
    log.error("inbox file not taken", file=path.name, problem=problem)


def _move(path: Path, folder: str, prefix: str) -> Path:
    (path.parent / folder).mkdir(exist_ok=True)
    return path.replace(path.parent / folder / f"{prefix}-{path.name[-50:]}")
