"""just and make, whose `test` may do anything."""

import re

from orchestrator.config.detection.build import Build, check
from orchestrator.config.detection.project_files import ProjectFiles

_CHECKS = ("lint", "typecheck")
_OPTIONAL_PARAMETERS = r"""(?: +(?:\*\$?[\w-]+|[+*]?\$?[\w-]+=(?:"[^"]*"|'[^']*'|[^\s:"']+)))*"""


def just(files: ProjectFiles) -> Build | None:
    code = files.code("[Jj]ustfile", ".justfile", "JUSTFILE")
    return _build("just", re.findall(rf"(?m)^@?([\w-]+){_OPTIONAL_PARAMETERS} *:(?!=)", code))


def make(files: ProjectFiles) -> Build | None:
    code = files.code(files.first("GNUmakefile", "makefile") or "Makefile")
    return _build("make", " ".join(re.findall(r"(?m)^(\w[\w \t-]*):(?!:?=)", code)).split())


def _build(program: str, recipes: list[str]) -> Build | None:
    if "test" not in recipes:
        return None
    checks = tuple(check(name, f"{program} {name}") for name in _CHECKS if name in recipes)
    return Build(f"{program} test", checks=checks, needs=(program,))
