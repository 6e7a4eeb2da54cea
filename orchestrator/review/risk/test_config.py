"""Changes to how the tests are run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import chain

from orchestrator.domain.changes import Edit, Flag
from orchestrator.review.risk.file_versions import (
    UNPARSABLE,
    Read,
    after,
    before,
    from_ini,
    from_json,
    from_toml,
    table,
)
from orchestrator.review.risk.paths import sides

_WHOLE_FILE = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|(conftest|noxfile)\.py|\.coveragerc(\.toml)?|\.?codecov\.ya?ml"
    r"|(jest|vitest|karma|playwright|cypress|ava)\.([\w-]+\.)?(conf|config|setup|workspace)\.[\w.]+"
    r"|\.(mocharc|nycrc|c8rc)(\.\w+)?|nextest\.toml|junit-platform\.properties|testng\.xml"
)
_BUILD_SCRIPT = re.compile(r"pom\.xml|build\.gradle(\.kts)?|vite\.config\.\w+")
_TEST_SETTING = re.compile(
    r"skipTests|test\.skip|testFailureIgnore|ignoreFailures|surefire|passWithNoTests|useJUnit|coverage"
    r"|\btest ?[:{.]|\b(ex|in)clude(s|Tags|TestsMatching)?\b|\benabled ?= ?false"
)
_TEST_TASK = re.compile(r"(^|[-_:.])((pre|post|unit|py)?tests?|check|coverage)($|[-_:.])")
_MAKE_DEFINITION = re.compile(r"(?:export |override )?([^:=#]++)[:=]")
_NAME = re.compile(r"[\w:.-]+")


def flags(edit: Edit, read: Read) -> Iterator[Flag]:
    if _changes_settings(edit, read):
        yield Flag(kind="test_config", file=edit.path, detail="changes how tests are run or measured")


def _changes_settings(edit: Edit, read: Read) -> bool:
    names = [posixpath.basename(path) for path in sides(edit)]
    if any(map(_WHOLE_FILE.fullmatch, names)):
        return True
    if any(map(_BUILD_SCRIPT.fullmatch, names)):
        return any(map(_TEST_SETTING.search, chain(edit.removed, (line for _, line in edit.added))))
    if not any(name in _SETTINGS for name in names):
        return False
    old, new = _settings(names[-1], before(edit, read)), _settings(names[0], after(edit, read))
    if new is None:
        return False  # It is flagged as an unreadable manifest.
    moved = len(set(map(posixpath.dirname, sides(edit)))) > 1
    return (old or {}) != new or (moved and bool(new))


def _settings(name: str, text: str) -> Mapping[str, object] | None:
    try:
        return _SETTINGS[name](text) if name in _SETTINGS else {}
    except UNPARSABLE:
        return None


def _pyproject(text: str) -> Mapping[str, object]:
    return {key: value for key, value in table(from_toml(text), "tool").items() if key in ("pytest", "coverage", "tox")}


def _setup_cfg(text: str) -> Mapping[str, object]:
    prefixes = ("tool:pytest", "coverage:", "tox:", "testenv")
    return {key: value for key, value in from_ini(text).items() if key.startswith(prefixes)}


def _cargo(text: str) -> Mapping[str, object]:
    manifest = from_toml(text)
    found = {key: table(manifest, "lib").get(key) for key in ("test", "doctest", "harness")}
    found |= {"targets": manifest.get("test"), "autotests": table(manifest, "package").get("autotests")}
    return {key: value for key, value in found.items() if value is not None}


def _package(text: str) -> Mapping[str, object]:
    package = from_json(text)
    scripts = _test_tasks({name: str(script) for name, script in table(package, "scripts").items()})
    runners = {key: package[key] for key in ("jest", "vitest", "mocha", "ava", "nyc", "c8") if key in package}
    return runners | {f"scripts.{name}": script for name, script in scripts.items()}


def _makefile(text: str) -> Mapping[str, object]:
    """Rules and variables alike are a name with the lines that define it."""
    definitions: dict[str, list[str]] = defaultdict(list)
    names: list[str] = []
    for line in text.replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not line[0].isspace() and (definition := _MAKE_DEFINITION.match(line)):
            names = definition[1].rstrip("?+!").split()
            line = line[definition.end() :]
        for name in names:
            definitions[name].append(line)
    return _test_tasks({name: " ".join(" ".join(lines).split()) for name, lines in definitions.items()})


def _test_tasks(tasks: Mapping[str, str]) -> dict[str, str]:
    """The tasks that run tests, and every task that those mention."""
    found: dict[str, str] = {}
    pending = list(filter(_TEST_TASK.search, tasks))
    while pending:
        if (name := pending.pop()) in tasks and name not in found:
            found[name] = tasks[name]
            pending += _NAME.findall(tasks[name])
    return found


_SETTINGS: dict[str, Callable[[str], Mapping[str, object]]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "Cargo.toml": _cargo,
    "package.json": _package,
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"), _makefile),
}
