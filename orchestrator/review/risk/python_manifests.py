"""Reads the dependencies in Python's manifests: requirements files, pyproject.toml, Pipfile, setup.cfg and setup.py."""

import ast
import re
from collections.abc import Iterable, Iterator

from orchestrator.review.risk.file_versions import Table, array, from_ini, from_toml, table
from orchestrator.review.risk.manifests import Requirement, source_of

REQUIREMENTS_FILE = re.compile(r"(^|[/_.-])requirements([^/]*|/[^/]+)\.(txt|in)$")

# A requirement up to its versions, markers and pip options. Those are left unparsed, because real files have
# `a==${VERSION}` and legacy forms such as `a>=1.*`, which PEP 508 forbids.
_NAME_AND_URL = re.compile(r"(?:(?!\s--)[^@<>=!~;(])*+(?:@\s*+\S+)?")
_LOCATION = re.compile(r"[\w+]++://|[./~]|file:|git\+|\$\{|[\w.-]++/")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*+(.*)")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host")
_SETUP_KEYS = ("install_requires", "setup_requires", "tests_require", "extras_require")


def requirements_txt(text: str) -> Iterator[Requirement]:
    for line in _lines(text):
        match _OPTION.findall(line) if line.startswith("-") else None:
            case None:
                yield from _requirements([line])
            case [("-e" | "--editable", location)]:
                yield from _requirements([location])
            case [("-r" | "--requirement", file)] if "://" in file or not REQUIREMENTS_FILE.search(file):
                yield Requirement("an included file", file, declared=False)
            case [(option, url)] if option in _INDEX_OPTIONS:
                yield _index(url)


def pyproject_toml(text: str) -> Iterator[Requirement]:
    root = from_toml(text)
    project, poetry, uv = table(root, "project"), table(root, "tool", "poetry"), table(root, "tool", "uv")
    hatch = table(root, "tool", "hatch", "envs").values()
    for specs in (
        project.get("dependencies"),
        *table(project, "optional-dependencies").values(),
        *table(root, "dependency-groups").values(),
        table(root, "build-system").get("requires"),
        uv.get("dev-dependencies"),
        *table(root, "tool", "pdm", "dev-dependencies").values(),
        *(table(env).get(key) for env in hatch for key in ("dependencies", "extra-dependencies")),
    ):
        named = (str(spec).removeprefix("-e ") for spec in array(specs) if not isinstance(spec, dict))
        # An extra may name the project itself, to include other extras.
        yield from (found for found in _requirements(named) if found.name != _canonical(str(project.get("name"))))
    for scope in (poetry, *table(poetry, "group").values()):
        for section in ("dependencies", "dev-dependencies"):
            yield from (found for found in _from_table(table(scope, section)) if found.name != "python")
    yield from _from_table(table(uv, "sources"), declared=False)
    for index in (*array(poetry.get("source")), *array(uv.get("index"))):
        yield _index(table(index).get("url", ""))
    yield from (_index(uv[key]) for key in ("index-url", "extra-index-url", "find-links") if key in uv)


def pipfile(text: str) -> Iterator[Requirement]:
    for section, content in from_toml(text).items():
        if section == "source":
            yield from (_index(table(index).get("url", "")) for index in array(content))
        elif section not in ("requires", "scripts", "pipenv"):
            yield from _from_table(table(content))


def setup_cfg(text: str) -> Iterator[Requirement]:
    config = from_ini(text)
    lists = [table(config, "options").get(key, "") for key in _SETUP_KEYS]
    for value in map(str, [*lists, *table(config, "options.extras_require").values()]):
        if not value.startswith("file:"):
            # On one line, a semicolon separates requirements, unless a marker follows it.
            specs = _lines(value if "\n" in value else re.sub(r";(?![^;]*[\"'])", "\n", value))
            yield from _requirements(specs)


def setup_py(text: str) -> Iterator[Requirement]:
    """The literals that reach setup's arguments, directly or through variables. Nothing is run."""
    bound: dict[str, list[ast.expr]] = {}
    for node in ast.walk(ast.parse(text)):
        for name, value in _bindings(node):
            bound.setdefault(name, []).append(value)
    pending = [value for key in _SETUP_KEYS for value in bound.pop(key, [])]
    while pending:
        match pending.pop():
            case ast.Constant(value=str(specs)):
                yield from _requirements(_lines(specs))
            case ast.Name(id=name):
                pending += bound.pop(name, [])
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts) | ast.Dict(values=parts):
                pending += parts
            case ast.BinOp(op=ast.Add(), left=one, right=other) | ast.IfExp(body=one, orelse=other):
                pending += [one, other]
            case ast.Starred(value=inner):
                pending.append(inner)
            case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
                pending += [keyword.value for keyword in keywords]


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case (
            ast.Assign(targets=[ast.Name(id=name) | ast.Subscript(value=ast.Name(id=name))], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            | ast.AugAssign(target=ast.Name(id=name), value=value)
            | ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append" | "extend"), args=[value])
        ):
            yield name, value
        case ast.keyword(arg=str(name), value=value) if name in _SETUP_KEYS:
            yield name, value
        case ast.Dict(keys=keys, values=values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant) and key.value in _SETUP_KEYS:
                    yield str(key.value), value


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in text.splitlines())
    return [line.strip() for line in "\n".join(lines).replace("\\\n", " ").splitlines() if line.strip()]


def _requirements(specs: Iterable[str]) -> Iterator[Requirement]:
    from packaging import requirements as pep508  # Most changes touch no manifest, and need not load it.

    for spec in map(str.strip, specs):
        try:
            named = pep508.Requirement(_NAME_AND_URL.findall(spec)[0])
        except pep508.InvalidRequirement:
            if not _LOCATION.match(spec):
                raise
            if name := _name_at(spec):
                yield Requirement(name, spec)
        else:
            yield Requirement(_canonical(named.name), named.url or "")


def _name_at(location: str) -> str:
    """The likely name of the package at a URL or path; empty for the project's own folder."""
    if egg := re.search(r"[#&]egg=([\w.-]+)", location):
        return _canonical(egg[1])
    path = re.split(r"[\s?#\[]", location)[0].rstrip("/")
    last = path.rpartition("/")[2]
    if path.endswith(f"://{last}"):
        return "unnamed"  # The URL has only a host, which may have a password before it, so it is not shown.
    return _canonical(re.split(r"@|\.git$|-\d", last)[0].strip("."))


def _from_table(specs: Table, *, declared: bool = True) -> Iterator[Requirement]:
    return (Requirement(_canonical(name), source_of(spec), declared) for name, spec in specs.items())


def _index(url: object) -> Requirement:
    usual = str(url).rstrip("/") == "https://pypi.org/simple"
    return Requirement("a package index", "" if usual else str(url), declared=False)


def _canonical(name: str) -> str:
    from packaging.utils import canonicalize_name

    return canonicalize_name(name)
