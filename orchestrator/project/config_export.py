"""Writes a commit's config, prompts and agents' scripts to a folder, for a base that is not checked out."""

import hashlib
import os
import posixpath
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from orchestrator import clock
from orchestrator.config.loading import FILE_NAME
from orchestrator.config.roles import FOLDER
from orchestrator.workspace.files import remove, write_beneath
from orchestrator.workspace.repository import Repository

_FOR_GUESSING = re.compile(
    r"[^/]+|.*/(test_[^/]*|[^/]*_test|conftest|__init__)\.py|([^/]+/){1,2}(package\.json|meson\.build)"
    r"|(\.\w+/workflows|\.circleci|cmake|requirements)/[^/]+|tests/requirements\.txt|vendor/modules\.txt"
)
"""The files from which the test command of a repository with no config is guessed."""
_MAX_FILES_FOR_GUESSING = 500
_MAX_BYTES = 2 * 1024 * 1024
"""More than a config or a prompt may have, so that one which is cut short here is still refused."""
_MAX_NEIGHBOURS = 200
_KEPT_SECONDS = 7 * 86400


def committed(repository: Repository, commit: str, *paths: str) -> dict[str, str]:
    """The object id of each file at or under these paths, or of every file."""
    records = repository.git.records("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)
    entries = (os.fsdecode(record).split("\t", 1) for record in records)
    return {path: facts.split()[2] for facts, path in entries if facts.split()[1] == "blob"}


def export(repository: Repository, commit: str, exports: Path, untracked: list[Path]) -> Path:
    """The folder also links to `untracked`: the operator's own config or prompts, of which the commit has none."""
    files = committed(repository, commit, FILE_NAME, FOLDER)
    if FILE_NAME not in files and not any(path.name == FILE_NAME for path in untracked):
        wanted = sorted(filter(_FOR_GUESSING.fullmatch, committed(repository, commit)), key=lambda p: p.count("/"))
        files |= dict.fromkeys(wanted[:_MAX_FILES_FOR_GUESSING], commit)
    contents = _read(repository, commit, [path for path in files if "\n" not in path])
    folder = exports / hashlib.sha256(ascii((contents, untracked)).encode()).hexdigest()[:12]
    if not folder.exists():
        _write(folder, contents, untracked)
    return _keep(folder)


def export_program(repository: Repository, commit: str, path: str, exports: Path) -> Path:
    """The nearest files of its folder come with it, since a script may import them."""
    files = committed(repository, commit, posixpath.dirname(path) or ".")
    nearest = sorted((name for name in files if "\n" not in name), key=lambda name: (name != path, name.count("/")))
    wanted = {name: files[name] for name in nearest[:_MAX_NEIGHBOURS]}
    folder = exports / hashlib.sha256(ascii((path, wanted)).encode()).hexdigest()[:12]
    if not folder.exists():
        _write(folder, _read(repository, commit, list(wanted), limit=sys.maxsize), [], executable=True)
    return _keep(folder) / path


def _keep(folder: Path) -> Path:
    """Mark it as in use, and remove the other exports that have not been for a while."""
    folder.touch()
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if clock.real_now() - other.stat().st_mtime > _KEPT_SECONDS:
                remove(other)
    return folder


def _read(repository: Repository, commit: str, paths: list[str], limit: int = _MAX_BYTES) -> dict[str, bytes]:
    """A link to another file of the commit stands for that file. Other links are left out."""
    query = b"".join(os.fsencode(f"{commit}:{path}\n") for path in paths)
    output, contents, at = repository.git.output("cat-file", "--batch", "--follow-symlinks", stdin=query), {}, 0
    for path in paths:
        end = output.index(b"\n", at)
        *kind, size = output[at:end].split()
        if kind[-1] == b"blob":
            contents[path] = output[end + 1 : end + 1 + min(int(size), limit)]
        at = end + 1 + (int(size) + 1 if size.isdigit() else 0)
    return contents


def _write(folder: Path, contents: dict[str, bytes], untracked: list[Path], *, executable: bool = False) -> None:
    """Whole or not at all, since another process may be doing the same."""
    folder.parent.mkdir(exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    for path, content in contents.items():
        if ".." not in Path(path).parts:
            write_beneath(draft, path, content)
            if executable:
                (draft / path).chmod(0o700)
    for link in untracked:
        (draft / link.name).symlink_to(link)
    try:
        draft.rename(folder)
    except OSError:
        remove(draft)
        if not folder.exists():
            raise
