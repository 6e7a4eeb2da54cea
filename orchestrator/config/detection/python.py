"""Python projects: the tests' runner, and the environment that uv, Poetry or pip makes for it."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from orchestrator.config.detection import python_linters, python_sessions
from orchestrator.config.detection.build import Build, hosts_of
from orchestrator.config.detection.project_files import ProjectFiles, is_installed, items, table

_TEST_GROUPS = ("test", "tests", "testing", "dev")
_TEST_FILES = (
    "test_*.py", "*_test.py", "tests/**/test_*.py", "test/**/test_*.py", "*/tests/test_*.py", "tests/**/*_test.py",
    "testing/**/test_*.py", "tests.py",
)  # fmt: skip
_REQUIREMENTS = (
    "requirements.txt", "requirements[-_]dev.txt", "requirements[-_]test.txt", "requirements[-_]tests.txt",
    "dev[-_]requirements.txt", "test[-_]requirements.txt", "requirements/dev.txt", "requirements/test.txt",
    "requirements/tests.txt", "tests/requirements.txt",
)  # fmt: skip


@dataclass(frozen=True)
class _Environment:
    setup: str | None
    prefix: str
    """What goes before a program's name to run it there."""
    packages: Collection[str] = ()
    needs: tuple[str, ...] = ()
    python: str = "python"


def detect(files: ProjectFiles) -> Build | None:
    runner = _runner(files)
    wanted = {"pytest", "pre-commit", *python_linters.configured(files)}
    environment = (_uv(files, wanted, runner) or _poetry(files, wanted)) if runner else None
    if environment is None and (sessions := python_sessions.detect(files)):
        return sessions
    if runner is None:
        return None
    lacks_poetry = environment is None and _names_poetry(files)
    environment = environment or _pip(files, runner)
    tools = {name: environment.prefix + name for name in environment.packages}
    return Build(
        test=f"{environment.prefix}{environment.python} -m {runner}",
        setup=environment.setup,
        checks=python_linters.checks(files, tools),
        needs=environment.needs,
        tools=tools,
        hosts=hosts_of(table(index).get("url") for index in _own_indexes(files)),
        notes=("poetry is not on PATH. Install it, and `init --force` uses it.",) * lacks_poetry,
    )


def is_main_language(files: ProjectFiles) -> bool:
    """A pyproject.toml may hold no more than a linter's settings."""
    is_package = files.pyproject.keys() & {"project", "build-system"} or "poetry" in table(files.pyproject, "tool")
    return bool(is_package) or files.has("setup.py", "requirements.txt", "tox.*", "uv.lock", "poetry.lock", "manage.py")


def defines_tests(files: ProjectFiles) -> bool:
    """A test_*.py may only be a script that another language's tests run."""
    names = (name for pattern in _TEST_FILES for name in files.matching(pattern))
    return any(re.search(r"(?m)^[ \t]*(async )?def test", files.text(name)) for name in names)


def _own_indexes(files: ProjectFiles) -> list[object]:
    tool = table(files.pyproject, "tool")
    return [*items(table(tool, "uv").get("index")), *items(table(tool, "poetry").get("source"))]


def _runner(files: ProjectFiles) -> str | None:
    """The module that runs the tests, with its arguments."""
    if (
        "pytest" in table(files.pyproject, "tool")
        or files.has("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
        or "tool:pytest" in files.ini("setup.cfg")
        or "pytest" in files.ini("tox.ini")
    ):
        return "pytest -q"
    if not (first := files.first(*_TEST_FILES)):
        return None
    text, folder = files.text(first), posixpath.dirname(first)
    if "unittest.TestCase" not in text or "pytest" in text or first.endswith("_test.py"):
        return "pytest -q tests.py" if first == "tests.py" else "pytest -q"
    is_found_from_the_top = not folder or (files.root / folder / "__init__.py").exists()
    return "unittest" if is_found_from_the_top else f"unittest discover -s {shlex.quote(folder)}"


def _uv(files: ProjectFiles, wanted: set[str], runner: str) -> _Environment | None:
    if not files.has("uv.lock"):
        return None
    settings, groups = table(files.pyproject, "tool", "uv"), _dependency_groups(files)
    extras = {name: _names(items(entries)) for name, entries in _extras(files).items()}
    usual = settings.get("default-groups", ["dev"])
    packages = _names(items(table(files.pyproject, "project").get("dependencies")))
    packages |= _names(items(settings.get("dev-dependencies")))
    options = ["--all-packages"] if "workspace" in settings else []
    if "conflicts" in settings:  # uv refuses to install all extras then.
        options += _choose("--extra", extras, wanted, packages)
    else:
        options.append("--all-extras")
        packages = packages.union(*extras.values())
    others = {name: _names(entries) for name, entries in groups.items()}
    packages = packages.union(*(others.pop(name) for name in groups if usual == "all" or name in items(usual)))
    options += _choose("--group", others, wanted, packages)
    locked = re.findall(r'(?m)^name = "(.*)"', files.text("uv.lock"))
    python = "--with pytest python" if runner.startswith("pytest") and locked and "pytest" not in locked else "python"
    return _Environment(shlex.join(["uv", "sync", "--frozen", *options]), "uv run --frozen ", packages, ("uv",), python)


def _names_poetry(files: ProjectFiles) -> bool:
    return bool(table(files.pyproject, "tool", "poetry").keys() & {"dependencies", "dev-dependencies", "group"})


def _poetry(files: ProjectFiles, wanted: set[str]) -> _Environment | None:
    settings = table(files.pyproject, "tool", "poetry")
    if not (files.has("poetry.lock") or (_names_poetry(files) and is_installed("poetry"))):
        return None
    groups = {name: _names(entries) for name, entries in _dependency_groups(files).items()}
    for name in table(settings, "group"):
        groups[name] = groups.get(name, set()) | _names(table(settings, "group", name, "dependencies"))
    optional = {name: groups.pop(name) for name in list(groups) if table(settings, "group", name).get("optional")}
    packages = _names([*table(settings, "dependencies"), *table(settings, "dev-dependencies")]).union(*groups.values())
    options = _choose("--with", optional, wanted, packages)
    if _extras(files) or "extras" in settings:
        options.append("--all-extras")
        packages = packages.union(*(_names(items(entries)) for entries in _extras(files).values()))
    return _Environment(shlex.join(["poetry", "install", *options]), "poetry run ", packages, ("poetry",))


def _choose(option: str, groups: Mapping[str, set[str]], wanted: set[str], packages: set[str]) -> list[str]:
    """Options for the tests' groups, and any other that has a missing tool. `packages` gains what they bring."""
    options = []
    for name in sorted(groups, key=lambda name: name not in _TEST_GROUPS):
        if name in _TEST_GROUPS or groups[name] & (wanted - packages):
            options += [option, name]
            packages |= groups[name]
    return options


def _pip(files: ProjectFiles, runner: str) -> _Environment:
    lists = [name for pattern in _REQUIREMENTS for name in files.matching(pattern)]
    arguments = [word for name in lists for word in ("-r", name)]
    project, extras = table(files.pyproject, "project"), _extras(files)
    extra = next((name for name in _TEST_GROUPS if name in extras), None)
    has_more = project.get("dependencies") or project.get("dynamic")
    if (project or files.has("setup.py")) and (extra or has_more or files.has("src") or not project):
        arguments += ["-e", f".[{extra}]" if extra else "."]
    groups = _dependency_groups(files)
    group = next((groups[name] for name in _TEST_GROUPS if name in groups), [])
    if not (arguments := arguments + group):
        return _Environment(None, "", python="python3")
    packages = _names([*files.code(*lists).splitlines(), *items(extras.get(extra or "")), *group])
    arguments += ["pytest"] if runner.startswith("pytest") else []
    setup = f"python3 -m venv .venv && .venv/bin/pip install -q {shlex.join(arguments)}"
    return _Environment(setup, ".venv/bin/", packages)


def _extras(files: ProjectFiles) -> dict[str, object]:
    in_setup_cfg = {
        name: text.splitlines() for name, text in table(files.ini("setup.cfg"), "options.extras_require").items()
    }
    return {**in_setup_cfg, **table(files.pyproject, "project", "optional-dependencies")}


def _dependency_groups(files: ProjectFiles) -> dict[str, list[str]]:
    """Each group's requirements, with those of the groups that it includes."""
    groups = table(files.pyproject, "dependency-groups")

    def requirements(name: str) -> list[str]:
        names, found = [name], []
        for included in names:
            for entry in items(groups.get(included)):
                if isinstance(entry, str):
                    found.append(entry)
                elif (other := str(table(entry).get("include-group"))) not in names:
                    names.append(other)
        return found

    return {name: requirements(name) for name in groups}


def _names(requirements: Iterable[object]) -> set[str]:
    """`Pre_Commit>=4` gives `pre-commit`."""
    found = (re.match(r"\s*(\w[\w.-]*)", str(requirement)) for requirement in requirements)
    return {re.sub(r"[-_.]+", "-", name[1]).lower() for name in found if name}
