"""Chooses among the ways to build a project, and joins those of its several languages."""

from dataclasses import replace
from pathlib import Path

from orchestrator.config.detection import compiled, native, node, pre_commit, python, recipes
from orchestrator.config.detection.build import Build, in_turn
from orchestrator.config.detection.project_files import ProjectFiles, is_installed
from orchestrator.config.gates import Gate

_BESIDES_PYTHON = {
    "js": node.detect,
    "rust": compiled.cargo,
    "go": compiled.go,
    "java": compiled.java,
    "c": native.detect,
}


def detect_build(root: Path) -> Build:
    """All that `init` writes."""
    files = ProjectFiles(root)
    build, others = _main_and_others(files)
    for language, other in others.items():
        build = _joined(build, language, other)
    build = pre_commit.add_to(build, files)
    missing = (f"{name} is not on PATH. Install it before a task runs." for name in _missing(build))
    return replace(build, notes=(*files.problems.values(), *missing, *build.notes))


def default_gates(root: Path) -> tuple[Gate, ...]:
    """For a repository with no config: only the tests, each with its setup."""
    main, others = _main_and_others(ProjectFiles(root))
    builds = {"tests": main} | {f"tests-{language}": other for language, other in others.items() if not _missing(other)}
    commands = {name: build.test and in_turn(build.setup, build.test) for name, build in builds.items()}
    return tuple(Gate(name=name, run=command, guessed=True) for name, command in commands.items() if command)


def _main_and_others(files: ProjectFiles) -> tuple[Build, dict[str, Build]]:
    """The others are by language. A language's own runner beats a recipe, which may test little."""
    in_python, just, make = python.detect(files), recipes.just(files), recipes.make(files)
    found = {language: build for language, detect in _BESIDES_PYTHON.items() if (build := detect(files))}
    if in_python and python.is_main_language(files):
        return in_python, found
    if not found:
        if just and not _missing(just) and not (in_python and in_python.setup):
            return just, {}
        return in_python or make or just or Build(), {}
    if in_python and python.defines_tests(files):
        found["python"] = in_python
    first = next(iter(found))
    # A C project often has a Makefile too, which needs neither CMake nor Meson.
    if first == "c" and _missing(found[first]) and make and not _missing(make):
        return make, found
    main = found.pop(first)
    prefers_just = just and files.ci_runs("just test") and not _missing(just)
    return replace(main, test="just test") if prefers_just else main, found


def _joined(build: Build, language: str, other: Build) -> Build:
    """A further language that does not build here must stop no task, so its gates are guessed and its setup passes."""
    if missing := _missing(other):
        note = f"There is no gate for `{other.test}`, since {missing[0]} is not on PATH."
        return replace(build, notes=(*build.notes, note))
    taken = {gate.name for gate in build.gates}
    gates = (g.but(name=f"{g.name}-{language}" if g.name in taken else g.name, guessed=True) for g in other.gates)
    return replace(
        build,
        setup=in_turn(build.setup, other.setup and f"({other.setup} || true)"),
        checks=tuple(sorted((*build.checks, *gates), key=lambda gate: not gate.runs_tests)),
        tools={**other.tools, **build.tools},
        hosts=tuple(dict.fromkeys((*build.hosts, *other.hosts))),
        notes=(*build.notes, *other.notes),
    )


def _missing(build: Build) -> list[str]:
    return [name for name in build.needs if not is_installed(name)]
