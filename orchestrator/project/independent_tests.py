"""Keeps the tester's files in the store.

No ref may hold them: their objects would then be in the operator's repository, which every checkout can read.
"""

import hashlib

from orchestrator.domain.errors import SetupError
from orchestrator.domain.independent_tests import IndependentTests
from orchestrator.domain.subjects import SubjectId
from orchestrator.evidence.independent import WrittenTests
from orchestrator.project.artifacts import Artifacts
from orchestrator.workspace.variants import Executable, Replacements


def save_tests(artifacts: Artifacts, task_id: int, written: WrittenTests) -> str:
    """The artifact is named by its digest, so a tester that has been replaced cannot overwrite its successor's."""
    document = written.model_dump_json()
    name = f"independent-tests-{hashlib.sha256(document.encode()).hexdigest()[:12]}.json"
    artifacts.save(task_id, name, document)
    return name


def read_tests(artifacts: Artifacts, task_id: SubjectId, tests: IndependentTests) -> WrittenTests:
    if tests.artifact is None:
        return WrittenTests()
    if (document := artifacts.read(task_id, tests.artifact)) is None:
        raise SetupError("not_found", f"The store no longer has the tester's tests, {tests.artifact}.")
    return WrittenTests.model_validate_json(document)


def as_replacements(written: WrittenTests) -> Replacements:
    return {file.path: Executable(file.content) if file.is_executable else file.content for file in written.files}
