"""Builds a scratch repository for an eval case. It holds the case's two commits and nothing else."""

import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.config.settings import Config
from orchestrator.domain.standalone import ReviewTarget
from orchestrator.evaluation.cases import Case
from orchestrator.project.project import Project
from orchestrator.sandbox.backend import Sandbox
from orchestrator.standalone.base_project import BaseProject
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.git import Git
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import Repository


class ScratchProject(BaseProject):
    """A project that uses the operator's config, prompts, store and budgets, but reviews a case's repository."""

    def __init__(self, project: Project, folder: Path, labels: Path) -> None:
        super().__init__(project, project.root)
        self.state, self.operator = project.state, project.operator
        self._project, self._folder, self._labels = project, folder, labels
        self.repository = Repository(folder / "repo", folder / "repo/.git", project.repository.object_format)
        self.private_git = PrivateGit(self.repository, folder / "git")

    def choose_panel(self, lenses: Sequence[str], *, has_claims: bool) -> None:
        super().choose_panel(lenses, has_claims=has_claims)
        self._with_panel = self.config().but(forge=None)

    def sandbox(self, config: Config) -> Sandbox:
        # Hide the case files, which hold the answers. They may be in a folder that every step can read, such as a
        # virtual environment on PATH.
        spellings = (Path(os.path.normpath(self._labels.absolute())), self._labels.resolve())
        hidden = [path if path.is_dir() else path.parent for path in spellings]
        return replace(self._project.sandbox(config), objects=self.repository.object_folders, hidden=hidden)

    @property
    def target(self) -> ReviewTarget | None:
        """What to review, or None if the repository has not been built."""
        file = self._folder / "target.json"
        return ReviewTarget.model_validate_json(file.read_bytes()) if file.exists() else None

    def build(self, case: Case) -> ReviewTarget:
        self.clear()
        self.repository.root.mkdir(parents=True)
        self.repository.git("init", "--quiet", "--template=", f"--object-format={self.repository.object_format}")
        if case.base and case.head:
            trees = [self._project.private_git.tree_of(commit) for commit in (case.base, case.head)]
            # Copy only these two trees, because the history may hold the fix.
            wanted = "".join(f"{tree}\n" for tree in trees).encode()
            pack = self._project.private_git.git.output("pack-objects", "--quiet", "--revs", "--stdout", stdin=wanted)
            self.private_git.git("index-pack", "--stdin", stdin=pack)
        else:
            git = self.private_git.git.using(GIT_INDEX_FILE=str(self._folder / "index"))
            trees = [_tree(git, files) for files in (case.before, case.files)]
        base = self.private_git.commit(trees[0], [], "Import the project")
        head = self.private_git.commit(trees[1], [base], case.message)
        # Reviewers see the branch's name, so it must not be the case's. A new name also has no earlier findings.
        target = ReviewTarget(scope="case", base=base, head=head, base_ref="base", branch=uuid.uuid4().hex[:12])
        write_atomically(self._folder / "target.json", target.model_dump_json())
        return target

    def remove_repository(self) -> None:
        """Free the disk once the case is reviewed. `target` stays, since the stored review is found by it."""
        remove(self.repository.root)

    def clear(self) -> None:
        remove(self._folder)


def _tree(git: Git, files: Mapping[str, str]) -> str:
    git("read-tree", "--empty")
    blobs = {path: git("hash-object", "-w", "--stdin", stdin=text.encode()) for path, text in files.items()}
    modes = {path: "100755" if text.startswith("#!") else "100644" for path, text in files.items()}
    entries = "".join(f"{modes[path]} {blob}\t{path}\0" for path, blob in blobs.items())
    git("update-index", "-z", "--index-info", stdin=entries.encode())
    return git("write-tree")
