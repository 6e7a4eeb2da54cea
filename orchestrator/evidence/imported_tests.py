"""Finds the files whose paths say that they are tests, though the product imports them."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from orchestrator.evidence.file_kinds import kind_of
from orchestrator.evidence.find_tests import outline_of
from orchestrator.evidence.syntax import MAX_PARSED_BYTES
from orchestrator.review.risk.paths import has_test_name

Search = Callable[[Collection[str]], Iterable[tuple[str, str]]]
"""Gives each line that has one of these words, after its file's path."""

_SOURCE = re.compile(r"\.(py|go|[cm]?[jt]sx?)$")
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]+|scripts?|tools?|tasks|bench\w*|perf|fuzz|examples?|docs?)/|\.(config|stories|bench)\.\w+$"
)
_PYTHON_IMPORT = re.compile(r"(?:from (\.*)([\w.]*) )?import \(?([\w., ]*)")
"""Only at the top level. One in a function may be how a package runs its own tests."""
_QUOTED_IMPORT = re.compile(r"""(?:\b(?:from|import|require)\b[ (]*|^\s*(?:\w+ )?(?="[^"]*"$))["']([^"']+)["']""")


def imported_by_code(changed: Iterable[str], read: Callable[[str], bytes], search: Search) -> frozenset[str]:
    """Those of the changed files that hold no test, and are in a module or a folder that the product imports."""
    units = {path: unit for path in changed if (unit := _unit(path)) and not _holds_tests(path, read(path))}
    lines = search({posixpath.basename(unit) for unit in units.values()}) if units else ()
    imported = {module for file, line in lines if _is_product(file) for module in _modules(file, line)}
    return frozenset(path for path, unit in units.items() if any(_is_within(module, unit) for module in imported))


def _unit(path: str) -> str | None:
    """The folder that makes it look like a test, or else its own path without the suffix."""
    if kind_of(path) != "test" or not _SOURCE.search(path) or path.endswith(("conftest.py", "_test.go")):
        return None
    names = path.split("/")
    folders = ("/".join(names[:count]) for count in range(1, len(names)))
    if folder := next((folder for folder in folders if kind_of(f"{folder}/a.py") == "test"), None):
        return None if has_test_name(path) else folder
    return _SOURCE.sub("", path)


def _holds_tests(path: str, source: bytes) -> bool:
    outline = outline_of(path, source) if len(source) <= MAX_PARSED_BYTES else None
    return bool(outline and outline.tests)


def _is_product(path: str) -> bool:
    return kind_of(path) == "code" and bool(_SOURCE.search(path)) and not _NOT_THE_PRODUCT.search(path)


def _modules(file: str, line: str) -> Iterator[str]:
    """As paths. One that begins with a slash is from the repository's root, and any other from some unknown folder."""
    names: list[str] = []
    if not file.endswith(".py"):
        names = [re.sub(r"^[@~#]/", "", _SOURCE.sub("", name)) for name in _QUOTED_IMPORT.findall(line)]
    elif found := _PYTHON_IMPORT.match(line):
        dots, package, entries = (group or "" for group in found.groups())
        start = "./" + "../" * (len(dots) - 1) if dots else ""
        modules = (f"{package}.{entry.strip().partition(' ')[0]}".strip(".") for entry in entries.split(","))
        names = [start + module.replace(".", "/") for module in modules]
    for name in names:
        if name.startswith("."):
            yield posixpath.normpath(posixpath.join("/", posixpath.dirname(file), name))
        elif file.endswith(".py") or "/" in name:  # Otherwise it is a package, such as Go's "testing".
            yield name


def _is_within(module: str, unit: str) -> bool:
    if module.startswith("/"):
        return f"{module}/".startswith(f"/{unit}/")
    if "." in module.partition("/")[0]:  # Go's, which begins with a host's name.
        return f"/{unit}/" in f"{module}/"
    names = module.split("/")
    return any(f"/{unit}".endswith("/" + "/".join(names[:count])) for count in range(1, len(names) + 1))
