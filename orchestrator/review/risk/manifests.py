"""Reads the dependencies in the manifests of npm, Go and Cargo."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.review.risk.file_versions import Table, from_json, from_toml, table

_NPM_SECTIONS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_NPM_ALIAS = re.compile(r"npm:(@?[^@]+)")
_NPM_OUTSIDE_REGISTRY = re.compile(r"(?!workspace:|catalog:|npm:).*([:/]|\.tgz$)")
_CARGO_SECTION = re.compile(r"((dev|build)[-_])?dependencies")
_GO_DIRECTIVES = frozenset(
    {"module", "go", "toolchain", "godebug", "require", "replace", "exclude", "retract", "tool", "ignore"}
)


@dataclass(frozen=True)
class Requirement:
    name: str
    source: str = ""
    """Where it comes from, if not from the registry. It may hold a password."""
    declared: bool = True
    """False for an entry that adds no dependency and only redirects one: an override, a patch or a package index."""


def source_of(spec: object) -> str:
    """The source in a TOML dependency table, which Cargo, Poetry, uv and Pipenv write alike."""
    if isinstance(spec, list):
        return " ".join(filter(None, map(source_of, spec)))
    keys = ("git", "url", "path", "file", "registry", "source", "index", "rev", "branch", "tag", "ref")
    return " ".join(str(spec[key]) for key in keys if key in spec) if isinstance(spec, dict) else ""


def package_json(text: str) -> Iterator[Requirement]:
    package = from_json(text)
    for section in _NPM_SECTIONS:
        for name, spec in table(package, section).items():
            alias = _NPM_ALIAS.match(str(spec))
            source = str(spec) if _NPM_OUTSIDE_REGISTRY.match(str(spec)) else ""
            yield Requirement(alias[1] if alias else name, source)
    for keys in (["overrides"], ["resolutions"], ["pnpm", "overrides"]):
        yield from _npm_overrides(table(package, *keys))


def _npm_overrides(overrides: Table) -> Iterator[Requirement]:
    for name, spec in overrides.items():
        if isinstance(spec, dict):
            yield from _npm_overrides(spec)
        elif _NPM_ALIAS.match(str(spec)) or _NPM_OUTSIDE_REGISTRY.match(str(spec)):
            yield Requirement(name, str(spec), declared=False)


def go_mod(text: str) -> Iterator[Requirement]:
    block: list[str] = []
    for line in text.splitlines():
        match block + re.findall(r"=>|[()]|[^\s()\"`]+", line.partition("//")[0]):
            case [directive, "("]:
                block = [directive]
            case [_, ")"]:
                block = []
            case ["require", module, _]:
                yield Requirement(module)
            case ["replace", module, "=>", target, *_] | ["replace", module, _, "=>", target, *_]:
                yield Requirement(module, "" if target == module else target, declared=False)
            case [_, "(", ")"]:
                pass
            case ["require" | "replace", _, *_]:
                raise ValueError("malformed directive")
            case [directive, *_] if directive not in _GO_DIRECTIVES:
                raise ValueError("unknown directive")
    if block:
        raise ValueError("unclosed block")


def cargo_toml(text: str) -> Iterator[Requirement]:
    manifest = from_toml(text)
    for scope in (manifest, table(manifest, "workspace"), *table(manifest, "target").values()):
        for section in filter(_CARGO_SECTION.fullmatch, table(scope)):
            for name, spec in table(scope, section).items():
                package = spec.get("package", name) if isinstance(spec, dict) else name
                yield Requirement(str(package), source_of(spec))
    for patches in (*table(manifest, "patch").values(), table(manifest, "replace")):
        for name, spec in table(patches).items():
            yield Requirement(name, source_of(spec), declared=False)
