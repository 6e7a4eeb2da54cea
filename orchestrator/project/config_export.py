"""Writes a commit's config and prompts to a folder, for a base branch that is not checked out anywhere."""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from orchestrator import clock
from orchestrator.config.loading import FILE_NAME
from orchestrator.config.roles import FOLDER
from orchestrator.workspace.files import remove, write_beneath
from orchestrator.workspace.repository import Repository

_FOR_GUESSING = re.compile(r"[^/]+|.*/(test_[^/]*|[^/]*_test|conftest|__init__)\.py")
"""The files from which the test command of a repository with no config is guessed."""
_MAX_FILES_FOR_GUESSING = 500
_MAX_BYTES = 2 * 1024 * 1024
"""More than a config or a prompt may have, so that one which is cut short here is still refused."""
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
    folder.touch()
    for other in exports.iterdir():
        with suppress(OSError):
            if clock.real_now() - other.stat().st_mtime > _KEPT_SECONDS:
                remove(other)
    return folder


def _read(repository: Repository, commit: str, paths: list[str]) -> dict[str, bytes]:
    """A link to another file of the commit stands for that file. Other links are left out."""
    query = b"".join(os.fsencode(f"{commit}:{path}\n") for path in paths)
    output, contents, at = repository.git.output("cat-file", "--batch", "--follow-symlinks", stdin=query), {}, 0
    for path in paths:
        end = output.index(b"\n", at)
        *kind, size = output[at:end].split()
        if kind[-1] == b"blob":
            contents[path] = output[end + 1 : end + 1 + min(int(size), _MAX_BYTES)]
        at = end + 1 + (int(size) + 1 if size.isdigit() else 0)
    return contents


def _write(folder: Path, contents: dict[str, bytes], untracked: list[Path]) -> None:
    """Whole or not at all, since another process may be doing the same."""
    folder.parent.mkdir(exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    for path, content in contents.items():
        if ".." not in Path(path).parts:
            write_beneath(draft, path, content)
    for link in untracked:
        (draft / link.name).symlink_to(link)
    try:
        draft.rename(folder)
    except OSError:
        remove(draft)
        if not folder.exists():
            raise
