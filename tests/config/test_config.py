"""The config files, and what is detected when they say nothing."""

import json

import pytest

from orchestrator.config.loading import load_config
from orchestrator.config.resources import shipped
from orchestrator.config.roles import Roles
from orchestrator.config.settings import Config
from orchestrator.harnesses.installed import with_detected_agents


@pytest.mark.parametrize(
    ("toml", "key", "fix"),
    [
        ("[limits]\nround = 3", "limits.round", 'Did you mean "rounds"?'),
        ("[limit]\nrounds = 3", "limit", 'Did you mean "limits"?'),
        ("rounds = 3", "rounds", "It belongs under [limits]."),
        ('[limits]\nbase = "main"', "limits.base", "at the top of the file"),
        ("[limits]\nrounds = 0", "limits.rounds", "greater than or equal to 1"),
        ("[limits]\nrounds = true", "limits.rounds", "valid integer"),
        ('[limits]\nstep_timeout = "soon"', "limits.step_timeout", '"10m"'),
        ('[merge]\npolicy = "yes"', "merge.policy", "'ask', 'never' or 'auto'"),
        ('[gates]\nname = "t"\nrun = "x"', "gates", "[[gates]]"),
        ('[[gates]]\nname = "t"', "gates[1].run", "required"),
        ('[[gates]]\nname = "t"\nrun = " "', "gates[1].run", "shell command"),
        ('[paths]\nprotected = "deploy/"', "paths.protected", "expected a list"),
        ('[paths]\nprotected = ["./deploy/"]', "paths.protected[1]", '"/deploy/"'),
        ("[paths]\nprotected = ['deploy\\']", "paths.protected[1]", "Use /"),
        ('[implementer]\nharness = "Claud"', "implementer.harness", 'Did you mean "claude"?'),
        ('implementer = "claude"', "implementer", "expected a table"),
        ('[harnesses.mine]\nkind = "command"', "harnesses.mine.argv", "needs one"),
        ('[harnesses.mine]\nmodel = "x"', "harnesses.mine.kind", '"command"'),
        ('[harnesses.pi]\nkey_env = "sk-pasted-secret"', "harnesses.pi.key_env", "not its value"),
        ('[harnesses.pi]\nmodle = "x"', "harnesses.pi.modle", 'Did you mean "model"?'),
        ('[[reviewers]]\nlens = "robust"', "reviewers[1].lens", 'Did you mean "robustness"?'),
        ("[[reviewers]]\n[[reviewers]]", "reviewers[2].name", "used twice"),
        ("reviewers = []", "reviewers", "must see every change"),
        ('[sandbox]\nread = ["data"]', "sandbox.read[1]", "absolute path"),
        ("base = “main”", "line 1", "curly quotes"),
        ("base = main", "line 1", "straight double quotes"),
        ('\nbase =\xa0"main"', "line 2", "no-break"),
        ('```toml\nbase = "main"\n```', "line 1", "Markdown fence"),
        (r'harnesses.pi.binary = "C:\pasted-secret"', "line 1", "backslash"),
        (r"paths.protected = ['deploy\prod']", "paths.protected", "Use /"),
        (r'paths.critical = ["src\billing"]', "paths.critical", "Use /"),
        (r"gates = [{name = 't', run = 'x', paths = ['web\src']}]", "gates[1].paths", "Use /"),
        (r"gates = [{name = 't', run = 'x', cwd = 'web\app'}]", "gates[1].cwd", "Use /"),
        (r"workspace.copy = ['config\.env']", "workspace.copy", "Use /"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", "nested too deeply", id="deep"),
        pytest.param("a = " + "9" * 5000, "not valid TOML", "digits", id="long number"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(machine, toml, key, fix):
    machine.write({"agent-flow.toml": toml})

    error = machine.do("add", "A task", code=2)["error"]

    assert error["code"] == "invalid_config"
    assert all(part in error["message"] for part in (str(machine.repo / "agent-flow.toml"), key, fix))
    assert "pasted-secret" not in error["message"]


def test_the_machines_file_wins_key_by_key_and_is_blamed_for_its_own_faults(machine):
    machine.write({"agent-flow.toml": '[limits]\r\nrounds = 5\r\nstep_timeout = "1h 30m"\r\n'.encode("utf-16")})
    machine.machine_config.write_text("[limits]\nrounds = 7")

    limits = load_config(machine.repo).limits

    assert (limits.rounds, limits.step_timeout) == (7, 5400)
    path = machine.machine_config
    path.write_text("[limits]\nrounds = -1")
    assert machine.do("doctor", code=2)["error"]["message"].startswith(f"{path}: limits.rounds")


def test_an_escaped_pattern_and_a_name_with_a_combining_accent_are_taken(machine):
    toml = "paths.protected = ['app/\\[id\\]']\ngates = [{name = 'cafe\u0301', run = 'true'}]"
    machine.write({"agent-flow.toml": toml})

    config = load_config(machine.repo)

    assert (config.paths.protected, config.gates[0].name) == ((r"app/\[id\]",), "cafe\u0301")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("agent-flow.toml.txt", "agent-flow.toml"),
        ("Agent-Flow.toml", "agent-flow.toml"),
        ("../home/.config/agent-flow/config.toml.txt", "config.toml"),
        (".agent-flow-roles/Reviewer.md", "reviewer.md"),
        (".agent-flow-roles/reviewer.extra.md.txt", "reviewer.extra.md"),
        (".agent-flow-roles/reveiwer.extra.MD", "reviewer.extra.md"),
        (".agent-flow-roles/lenses/tone.md.txt", "tone.md"),
    ],
)
def test_a_misnamed_config_or_prompt_is_not_passed_over(machine, name, meant):
    (machine.repo / "agent-flow.toml").unlink()
    machine.machine_config.unlink()
    machine.write({name: "# Mine"})

    assert f"Rename it to {meant}." in machine.do("add", "A task", code=2)["error"]["message"]


def test_a_prompt_is_read_however_it_was_saved_and_notes_beside_it_are_left_alone(machine):
    files = {"reviewer.md": "Café\r\nrules\r\n".encode("utf-16"), "reviewer.extra.md": "“More”\r\n".encode("cp1252")}
    files |= dict.fromkeys(("README.md", "reviewer.old.md", "reviewer.md.txt", "planner.md~", "lenses/Tone.md"), "x")
    machine.write({f".agent-flow-roles/{name}": content for name, content in files.items()})

    assert Roles(machine.repo).prompt("reviewer") == "Café\nrules\n\n“More”"


@pytest.mark.parametrize("example", sorted(shipped("config").glob("*.toml")), ids=lambda path: path.name)
def test_the_example_configs_load_and_survive_being_frozen(machine, example):
    machine.write({"agent-flow.toml": example.read_text()})

    config = load_config(machine.repo)

    assert Config.model_validate_json(config.model_dump_json()).model_dump() == config.model_dump()


def install(machine, *names):
    """Stand-ins that are found and never run."""
    for name in names:
        (machine.bin / name).touch(0o755)


@pytest.mark.parametrize(
    ("installed", "keys", "toml", "roles"),
    [
        ("claude codex", "ANTHROPIC_API_KEY OPENAI_API_KEY", "", "claude codex"),
        ("gemini", "GEMINI_API_KEY", "", "gemini gemini"),
        ("claude codex gemini", "CLAUDE_CODE_OAUTH_TOKEN GEMINI_API_KEY", "", "claude gemini"),
        ("claude pi", "", "", "claude pi"),
        ("claude codex", "", '[implementer]\nharness = "codex"', "codex claude"),
        ("claude codex", "", '[[reviewers]]\nharness = "claude"', "codex claude"),
    ],
)
def test_the_reviewer_differs_from_the_implementer_where_two_can_run(machine, installed, keys, toml, roles):
    install(machine, *installed.split())
    for name in keys.split():
        machine.monkeypatch.setenv(name, "made-up")
    machine.write({"agent-flow.toml": toml})

    config = with_detected_agents(load_config(machine.repo), machine.repo)

    assert f"{config.implementer.harness} {config.reviewers[0].harness}" == roles


def test_a_missing_harness_or_key_stops_a_run_before_a_task_exists(machine):
    machine.write({"agent-flow.toml": ""})
    assert machine.run(code=2)["error"]["code"] == "no_harness"
    install(machine, "claude")

    assert "ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN" in machine.run(code=2)["error"]["message"]
    assert machine.do("status")["tasks"] == []


UNITTEST = "import unittest\nclass T(unittest.TestCase): ..."


@pytest.mark.parametrize(
    ("files", "test", "setup"),
    [
        ({"tests/test_a.py": ""}, "python3 -m pytest -q", None),
        ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests", None),
        (
            {"tests/test_a.py": "", "uv.lock": ""},
            "uv run --frozen python -m pytest -q",
            "uv sync --frozen --all-extras",
        ),
        (
            {"test_a.py": "", "pyproject.toml": "[project.optional-dependencies]\ntest = ['x']"},
            ".venv/bin/python -m pytest -q",
            "python3 -m venv .venv && .venv/bin/pip install -q -e '.[test]' pytest",
        ),
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}', "package-lock.json": ""}, "npm test", "npm ci"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}', "Makefile": "test:\n"}, "make test", None),
        ({"go.mod": "", "package.json": "[broken"}, "go test ./...", "go mod download"),
    ],
)
def test_init_writes_a_config_with_the_harnesses_and_the_test_command(machine, files, test, setup):
    install(machine, "codex", "pi")
    machine.write(files)
    assert machine.do("init", code=1)["error"]["code"] == "config_exists"

    machine.do("init", "--force")

    config = load_config(machine.repo)
    assert (config.gates[0].run, config.workspace.setup) == (test, setup)
    assert (config.base, config.implementer.harness, config.reviewer.harness) == ("main", "codex", "pi")


def test_init_says_when_the_harnesses_that_it_chose_have_no_credential(machine):
    install(machine, "claude", "codex")
    assert "No key or login was found for claude or codex" in machine.flow("init", "--force").out

    machine.monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert "No key" not in machine.flow("init", "--force").out


def test_init_works_where_nothing_is_detected(machine):
    assert machine.do("init", "--force")["harnesses"] == []

    assert load_config(machine.repo).gates == ()
    assert "No coding agent" in json.dumps(machine.do("doctor", code=1))
