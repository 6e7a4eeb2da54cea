"""A project's real commits: run directly, to learn the truth about them, and given to agent-flow as an agent's work."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import Any

from hollow_variants import added_lines, code_and_tests, language_of

from tests.support.release import PYTHON

_COMMAND_SERVER = Path(__file__).resolve().parents[1] / "tests/compat/command_server.py"
Edits = Mapping[str, str | None]
"""New contents by path. None deletes the file."""

_GATE_SECONDS = 300
_AGENT = """#!/bin/sh
if [ "$AGENT_FLOW_ROLE" = implementer ]; then
  [ "$AGENT_FLOW_ROUND" != 1 ] || git apply {stage}/change.patch >&2 || exit
  echo '{{"status": "ready_for_review", "summary": "Make the change, with a test."}}'
else
  printf '{{"status": "approved", "round": %s, "summary": "Fine.", "findings": [], "coverage": %s,
    "criteria": [{{"id": "C1", "met": true}}]}}' "$AGENT_FLOW_ROUND" "$(cat {stage}/files.json)"
fi
"""
_CONFIG = """
base = "replayed"
harnesses.shell.argv = ["{stage}/agent"]
implementer.harness = "shell"
reviewer.harness = "shell"
reviewers = [{{ name = "general" }}]
limits.awaiting_approval = 0
console.port = 0
sandbox = {{ read = {read}, write = ["{stage}"], env = {env} }}
evidence = {{ enabled = {enabled}, budget = {budget} }}
gates = [{{ name = "tests", run = {gate}, tests = {is_test_gate} }}]
"""


@dataclass(frozen=True)
class Project:
    repository: Path
    gate: str
    setup: str | None
    code: Sequence[str]
    tests: Sequence[str]
    """Patterns of paths. A file that matches both is a test. One that matches neither stays as the commit has it."""
    read: Sequence[str]
    env: Mapping[str, str]

    def is_test(self, path: str) -> bool:
        return any(fnmatch(path, pattern) for pattern in self.tests)

    def is_code(self, path: str) -> bool:
        return any(fnmatch(path, pattern) for pattern in self.code) and not self.is_test(path)


@dataclass(frozen=True)
class Commit:
    id: str
    code: Mapping[str, tuple[str | None, str | None]]
    tests: Mapping[str, tuple[str | None, str | None]]
    """The changed files, before and after."""

    @property
    def changed_code(self) -> dict[str, list[int]]:
        """The added lines, by file."""
        found = {path: added_lines(*_halves(path, pair, 0)) for path, pair in self.code.items() if language_of(path)}
        return {path: lines for path, lines in found.items() if lines}

    @property
    def adds_to_tests(self) -> bool:
        among_code = (_halves(path, pair, 1) for path, pair in self.code.items())
        return any(added_lines(old or "", new or "") for old, new in (*self.tests.values(), *among_code))

    def without_code(self) -> Edits:
        return {path: _joined(path, old, new) for path, (old, new) in self.code.items()}

    def without_tests(self) -> Edits:
        among_code = {path: _joined(path, new, old) for path, (old, new) in self.code.items()}
        return among_code | {path: old for path, (old, _) in self.tests.items()}


def _halves(path: str, pair: Sequence[str | None], half: int) -> list[str]:
    return [code_and_tests(path, text or "")[half] for text in pair]


def _joined(path: str, code: str | None, tests: str | None) -> str | None:
    return code and code_and_tests(path, code)[0] + code_and_tests(path, tests or "")[1]


class Replay:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self._folder = project, folder
        self._stage, self._direct, self._repository = folder / "stage", folder / "direct", folder / "repository"
        extra = {name: value.replace("{cache}", str(self._stage / "cache")) for name, value in project.env.items()}
        self._env = {"HOME": str(folder / "home"), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"} | extra
        for path in (self._stage / "cache", folder / "home"):
            path.mkdir(parents=True, exist_ok=True)
        (self._stage / "agent").write_text(_AGENT.format(stage=self._stage))
        (self._stage / "agent").chmod(0o755)
        for clone in (self._direct, self._repository):
            if not clone.exists():
                identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
                self._git("clone", "-q", *identity, str(project.repository), str(clone), cwd=folder)
        self._server = subprocess.Popen([*PYTHON, _COMMAND_SERVER], env=self._env, stdin=PIPE, stdout=PIPE, text=True)
        self._answer()

    def close(self) -> None:
        self._server.communicate()

    def _answer(self) -> Any:
        assert self._server.stdout
        return json.loads(self._server.stdout.readline())

    def _agent_flow(self, *args: str) -> Any:
        """One process runs every command, which saves a second of imports for each."""
        request = {"args": args, "env": self._env, "cwd": str(self._repository)}
        print(json.dumps(request), file=self._server.stdin, flush=True)
        exit_code, out, err = self._answer()
        assert exit_code in (0, 3), out + err
        return json.loads(out)

    def _git(self, *args: str, cwd: Path | None = None) -> str:
        output = subprocess.check_output(["git", *args], cwd=cwd or self._direct, env=self._env)
        return output.decode(errors="surrogateescape")

    def commits(self, newest: str) -> Iterator[Commit]:
        """Those with one parent that change both code and tests, newest first."""
        log = self._git("log", "--min-parents=1", "--no-merges", "--format=%H", newest, cwd=self.project.repository)
        for commit in log.split():
            paths = self._git("diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit).split("\0")[:-1]
            code, tests = (list(filter(kind, paths)) for kind in (self.project.is_code, self.project.is_test))
            if code and (tests or any(path.endswith(".rs") for path in code)):
                before, after = self.files(f"{commit}^", [*code, *tests]), self.files(commit, [*code, *tests])
                yield Commit(commit, *({p: (before.get(p), after.get(p)) for p in side} for side in (code, tests)))

    def paths(self, commit: str) -> list[str]:
        return self._git("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1]

    def files(self, commit: str, paths: Sequence[str]) -> dict[str, str]:
        present = set(self.paths(commit))
        return {path: self._git("cat-file", "blob", f"{commit}:{path}") for path in paths if path in present}

    def _check_out(self, commit: str, edits: Edits) -> None:
        self._git("checkout", "-qf", "--detach", commit)
        self._git("clean", "-qfd")
        for path, text in edits.items():
            file = self._direct / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if text is not None:
                file.write_bytes(text.encode(errors="surrogateescape"))

    def passes(self, commit: str, edits: Edits) -> bool:
        """Runs the gate without agent-flow. It can write only in the scratch folder, and only a setup has a network."""
        self._check_out(commit, edits)
        folder, setup = str(self._folder), self.project.setup
        box = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp"]
        for path in (*self._env["PATH"].split(":"), *self.project.read):
            box += ["--ro-bind-try", path, path] if path.startswith("/tmp/") else []
        box += ["--bind", folder, folder, "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
        env = self._env | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would miss an edit made within the same second.
        with (self._folder / "direct.log").open("wb") as log, suppress(subprocess.TimeoutExpired):
            run = partial(subprocess.run, cwd=self._direct, env=env, stdout=log, stderr=log, timeout=_GATE_SECONDS)
            if setup and run([*box, "sh", "-c", setup]).returncode:
                return False
            return run([*box, "--unshare-net", "sh", "-c", self.project.gate]).returncode == 0
        return False

    def task(
        self, commit: str, edits: Edits, *, budget: float = 0, is_test_gate: bool = True, enabled: bool = True
    ) -> dict[str, Any]:
        """Has agent-flow take the edited commit from its parent to a review. Each run of the gate notes its CPU."""
        self._check_out(commit, edits)
        self._git("add", "-A")
        staged = ("diff", "--cached", f"{commit}^")
        (self._stage / "change.patch").write_bytes(self._git(*staged, "--binary").encode(errors="surrogateescape"))
        (self._stage / "files.json").write_text(json.dumps(self._git(*staged, "--name-only", "-z").split("\0")[:-1]))
        self._git("checkout", "-qfB", "replayed", f"{commit}^", cwd=self._repository)
        times, project = self._stage / "times", self.project
        times.write_text("")
        values = {"read": project.read, "env": list(project.env), "enabled": enabled, "is_test_gate": is_test_gate}
        values |= {"budget": budget, "gate": f"trap 'times >> {times}' EXIT; {project.gate}"}
        config = _CONFIG.format(stage=self._stage, **{key: json.dumps(value) for key, value in values.items()})
        setup = f"workspace.setup = {json.dumps(project.setup)}\n" if project.setup else ""
        (self._repository / "agent-flow.toml").write_text(config + setup)
        task = self._agent_flow("run", "Make the change", "--json")
        assert times.read_text(), f"the gate never ran: {task['escalation']}"
        steps = self._folder.glob(f"home/.local/state/agent-flow/*/tasks/{task['id']}/steps/*")
        seconds = [60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", times.read_text())]
        return {key: task[key] for key in ("id", "escalation", "evidence")} | {
            "flags": [flag["kind"] for flag in task["flags"]],
            "gate_cpu": [round(sum(seconds[n : n + 4]), 2) for n in range(0, len(seconds), 4)],
            "steps": sorted(path.name for path in steps),
        }
