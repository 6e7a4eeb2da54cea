"""Writes a first agent-flow.toml from what can be detected."""

import json
import os
from dataclasses import dataclass

from orchestrator.config.detection.build import Build
from orchestrator.config.detection.project import detect_build
from orchestrator.config.gates import Gate
from orchestrator.config.loading import FILE_NAME, load_config, machine_file
from orchestrator.domain.errors import Refused
from orchestrator.domain.text import listing
from orchestrator.harnesses.installed import detect, with_detected_agents
from orchestrator.project.project import Project


@dataclass(frozen=True)
class Initialized:
    path: str
    base: str
    harnesses: list[str]
    without_credential: list[str]
    implementer: str | None
    reviewer: str | None
    test: str | None
    setup: str | None
    gates: dict[str, str]
    """Each one's command, by its name."""
    hosts: list[str]
    notes: list[str]


def initialize(project: Project, *, force: bool = False) -> Initialized:
    path = project.root / FILE_NAME
    if os.path.lexists(path) and not force:
        raise Refused("config_exists", f"{path} exists. Edit it, or pass --force to replace it.")
    config = load_config(project.root, machine_only=True)
    found = detect(config, project.root)
    if found:
        config = with_detected_agents(config, project.root)
    build = detect_build(project.root)
    notes = list(build.notes)
    if "hosts" in config.sandbox.model_fields_set and (lacking := sorted({*build.hosts} - {*config.sandbox.hosts})):
        notes.append(f"sandbox.hosts in {machine_file()} replaces this file's list. Add {listing(lacking)} there.")
    result = Initialized(
        path=str(path),
        base=project.base_branch(config.base),
        harnesses=list(found),
        without_credential=[name for name, has_key in found.items() if not has_key],
        implementer=config.implementer.harness,
        reviewer=config.reviewer.harness,
        test=build.test,
        setup=build.setup,
        gates={gate.name: gate.run for gate in build.gates},
        hosts=list(build.hosts),
        notes=notes,
    )
    path.write_text(_document(result, build), encoding="utf-8")
    return result


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _check_table(gate: Gate) -> str:
    fix = f"fix = {_toml(gate.fix)}\n" if gate.fix else ""
    tests = "" if gate.tests is None else f"tests = {_toml(gate.tests)}\n"
    return f"""
[[gates]]
name = {_toml(gate.name)}
run = {_toml(gate.run)}
{fix}{tests}guessed = true  # skipped and flagged if it fails on the base too
"""


def _sandbox_table(build: Build) -> str:
    keys = {"hosts": build.hosts, "read": build.read}
    lines = "".join(f"{key} = {_toml(values)}\n" for key, values in keys.items() if values)
    return lines and f"\n[sandbox]\n# Where the project's own packages or hooks come from.\n{lines}"


def _document(found: Initialized, build: Build) -> str:
    def line(key: str, value: str | None, example: str) -> str:
        return f"{key} = {_toml(value)}" if value else f'# {key} = "{example}"'

    off = "" if build.test else "# "
    return f"""\
# Every key is optional. `agent-flow doctor` checks this file.
{line("base", found.base, "main")}

# A read-only agent first writes criteria and a plan, or finds the task unclear, done or too large.
# It costs one more run for each task; delete this table to go without.
[planner]

[implementer]
{line("harness", found.implementer, "claude")}

[reviewer]
{line("harness", found.reviewer, "codex")}

[workspace]
# Runs in a fresh checkout, before the implementer and before the gates.
{line("setup", found.setup, "npm ci")}

# Every gate must pass before a review is paid for.
{off}[[gates]]
{off}name = "tests"
{line("run", found.test, "make test")}
{"".join(map(_check_table, build.checks))}{_sandbox_table(build)}
[evidence]
# With the merge policy "auto", a change merges by itself only if its tests are shown to check it.
required = true

[paths]
# A change to one of these stops for you before review. Gitignore syntax.
protected = []

# With this table, labelled issues become tasks and every task ends in a pull request.
# [forge]
# token_env = "AGENT_FLOW_TOKEN"
"""
