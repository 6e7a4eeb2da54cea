"""Makes a gate's own command run only some tests, and name each one.

The command is never parsed, since the runner may be behind `make`, `npm` or tox. Variables and the files in `hooks/`
reach it there. Where they do not, the whole gate runs, and its output still names the failures.
"""

import json
import posixpath
import re
from collections.abc import Collection, Sequence
from shlex import quote

from orchestrator.evidence.outline import Case
from orchestrator.evidence.output import RunnerName

HOOKS = ("sitecustomize.py", "node.cjs", "go", "cargo")
_MAX_NAMES = 200
_THROUGH_TOX = "PYTEST_ADDOPTS,PYTHONPATH,AGENT_FLOW_TESTS"


def narrowed(
    command: str, runners: Sequence[RunnerName], tests: Collection[Case], hooks: str, root: str, *, with_earlier: bool
) -> str:
    """With no `tests`, all are run. `hooks` and `root` are that folder and the checkout, as the gate sees them.

    tape and Mocha run all files in one process, where a test may fail for want of an earlier one. `with_earlier` has
    them leave out only what comes after the last of `tests`.
    """
    tests = tests if len(tests) <= _MAX_NAMES else ()
    names = sorted({case.name for case in tests}) if all(case.pattern is None for case in tests) else []
    files = sorted({case.file for case in tests}) if all(case.file for case in tests) else []
    paths = [f"{root}/{file}" for file in files]
    wanted = {"names": names, "files": paths, "withEarlier": with_earlier}
    lines = [f"export AGENT_FLOW_TESTS={quote(json.dumps(wanted))}"]
    if "pytest" in runners:
        chosen = f" -k {quote(' or '.join(names))}" if names else ""
        lines.append(_extended("PYTEST_ADDOPTS", " ", f"-rfEsxXp --continue-on-collection-errors --maxfail=0{chosen}"))
    if "unittest" in runners:
        lines.append(_extended("PYTHONPATH", ":", hooks))
    if {"pytest", "unittest"} & set(runners):
        tables = ("testenv", "env_run_base", "tool.tox.env_run_base")
        lines.append(_extended("TOX_OVERRIDE", ";", ";".join(f"{t}.pass_env+={_THROUGH_TOX}" for t in tables)))
    if {"jest", "vitest", "node", "tape", "mocha"} & set(runners):
        lines.append(_extended("NODE_OPTIONS", " ", f"--require {json.dumps(f'{hooks}/node.cjs', ensure_ascii=False)}"))
    if "go" in runners:
        folders = " ".join(sorted({json.dumps(posixpath.dirname(file)) for file in paths}))
        lines.append(f"export AGENT_FLOW_GO_RUN={quote('|'.join(names))} AGENT_FLOW_GO_FOLDERS={quote(folders)}")
    if "cargo" in runners:
        lines.append(f"export AGENT_FLOW_CARGO_FILTERS={quote(' '.join(_cargo_filters(tests)))}")
    if {"go", "cargo"} & set(runners):
        lines.append(_extended("PATH", ":", hooks))
    return "\n".join((*lines, command))


def _extended(variable: str, separator: str, value: str) -> str:
    return f'export {variable}={quote(value)}"${{{variable}:+{separator}${variable}}}"'


def _cargo_filters(tests: Collection[Case]) -> list[str]:
    """A doctest is reported as `FILE - ITEM (line N)`, and rustdoc splits a filter at its spaces."""
    filters = set()
    for case in tests:
        doctest = re.fullmatch(r"(\S*) ?\(line (\d+)\)", case.name)
        filters |= {"AgentFlowDoctest", f"{doctest[2]})"} if doctest else {case.name}
    return sorted(filters)
