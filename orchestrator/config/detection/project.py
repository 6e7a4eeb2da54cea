"""Chooses among the ways to build a project."""

from dataclasses import replace
from pathlib import Path

from orchestrator.config.detection import compiled, native, node, pre_commit, python, recipes
from orchestrator.config.detection.build import Build, in_turn
from orchestrator.config.detection.project_files import ProjectFiles, is_installed, table
from orchestrator.config.gates import Gate


def detect_build(root: Path) -> Build:
    """All that `init` writes."""
    files = ProjectFiles(root)
    build = pre_commit.add_to(_with_tests(files), files)
    missing = (
        f"{name} is not on PATH. Install it before a task runs." for name in build.needs if not is_installed(name)
    )
    return replace(build, notes=(*files.problems.values(), *missing, *build.notes))


def default_gates(root: Path) -> tuple[Gate, ...]:
    """For a repository with no config: only the tests, with their setup."""
    build = _with_tests(ProjectFiles(root))
    command = build.test and in_turn(build.setup, build.test)
    return (Gate(name="tests", run=command, guessed=True),) if command else ()


def _with_tests(files: ProjectFiles) -> Build:
    """The first kind of project that has tests. A language's own runner beats a recipe, which may test little."""
    # Projects in other languages often have a Python script among their tests.
    if _is_mainly_python(files) and (build := python.detect(files)):
        return build
    just = recipes.just(files)
    for detect in (node.detect, compiled.cargo, compiled.go, compiled.java, native.detect):
        if build := detect(files):
            prefers_just = just and files.ci_runs("just test") and is_installed("just")
            return replace(build, test="just test") if prefers_just else build
    in_python = python.detect(files)
    if just and is_installed("just") and not (in_python and in_python.setup):
        return just
    return in_python or recipes.make(files) or just or Build()


def _is_mainly_python(files: ProjectFiles) -> bool:
    """A pyproject.toml may hold no more than a linter's settings."""
    is_package = files.pyproject.keys() & {"project", "build-system"} or "poetry" in table(files.pyproject, "tool")
    return bool(is_package) or files.has("setup.py", "requirements.txt", "tox.*", "uv.lock", "poetry.lock", "manage.py")
