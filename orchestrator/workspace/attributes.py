"""What a commit's .gitattributes files and the operator's own attributes say about a path."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.workspace.git import Git
from orchestrator.workspace.private_git import PrivateGit


@dataclass(frozen=True)
class Attributes:
    private_git: PrivateGit
    commit: str

    def mention(self, *words: str) -> bool:
        """A cheap test that saves asking git: an attribute that no file names has no value."""
        files = map(self.private_git.blob, self.private_git.attribute_files(self.commit).values())
        texts = (*self.private_git.repository.personal_attributes(), *files)
        return any(word.encode() in text for text in texts for word in words)

    def values(self, name: str, paths: Collection[bytes]) -> dict[bytes, str]:
        """The value of this attribute for each of the paths that has one."""
        if not (paths and self.mention(name)):
            return {}
        with self._indexed() as git:
            return attribute_values(git, name, paths, "--cached")

    @contextmanager
    def in_force(self) -> Iterator[Git]:
        """A git that obeys these attributes. Before 2.40 it can read them only from a work tree."""
        with self._indexed() as git:
            files = git.output("ls-files", "-z", ":(glob)**/.gitattributes")
            git("checkout-index", "-z", "--stdin", stdin=files)
            yield git

    @contextmanager
    def _indexed(self) -> Iterator[Git]:
        self.private_git.copy_personal_rules()
        with tempfile.TemporaryDirectory(dir=self.private_git.folder) as scratch:
            (files := Path(scratch, "files")).mkdir()
            git = self.private_git.working_in(files, Path(scratch, "index"))
            git("read-tree", self.commit)
            yield git


def attribute_values(git: Git, name: str, paths: Collection[bytes], *flags: str) -> dict[bytes, str]:
    query = b"".join(path + b"\0" for path in paths)
    fields = git.records("check-attr", *flags, "-z", "--stdin", name, stdin=query) if paths else []
    found = zip(fields[::3], fields[2::3], strict=True)
    return {path: value.decode(errors="replace") for path, value in found if value not in (b"unspecified", b"unset")}
