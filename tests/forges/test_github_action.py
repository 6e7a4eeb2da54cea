"""The scripts of action.yml, run as GitHub documents that a runner does, against the simulated GitHub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.marks import linux_only
from tests.support.world import ROOT, blocker, rejecting

pytestmark = linux_only

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
OUTSIDE = dict(os.environ)
MORE_PROGRAMS = [Path(shutil.which(name)) for name in ("mktemp", "base64")]


class Job:
    def __init__(self, world, inputs=None, **variables):
        self.world, self.log, self.temp = world, "", world.folder / "t"
        self.summary = self.temp / "summary"
        self.temp.mkdir()
        for program in MORE_PROGRAMS:
            (world.bin / program.name).symlink_to(program)
        given = {name: entry.get("default", "") for name, entry in ACTION["inputs"].items()} | (inputs or {})
        self.context = {f"inputs.{name}": value for name, value in given.items()}
        self.context["github.event.pull_request.head.repo.full_name"] = "owner/name"
        self.variables = {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_JOB": "review",
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_REPOSITORY": "owner/name",
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "RUNNER_ENVIRONMENT": "self-hosted",
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.temp),
        } | variables

    def on_pull(self, site, number, head):
        self.variables |= {"GITHUB_SERVER_URL": site.url, "GITHUB_REPOSITORY": site.repo}
        self.context |= {
            "inputs.token": site.tokens["bot"],
            "github.event.repository.default_branch": site.base,
            "github.event.pull_request.number": str(number),
            "github.event.pull_request.head.sha": head,
            "github.event.pull_request.head.repo.full_name": site.repo,
        }
        return self

    def value(self, expression):
        return next(filter(None, (self.context.get(name.strip()) for name in expression.split("||"))), "")

    def filled(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: self.value(found[1]), text)

    def output(self, name):
        return self.filled(ACTION["outputs"][name]["value"])

    def run(self, *names, env=os.environ):
        """These steps, until one fails. Returns the last exit code."""
        for step in (STEPS[name] for name in names):
            if "if" in step and not self.value(step["if"]):
                continue
            (self.temp / "script").write_text(step["run"])
            (self.temp / "output").write_text("")
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", self.temp / "script"],
                cwd=self.filled(step.get("working-directory", ".")),
                env={**env, **self.variables, **{k: self.filled(v) for k, v in step.get("env", {}).items()}},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            self.log += done.stdout
            lines = (line.partition("=") for line in (self.temp / "output").read_text().splitlines())
            self.context |= {f"steps.{step['id']}.outputs.{name}": value for name, _, value in lines}
            if done.returncode:
                return done.returncode
        return 0

    def review(self, *, installs=False):
        assert self.run("start", "sandbox") == 0, self.log
        if installs:
            assert self.run("install", env=OUTSIDE) == 0, self.log
        else:
            Path(self.value("steps.start.outputs.work"), "venv").symlink_to(sys.prefix)
        return self.run("fetch", "review")


@pytest.fixture
def pull(world, github):
    """One whose own config would leave it with no reviewer."""
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
    github.seed(world.repo)
    head = github.push("poem", {"poem.txt": "one\n", "agent-flow.toml": "["}, start=github.base)
    return github.open_pull("poem"), head


@pytest.mark.parametrize("installs", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_a_pull_request_is_reviewed_under_its_bases_config_and_inputs_stay_text(world, github, pull, installs):
    focus = f'--help "; touch {world.stage}/ran; $(touch {world.stage}/ran)'
    job = Job(world, {"focus": focus, "agents": "", "ignore-checks": "slow one\nother\n"}).on_pull(github, *pull)
    github.report(pull[1], "failure", name="slow one")
    world.script(reviewer=[rejecting(blocker("It does not rhyme.", file="poem.txt"))])

    assert job.review(installs=installs) == 1, job.log

    folder = Path(job.output("folder"))
    result = json.loads((folder / "review.json").read_text())
    assert job.output("verdict") == "request_changes"
    assert (result["focus"], result["ci"]) == (focus, None)
    assert not (world.stage / "ran").exists()
    assert "It does not rhyme." in job.summary.read_text()
    assert "It does not rhyme." in (folder / "review.sarif").read_text()
    assert "Verdict: request_changes" in github.forge.reviews(pull[0])[0].body
    assert "Authorization" not in (folder.parent / "repository/.git/config").read_text()


@pytest.mark.thorough
@pytest.mark.parametrize(("has_moved", "code", "verdict"), [(False, 0, "approve"), (True, 2, "")])
def test_an_approval_passes_only_the_job_of_its_own_commit(world, github, pull, has_moved, code, verdict):
    job = Job(world, {"post": "false"}).on_pull(github, *pull)
    if has_moved:
        github.push("poem", {"poem.txt": "two\n"})

    assert job.review() == code, job.log
    assert job.output("verdict") == verdict
    assert github.forge.reviews(pull[0]) == []


@pytest.mark.parametrize(
    ("inputs", "variables", "code", "said"),
    [
        ({}, {"GITHUB_REPOSITORY": "other/name"}, 2, "::error::Not reviewed"),
        ({"skip-forks": "true"}, {"GITHUB_REPOSITORY": "other/name"}, 0, "::warning::Not reviewed"),
        ({}, {"GITHUB_EVENT_NAME": "pull_request_target"}, 2, "only on the event pull_request"),
        ({"evidence": "yes"}, {}, 2, "true or false"),
    ],
)
def test_what_cannot_be_reviewed_ends_before_anything_is_installed(machine, inputs, variables, code, said):
    job = Job(machine, inputs, **variables)

    assert job.run(*STEPS) == code
    assert said in job.log
    assert job.output("verdict") == ""


@pytest.mark.parametrize(("runner", "is_lifted"), [("github-hosted", True), ("self-hosted", False)])
def test_the_limit_on_user_namespaces_is_lifted_only_on_githubs_own_runners(machine, runner, is_lifted):
    for name, script in {"bwrap": "exit 1", "sudo": 'echo "as root: $*"'}.items():
        (machine.bin / name).unlink(missing_ok=True)
        (machine.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (machine.bin / name).chmod(0o755)
    job = Job(machine, RUNNER_ENVIRONMENT=runner)

    assert job.run("start", "sandbox") == 0
    assert ("as root: sysctl kernel.apparmor_restrict_unprivileged_userns=0" in job.log) == is_lifted


def test_no_script_holds_an_expression():
    assert [name for name, step in STEPS.items() if "${{" in step["run"]] == []


def test_the_default_agent_is_the_version_that_is_tested():
    name, _, version = ACTION["inputs"]["agents"]["default"].rpartition("@")

    assert json.loads((ROOT / "tests/clis/package.json").read_text())["dependencies"][name] == version
