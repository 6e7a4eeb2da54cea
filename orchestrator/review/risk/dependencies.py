"""Finds the dependencies that a change adds, or fetches from a new source."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from orchestrator.domain.changes import Dependency, Edit, Flag
from orchestrator.review.risk import manifests, python_manifests
from orchestrator.review.risk.file_versions import UNPARSABLE, Read, after, before
from orchestrator.review.risk.manifests import Requirement

_Ecosystem = Literal["python", "npm", "go", "cargo"]
_Parser = Callable[[str], Iterator[Requirement]]
_Manifest = dict[tuple[_Ecosystem, str], set[Requirement]]

_FORMATS: dict[str, tuple[_Ecosystem, _Parser]] = {
    "pyproject.toml": ("python", python_manifests.pyproject_toml),
    "setup.cfg": ("python", python_manifests.setup_cfg),
    "setup.py": ("python", python_manifests.setup_py),
    "Pipfile": ("python", python_manifests.pipfile),
    "package.json": ("npm", manifests.package_json),
    "go.mod": ("go", manifests.go_mod),
    "Cargo.toml": ("cargo", manifests.cargo_toml),
}


def compare(edits: Sequence[Edit], read: Read) -> tuple[list[Dependency], list[Flag]]:
    flags = []
    versions: list[tuple[str, _Manifest, _Manifest]] = []
    for edit in edits:
        old_path = edit.old_path or edit.path
        if not (_format(edit.path) or _format(old_path)):
            continue
        new = None if edit.link else _parse(edit.path, after(edit, read))
        if new is None:
            detail = "cannot be parsed, so its dependencies are unknown"
            flags.append(Flag(kind="manifest_unreadable", file=edit.path, detail=detail))
        else:
            versions.append((edit.path, _parse(old_path, before(edit, read)) or {}, new))

    moved = {key: old[key] for _, old, new in versions for key in old.keys() - new.keys()}
    added = []
    for file, old, new in versions:
        for key in sorted(new):
            was, now = old.get(key) or moved.get(key, set()), new[key]
            name = min(requirement.name for requirement in now)
            if _is_declared(now) and not _is_declared(was):
                added.append(Dependency(name=name, ecosystem=key[0], file=file))
                flags.append(Flag(kind="dependency_added", file=file, detail=f"adds {name} ({key[0]})"))
            if _sources(now) - _sources(was):
                detail = f"{name}: a new source outside the registry"
                flags.append(Flag(kind="dependency_source", file=file, detail=detail))
    return added, flags


def _format(path: str) -> tuple[_Ecosystem, _Parser] | None:
    if python_manifests.REQUIREMENTS_FILE.search(path):
        return "python", python_manifests.requirements_txt
    return _FORMATS.get(posixpath.basename(path))


def _parse(path: str, text: str) -> _Manifest | None:
    """The requirements by package; None if the text cannot be parsed."""
    manifest: _Manifest = {}
    if found := _format(path):
        ecosystem, parser = found
        try:
            requirements = list(parser(text))
        except UNPARSABLE:
            return None
        for requirement in requirements:
            # Go puts the major version in the module's name.
            name = re.sub(r"[/.]v\d+$", "", requirement.name) if ecosystem == "go" else requirement.name
            manifest.setdefault((ecosystem, name), set()).add(requirement)
    return manifest


def _is_declared(requirements: set[Requirement]) -> bool:
    return any(requirement.declared for requirement in requirements)


def _sources(requirements: set[Requirement]) -> set[str]:
    return {requirement.source for requirement in requirements if requirement.source}
