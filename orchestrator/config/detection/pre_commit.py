"""pre-commit. As at a commit, its hooks see only the files that have changed, so the rest need not be clean."""

import re
import shlex
from dataclasses import replace
from typing import Any

from orchestrator.config.detection.build import Build, check, hosts_of, in_turn
from orchestrator.config.detection.project_files import ProjectFiles, is_installed, items, table
from orchestrator.config.gates import BASE_REF
from orchestrator.domain.text import one_line

_CONFIG = ".pre-commit-config.yaml"
_HOOKS_FOR_GATE = {"ruff": ("ruff", "ruff-check"), "biome": ("biome-ci", "biome-check"), "rustfmt": ("fmt",)}
"""Where they are not named as our gate is."""
_CHANGED_FILES = f"{{ git diff -z --name-only --diff-filter=d {BASE_REF}; git ls-files -z -o --exclude-standard; }}"


def add_to(build: Build, files: ProjectFiles) -> Build:
    if not files.has(_CONFIG):
        return build
    config = files.yaml(_CONFIG)
    repositories = [table(entry) for entry in items(config.get("repos"))]
    hooks = [table(hook) for repository in repositories for hook in items(repository.get("hooks"))]
    program = build.tools.get("pre-commit") or ("pre-commit" if is_installed("pre-commit") else None)
    places = [str(repository.get("repo")) for repository in repositories]
    if problem := _problem(program, hooks, places):
        return replace(build, notes=(*build.notes, f"There is no gate for {_CONFIG}, since {problem}."))

    # Only `uv run` and `poetry run` put the project's own programs on PATH.
    own_programs = {*build.tools, "python"} if " run " in str(program) else set()
    lacking = {str(hook.get("id")): name for hook in hooks if (name := _missing_program(hook, own_programs))}
    notes = (one_line(f"The hook {hook} is skipped, since {name} is not on PATH.") for hook, name in lacking.items())
    skipped = dict.fromkeys((*(str(hook.get("id")) for hook in hooks if _cannot_run(hook)), *lacking))
    run = f"env SKIP={shlex.quote(','.join(skipped))} {program} run" if skipped else f"{program} run"
    gate = check(
        "pre-commit",
        f"{run} --show-diff-on-failure --from-ref {BASE_REF} --to-ref HEAD",
        fix=f"{_CHANGED_FILES} | xargs -0 {run} --files",
    )
    ids = {str(hook.get("id")) for hook in hooks if _runs_at_a_commit(hook, config)} - skipped.keys()
    others = (other for other in build.checks if ids.isdisjoint(_HOOKS_FOR_GATE.get(other.name, (other.name,))))
    return replace(
        build,
        # Naming the file makes the setup depend on it. A hook that cannot be installed is left for the gate to report.
        setup=in_turn(build.setup, f"({program} install-hooks -c {_CONFIG} || true)"),
        checks=(*others, gate),
        notes=(*build.notes, *notes),
        hosts=(*build.hosts, *(host for host in hosts_of(places) if host not in build.hosts)),
        read=tuple(dict.fromkeys(place for place in places if place.startswith("/") and (files.root / place).exists())),
    )


def _problem(program: str | None, hooks: list[dict[str, Any]], places: list[str]) -> str | None:
    if not hooks:
        return "no hook was found in it"
    if program is None:
        return "pre-commit is neither on PATH nor among the project's dependencies"
    if any(place.startswith(("git@", "ssh://", "git://")) for place in places):
        return "the sandbox can clone hooks only by HTTP or HTTPS"
    return None


def _runs_at_a_commit(hook: dict[str, Any], config: dict[str, Any]) -> bool:
    stages = items(hook.get("stages")) or items(config.get("default_stages"))
    return not stages or "pre-commit" in stages or "commit" in stages


def _cannot_run(hook: dict[str, Any]) -> bool:
    """The sandbox has no Docker, and a gate is not a commit to a branch."""
    name = str(hook.get("id"))
    needs_docker = name.endswith("-docker") or str(hook.get("language")).startswith("docker")
    return needs_docker or name == "no-commit-to-branch"


def _missing_program(hook: dict[str, Any], own_programs: set[str]) -> str | None:
    """Such a hook has no files to fail on at the base, so every change would be blamed for it."""
    named = re.match(r"\s*([\w.+-]+)(\s|$)", str(hook.get("entry") or ""))
    if named and hook.get("language") in ("system", "unsupported"):  # The second is its newer name.
        return None if named[1] in own_programs or is_installed(named[1]) else named[1]
    return None
