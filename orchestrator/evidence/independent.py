"""The tester's files: which may be kept, what their run shows, and how to keep them out of a reviewer's words."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import unified_diff

from pydantic import ConfigDict

from orchestrator.domain.evidence import NewTestResult, TestOutcome
from orchestrator.domain.model import Model
from orchestrator.evidence.file_kinds import kind_of
from orchestrator.evidence.find_tests import outline_of
from orchestrator.evidence.outline import Case
from orchestrator.evidence.output import RunnerName, did_not_build, outcome_of, results_in

_SHORTEST_QUOTE = 16
_IMPORT = re.compile(r"(import|from|use|package) |#!|.*\brequire\(")


class WrittenFile(Model):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: str
    content: bytes
    before: bytes | None = None
    """The base's version, if it has one."""
    is_executable: bool = False

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @property
    def _text_before(self) -> str:
        return (self.before or b"").decode(errors="replace")

    def cases(self) -> list[Case]:
        """The tests that the tester added or edited."""
        old, new = (outline_of(self.path, source) for source in (self.before or b"", self.content))
        known = {body.own.text for body in old.tests.values()} if old else set()
        return [case for case, body in new.tests.items() if body.own.text not in known] if new else []

    def patch(self) -> str:
        if b"\0" in self.content:
            return f"Binary file {self.path}\n"
        old = "/dev/null" if self.before is None else f"a/{self.path}"
        lines = unified_diff(self._text_before.splitlines(), self.text.splitlines(), old, f"b/{self.path}", lineterm="")
        return "".join(f"{line}\n" for line in lines)

    def own_lines(self) -> Iterator[str]:
        """Those that would give a test away. Short lines and imports could be anybody's."""
        for line in map(str.strip, self.text.splitlines()):
            if len(line) >= _SHORTEST_QUOTE and not _IMPORT.match(line) and line not in self._text_before:
                yield line


class WrittenTests(Model):
    """The contents of the artifact. It needs no commit, so any host of a fleet can use it."""

    files: tuple[WrittenFile, ...] = ()

    def cases(self) -> list[Case]:
        return [case for file in self.files if kind_of(file.path) == "test" for case in file.cases()]

    def patch(self) -> str:
        return "".join(file.patch() for file in self.files)

    def secret_lines(self, public: Collection[str]) -> tuple[str, ...]:
        """Longest first, without those that are in any of these texts, which the implementer has anyway."""
        lines = {line for file in self.files for line in file.own_lines() if all(line not in text for text in public)}
        return tuple(sorted(lines, key=lambda line: (-len(line), line)))


def is_test_or_data(path: str) -> bool:
    """A manifest, a runner's settings or a file of git's is neither, even in a folder of tests."""
    name, kind = posixpath.basename(path), kind_of(path)
    return not name.startswith(".git") and (kind == "test_data" or (kind == "test" and kind_of(name) != "project"))


def outcomes(cases: Iterable[Case], output: str, runners: Sequence[RunnerName]) -> dict[Case, TestOutcome | None]:
    """A runner reports no test of a file that it cannot load, but it names the file."""
    results, is_broken = results_in(output, runners), did_not_build(output)

    def unreported(case: Case) -> TestOutcome | None:
        return "error" if is_broken and posixpath.basename(case.file).partition(".")[0] in output else None

    return {case: outcome_of(case, results) or unreported(case) for case in cases}


def not_passing(on_base: Iterable[NewTestResult], on_head: dict[Case, TestOutcome | None]) -> list[Case]:
    """A test that ran on the base must pass. It is not enough that the change has it skipped, or never run."""
    ran = {(test.file, test.name) for test in on_base if test.before != "skipped"}
    return [
        case
        for case, outcome in on_head.items()
        if outcome == "failed" or (outcome != "passed" and (case.file, case.title) in ran)
    ]
