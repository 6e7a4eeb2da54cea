"""Which side of a change a file is on: the tests, or the rest."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Literal

from orchestrator.review.risk import paths

Kind = Literal["test", "test_data", "project", "document", "code"]
"""`test` includes helpers. `project` is a manifest, a lock file or a runner's settings, which both sides may need."""
KindOf = Callable[[str], Kind]

_TESTS = re.compile(
    r"(^|/)(conftest\.py|tests?\.\w+|test[-_][^/]+\.([cm]?[jt]s|sh|rb|c|cc|cpp|lua)|run[-_]?tests?\.\w+"
    r"|(jest|vitest)[.-]setup\.\w+|setup-?[tT]ests\.\w+|test[-_]?(utils?|helpers?)\.\w+)$"
    r"|[-_.](tests?|spec|test-d)\.(\w*[jt]sx?|rs|rb|sh|c|cc|cpp|exs?|dart|php|lua)$|\.(bats|t)$"
    r"|(^|/)spec/.*\.(rb|lua|cr|[jt]sx?)$"
    r"|(^|/)(__mocks__|test[-_]?(utils?|helpers?|support)|test-d|\w+[-_]tests?)/|^testing/"
)
_RUNNER_SETTINGS = re.compile(
    r"pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|(jest|vitest|babel|ava)\.config\.\w+|\.babelrc"
    r"|\.mocharc\.\w+|(GNUm|[Mm])akefile|[Jj]ustfile|CMakeLists\.txt|meson\.build|\.gitignore"
)
_NOTICE = re.compile(
    r"(?i)(readme|change(s|log)|history|news|licen[cs]e(-\w+)?|copying|authors|contributors|notice)(\.txt)?"
    r"|codeowners|\.mailmap"
)


def kind_of(path: str, commands: Sequence[str] = ()) -> Kind:
    """`commands` are the test gates'. A script that one of them starts is a test."""
    name = posixpath.basename(path)
    started = rf"(^|[;&|] *|\b(sh|bash|python3?|node|ruby|perl) +)(\./)?{re.escape(path)}(\s|;|$)"
    if paths.is_test_data(path):
        return "test_data"
    if paths.is_test(path) or _TESTS.search(path):
        return "test"
    if paths.is_manifest(path) or paths.is_lockfile(path) or _RUNNER_SETTINGS.fullmatch(name):
        return "project"
    if paths.is_document(path) or _NOTICE.fullmatch(name):
        return "document"
    return "test" if any(re.search(started, command) for command in commands) else "code"
