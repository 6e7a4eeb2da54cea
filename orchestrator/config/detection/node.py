"""JavaScript and TypeScript projects, with npm, pnpm or Yarn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.config.detection.build import Build, check, in_turn
from orchestrator.config.detection.project_files import ProjectFiles, table
from orchestrator.config.gates import Gate

_CHECK_SCRIPTS = {
    "lint": ("lint:check", "lint"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "types:check", "typescript:check", "types"),
    "format": ("format:check", "check-format", "check:format", "fmt:check", "prettier:check"),
}
_WRITES = re.compile(r"(?<!\S)--(write|fix|apply|apply-unsafe|watch)(?!\S)")
"""A script with one of these mends what it finds and passes, or never ends."""
_WATCHES_OUTSIDE_CI = re.compile(r"\bvitest(?![\w.:-]| run|.* --run)|\b(react-scripts|craco) test")


@dataclass(frozen=True)
class _Manager:
    name: str
    install: str
    execute: str
    """Runs a program that is among the dependencies."""
    test_all: str
    """Runs the tests of each package of a workspace."""


def detect(files: ProjectFiles) -> Build | None:
    package = files.json("package.json")
    manager = _manager(files, package)
    is_workspace = "workspaces" in package or "packages" in files.yaml("pnpm-workspace.yaml")
    scripts = _scripts(package)
    members = [files.json(name) for name in _members(files)] if is_workspace else []
    if not any(map(_has_tests, (package, *members))):
        return None
    test = f"{manager.name} test" if _has_tests(package) else manager.test_all
    if any(_WATCHES_OUTSIDE_CI.search(_run_by(_scripts(each), "test")) for each in (package, *members)):
        test = f"CI=true {test}"  # A gate has this anyway, but the implementer runs the same command.
    # The packages of a workspace usually import what the others have built. The type check builds for itself, since
    # it runs alone when it is tried on the base.
    build = f"{manager.name} run build" if is_workspace and "build" in scripts else None
    checks = _checks(files, package, scripts, manager)
    needs_install = is_workspace or _dependencies(package) or "--no-" not in manager.install
    return Build(
        test=test if re.search("build|turbo|nx ", _run_by(scripts, "test")) else in_turn(build, test),
        setup=manager.install if needs_install else None,
        checks=tuple(
            gate.but(run=in_turn(build, gate.run)) if gate.name in ("types", "tsc") else gate for gate in checks
        ),
        needs=(manager.name,),
    )


def _scripts(package: dict[str, Any]) -> dict[str, str]:
    return {name: str(script) for name, script in table(package, "scripts").items()}


def _has_tests(package: dict[str, Any]) -> bool:
    return "no test specified" not in str(table(package, "scripts").get("test") or "no test specified")


def _members(files: ProjectFiles) -> list[str]:
    found = (name for pattern in ("*/package.json", "*/*/package.json") for name in files.matching(pattern))
    return [name for name in found if "node_modules" not in name]


def _dependencies(package: dict[str, Any]) -> set[str]:
    return {*table(package, "dependencies"), *table(package, "devDependencies")}


def _manager(files: ProjectFiles, package: dict[str, Any]) -> _Manager:
    """The one that `packageManager` names, since a lockfile may be left over from another."""
    name, _, version = str(package.get("packageManager")).partition("@")
    if name not in ("npm", "pnpm", "yarn"):
        name = "pnpm" if files.has("pnpm-*.yaml") else "yarn" if files.has("yarn.lock") else "npm"
    if name == "pnpm":
        lock = "--frozen-lockfile" if files.has("pnpm-lock.yaml") else "--no-lockfile"
        return _Manager(name, f"pnpm install {lock}", "pnpm exec", "pnpm -r test")
    if name == "npm":
        is_locked = files.has("package-lock.json", "npm-shrinkwrap.json")
        install = "npm ci" if is_locked else "npm install --no-package-lock"
        return _Manager(name, install, "npx", "npm test --workspaces --if-present")
    if "\n__metadata:" in files.text("yarn.lock") or version[:2] not in ("", "1."):
        return _Manager(name, "yarn install --immutable", "yarn run", "yarn workspaces foreach --all run test")
    return _Manager(name, "yarn install --frozen-lockfile", "yarn run", "yarn workspaces run test")


def _run_by(scripts: dict[str, str], name: str) -> str:
    """The text of a script, and of all those that it starts."""
    names = [name]
    for started in names:
        words = (f"pre{started}", f"post{started}", *re.findall(r"[\w:-]+", scripts.get(started, "")))
        names += [word for word in dict.fromkeys(words) if word in scripts and word not in names]
    return "\n".join(scripts.get(started, "") for started in names)


def _checks(files: ProjectFiles, package: dict[str, Any], scripts: dict[str, str], manager: _Manager) -> Iterator[Gate]:
    """The project's own scripts, and then each tool that it has set up and that no gate runs yet."""
    covered = _run_by(scripts, "test")
    for gate, usual in _CHECK_SCRIPTS.items():
        name = next((name for name in usual if name in scripts and not _WRITES.search(_run_by(scripts, name))), None)
        if name and scripts[name] not in covered.split("\n"):
            covered += f"\n{_run_by(scripts, name)}"
            yield check(gate, f"{manager.name} run {name}")
    tools = {
        "eslint": files.has("eslint.config.*", ".eslintrc*") or "eslintConfig" in package,
        "@biomejs/biome": files.has("biome.json", "biome.jsonc"),
        "prettier": files.has(".prettierrc*", "prettier.config.*") or "prettier" in package,
        "typescript": files.has("tsconfig.json"),
    }
    # A tsconfig.json that only refers to others checks nothing without -b.
    tsc = "tsc -b" if '"references"' in files.text("tsconfig.json") else "tsc --noEmit"
    commands = ("eslint .", "biome ci", f"prettier --check {_formatted_paths(scripts)}", tsc)
    for (dependency, is_configured), command in zip(tools.items(), commands, strict=True):
        program = command.split()[0]
        if is_configured and dependency in _dependencies(package) and not re.search(rf"\b{program}\b", covered):
            yield check(program, f"{manager.execute} {command}")


def _formatted_paths(scripts: dict[str, str]) -> str:
    """Those that a script has Prettier write, since a project may keep only some of its files formatted."""
    found = re.search(r"\bprettier ((?:[^&;|\n]* )?--write\b[^&;|\n]*)", "\n".join(scripts.values()))
    return (" ".join(found[1].replace("--write", "").split()) if found else "") or "."
