"""What a config may say of effort, arguments, variables and MCP servers."""

import json

import pytest

from orchestrator.config.effort import Effort, effort_for
from orchestrator.config.loading import load_config
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "none"))

    def load(toml):
        (tmp_path / "agent-flow.toml").write_text(toml)
        return load_config(tmp_path)

    return load


def refusal(load, toml):
    with pytest.raises(SetupError) as error:
        load(toml)
    return error.value.message


REFUSED_ARGS = {
    "claude": (
        "--tools default; --allowedTools=Bash; --permission-mode bypassPermissions; "
        "--dangerously-skip-permissions; --setting-sources project; --settings {}; --plugin-dir .; "
        "--output-format=text; --json-schema {}; -c; -r x; -pc; --resume=x; --max-t 5; --add-dir /; "
        "--a-flag-of-next-year; mcp; --; --max-turns 5 --bare; --max-turns; --name --bare; --betas one --bare; "
        "--max-turns 5 a-prompt"
    ),
    "codex": (
        "-s danger-full-access; -sdanger-full-access; --yolo; --trust; --enable hooks; -p mine; -C /; resume; "
        "-c sandbox_mode=danger-full-access; -csandbox_mode=x; -c=features.hooks=true; "
        "--config=model_provider=x; -c notify; -c model_verbosity.x=1; -c model_verbosity=low\nsandbox_mode=x; "
        "--ignore-user-config; --strict-config=false"
    ),
    "gemini": (
        "-y; -dy; --approval-mode=yolo; --approvalMode yolo; --policy x; -e x; --no-skip-trust; --debug false; -o text"
    ),
    "pi": (
        "-a; --approve; -t bash; -e x.js; --mode text; -c; --api-key x; --agent-dir .; @AGENTS.md; --name=x; "
        "--append-system-prompt AGENTS.md"
    ),
}


@pytest.mark.parametrize("kind", REFUSED_ARGS)
def test_an_argument_that_could_undo_a_limit_is_refused_in_any_spelling(load, kind):
    for args in REFUSED_ARGS[kind].split(";"):
        toml = f'[harnesses.mine]\nkind = "{kind}"\nargs = {json.dumps(args.strip().split(" "))}'
        assert "harnesses.mine.args[" in refusal(load, toml), args


def test_a_variable_that_could_undo_a_limit_is_refused(load):
    names = (
        "HOME PATH https_proxy NO_PROXY AGENT_FLOW_ROLE NODE_OPTIONS NODE_TLS_REJECT_UNAUTHORIZED BUN_OPTIONS "
        "BASH_ENV XDG_CONFIG_HOME SSL_CERT_FILE ANTHROPIC_API_KEY ANTHROPIC_BASE_URL CLAUDE_CONFIG_DIR CODEX_HOME "
        "CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_OF_NEXT_YEAR GEMINI_CLI_TRUST_WORKSPACE PI_CODING_AGENT_DIR NPM_TOKEN "
        "LD_PRELOAD"
    )
    message = refusal(load, "[harnesses.claude.env]\n" + "".join(f'{n} = "the-value"\n' for n in names.split()))

    assert [name for name in names.split() if f"harnesses.claude.env.{name}: " not in message] == []
    assert "the-value" not in message


@pytest.mark.parametrize(
    "toml",
    [
        '[harnesses.claude]\nargs = ["--betas", "a", "b", "--max-turns=9"]',
        '[harnesses.claude]\nenv = { MAX_THINKING_TOKENS = "9", NODE_ENV = "test" }',
        """[harnesses.codex]\nargs = ["-c", 'model_verbosity="low"', "--config=service_tier=flex"]\neffort = "none\"""",
        '[harnesses.claude]\nkind = "command"\nargv = ["mine"]\nargs = ["--yolo"]\nenv = { OPENAI_BASE_URL = "x" }',
        '[mcp.my-docs]\nurl = "https://docs.example/mcp?tools=a"\nheaders = { X-Author = "me" }',
    ],
)
def test_ordinary_settings_load_and_survive_being_frozen(load, toml):
    config = load(toml)

    assert Config.model_validate_json(config.model_dump_json()).model_dump() == config.model_dump()


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('[harnesses.claude]\nargv = ["claude", "-v"]', "harnesses.claude.argv: claude does not take it"),
        ('[harnesses.mine]\nkind = "pi"\nargv = ["pi"]', "Put more arguments in args"),
        ('[harnesses.claude]\nargs = ["--effort", "low"]', "Set effort instead"),
        ('[harnesses.codex]\nargs = ["-c", "mcp_servers.x.command=y"]', "[mcp.NAME]"),
        ('[harnesses.codex]\nargs = "--yolo"', "expected a list"),
        ('[harnesses.pi]\nenv = { "A=B" = "c" }', "harnesses.pi.env.A=B: give the name of a variable"),
        ('[harnesses.pi]\nskills = ["skills"]', "absolute path"),
        ('[harnesses.gemini]\neffort = "max"', 'gemini has no effort "max". Choose from: low, medium, high, default.'),
        ('[reviewer]\nharness = "claude"\n[[reviewers]]\neffort = "off"', "reviewers[1].effort: claude has no effort"),
        ('[implementer]\neffort = "hard"', "implementer.effort: should be 'default', 'off'"),
        ("[mcp.docs]", "mcp.docs: give either command"),
        ('[mcp.docs]\ncommand = ["a"]\nurl = "https://a.example"', "mcp.docs: give either command"),
        ('[mcp.docs]\ncommand = "server --stdio"', "expected a list"),
        ('[mcp.docs]\ncommand = ["a"]\nroles = ["reviewers"]', "mcp.docs.roles[1]: should be 'planner'"),
        ('[mcp.docs]\ncommand = ["a"]\ntoken_env = "T"', "only a server with a url"),
        ('[mcp.docs]\ncommand = ["a"]\nargs = ["b"]', "mcp.docs.args: unknown key. Choose from: roles"),
        ('[mcp."my docs"]\ncommand = ["a"]', "letters and digits"),
        ('[mcp.a-b]\ncommand = ["a"]\n[mcp.a_b]\ncommand = ["a"]', 'cannot tell it from "a-b"'),
        ('[mcp.docs]\ncommand = ["a"]\nenv = { DOCS_API_KEY = "pasted-secret" }', "pass_env"),
        ('[mcp.docs]\ncommand = ["a", "--api-key", "pasted-secret"]', "pass_env"),
        ('[mcp.docs]\nurl = "https://a.example"\nheaders = { Authorization = "pasted-secret" }', "token_env"),
        ('[mcp.docs]\nurl = "https://me:pasted-secret@a.example"', "token_env"),
        ('[mcp.docs]\nurl = "https://a.example/mcp?docsApiKey=pasted-secret"', "token_env"),
        ('[mcp.docs]\nurl = "a.example/mcp"', "give an address"),
    ],
)
def test_an_error_names_the_key_and_the_fix(load, toml, said):
    message = refusal(load, toml)

    assert said in message
    assert "pasted-secret" not in message


def test_a_stored_config_with_argv_in_a_claude_table_still_opens():
    stored = json.dumps({"harnesses": {"claude": {"kind": None, "argv": ["mine"]}}})

    assert Config.model_validate_json(stored).harness("claude").kind == "command"


@pytest.mark.parametrize(
    ("role", "of_role", "of_harness", "kind", "effort"),
    [
        ("implementer", None, None, "claude", None),
        ("reviewer", None, None, "codex", Effort("high", False)),
        ("verifier", None, None, "codex", Effort("high", False)),
        ("reviewer", None, "low", "codex", Effort("low", True)),
        ("reviewer", "medium", "low", "codex", Effort("medium", True)),
        ("reviewer", "default", "low", "codex", None),
        ("implementer", "max", None, "gemini", Effort("high", True)),
        ("implementer", "off", None, "codex", Effort("none", True)),
    ],
)
def test_the_roles_effort_wins_and_a_cli_that_lacks_it_gets_its_nearest(role, of_role, of_harness, kind, effort):
    assert effort_for(role, of_role, of_harness, kind) == effort
