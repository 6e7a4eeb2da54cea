"""Chooses source files to replace with text that is not code, which any gate that builds or loads them must notice."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from orchestrator.evidence.file_kinds import kind_of

NOT_CODE = b"<?php ) this is not code, in any language (\n"
"""PHP takes a file without its tag for text to print."""
_SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|vue|svelte|go|rs|c|cc|cpp|cxx|mm?|java|kt|scala|cs|fs|swift|rb|php|exs?|erl|hs|ml|lua|dart"
    r"|zig|jl|pm|clj|f90)$"
)
_LAST_RESORT = re.compile(r"\.(h|hh|hpp|hxx|sh|bash|pl)$")
_ASIDE = re.compile(
    r"(^|/)(\.[^/]+|docs?|examples?|samples?|demos?|bench\w*|fuzz\w*|scripts|tools|vendor|third[-_]?party|node_modules"
    r"|migrations)/|(^|/)(\.[^/]+|__main__\.py)$|\.(config|conf|min|d|stories)\.\w+$"
)
"""What no test is expected to load."""
_FILE_NAME = re.compile(r"(?<![\w.@+-])[\w@+-]+(?:\.[\w@+-]+)+")
_SMALL_GROUP = 6


def sources(paths: Iterable[str], commands: Sequence[str]) -> list[str]:
    """The project's own code. Tests stay whole, since a runner that loads only them shows nothing by failing."""
    known = (path for path in paths if _SOURCE.search(path) or _LAST_RESORT.search(path))
    code = [path for path in known if kind_of(path, commands) == "code"]
    central = [path for path in code if not _ASIDE.search(path)]
    return [path for path in central if _SOURCE.search(path)] or central or code


def named_in(output: str, broken: Collection[str]) -> set[str]:
    """The files that a failure may be blamed on. An installed copy has another path, so the name alone counts."""
    names = set(_FILE_NAME.findall(output))
    return {path for path in broken if posixpath.basename(path) in names}


def still_in_doubt(broken: Collection[str], noticed: Collection[str]) -> list[str]:
    """What to break next. Most tools stop at the first bad file, so in a large group one file answers for all."""
    sizes, answered = Counter(map(_group, broken)), set(map(_group, noticed))
    left = (path for path in broken if path not in noticed)
    return [path for path in left if _group(path) not in answered or sizes[_group(path)] <= _SMALL_GROUP]


def _group(path: str) -> tuple[str, str]:
    """Its language and its top folder, or its package in a workspace."""
    top = re.match(r"((packages|apps|crates|libs|services|modules)/)?[^/]+/", path)
    return posixpath.splitext(path)[1], top[0] if top else ""
