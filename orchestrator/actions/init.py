"""Writes a first agent-flow.toml from what can be detected."""

import json
import os
from dataclasses import dataclass

from orchestrator.config.detect_tests import Guess, guess_tests
from orchestrator.config.loading import FILE_NAME, load_config
from orchestrator.domain.errors import Refused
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


def initialize(project: Project, *, force: bool = False) -> Initialized:
    path = project.root / FILE_NAME
    if os.path.lexists(path) and not force:
        raise Refused("config_exists", f"{path} exists. Edit it, or pass --force to replace it.")
    config = load_config(project.root, machine_only=True)
    found = detect(config, project.root)
    if found:
        config = with_detected_agents(config, project.root)
    guess = guess_tests(project.root)
    result = Initialized(
        path=str(path),
        base=project.base_branch(config.base),
        harnesses=list(found),
        without_credential=[name for name, has_key in found.items() if not has_key],
        implementer=config.implementer.harness,
        reviewer=config.reviewer.harness,
        test=guess.test if guess else None,
        setup=guess.setup if guess else None,
    )
    path.write_text(_document(result, guess), encoding="utf-8")
    return result


def _document(found: Initialized, guess: Guess | None) -> str:
    def line(key: str, value: str | None, example: str) -> str:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}" if value else f'# {key} = "{example}"'

    off = "" if guess else "# "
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
