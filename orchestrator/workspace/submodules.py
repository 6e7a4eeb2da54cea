"""A checkout's submodules. Each is a folder of plain files with its own index, and has no git directory."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.workspace.files import clear_path, exists_without_links, write_atomically
from orchestrator.workspace.git import Git
from orchestrator.workspace.private_git import SUBMODULE, PrivateGit


@dataclass(frozen=True)
class Submodules:
    private_git: PrivateGit
    files: Path
    folder: Path

    def fill(self, path: str, commit: str, objects: Sequence[Path]) -> dict[str, str]:
        """Check out a submodule at this commit. Returns the commits of its own submodules, by path."""
        filled = self._filled()
        git = self._git(path).using(GIT_ALTERNATE_OBJECT_DIRECTORIES=":".join(map(str, objects)))
        if filled.get(path) != commit or self._is_edited(path):
            clear_path(self.files, path).mkdir()
            self.folder.mkdir(exist_ok=True)
            git("read-tree", "--reset", "-u", commit)
            kept = {name: link for name, link in filled.items() if not name.startswith(f"{path}/")}
            write_atomically(self.folder / "filled", json.dumps(kept | {path: commit}))
        return links(git)

    def edited(self, paths: Sequence[str]) -> list[str]:
        """Which of these submodules, or those nested in them, have been edited.

        A task's commit cannot hold such edits.
        """
        filled = self._filled()
        empty = (path for path in paths if path not in filled and any((self.files / path).glob("*")))
        inside = (path for path in filled if any(f"{path}/".startswith(f"{top}/") for top in paths))
        return [*empty, *filter(self._is_edited, inside)]

    def _is_edited(self, path: str) -> bool:
        if not (exists_without_links(self.files, path) and (self.files / path).is_dir()):
            return True
        git = self._git(path)
        changed = git.records("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        return bool(changed or git.records("ls-files", "-z", "--others", "--exclude-standard"))

    def _filled(self) -> dict[str, str]:
        record = self.folder / "filled"
        return dict(json.loads(record.read_bytes())) if record.exists() else {}

    def _git(self, path: str) -> Git:
        index = self.folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        return self.private_git.working_in(self.files / path, index)


def links(git: Git) -> dict[str, str]:
    """The commit of each submodule in an index."""
    records = (os.fsdecode(record).partition("\t") for record in git.records("ls-files", "-z", "--stage"))
    return {path: header.split()[1] for header, _, path in records if header.startswith(SUBMODULE)}
