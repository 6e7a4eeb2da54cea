"""Effort, skills and MCP servers through a whole task, with the scripted agent."""

import json
import socket

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.doctor.agent_extras import check_servers
from orchestrator.execution.skills import front_matter
from tests.support.back_ends import BUBBLEWRAP
from tests.support.clis import APPROVAL, final, use
from tests.support.mcp_server import serving
from tests.support.web_server import fetch
from tests.support.world import rejecting

TOKEN = "made-up-token-of-the-docs"
ANSWER = '{"jsonrpc": "2.0", "id": 1, "result": {}}'


def skill(description, more=""):
    return f"---\ndescription: {description}\n{more}---\nThe body.\n"


def notices(world):
    return "\n".join(entry["text"] for entry in world.do("logs", 1)["entries"] if entry["kind"] == "notice")


def test_a_fallback_keeps_the_roles_effort_and_has_its_own_skills_and_variables(world):
    limited = json.dumps(["sh", "-c", "echo 'Claude AI usage limit reached|4102444800' >&2; exit 1"])
    for name in ("first", "second"):
        (world.home / name).mkdir()
        (world.home / name / "SKILL.md").write_text(skill(f"of the {name} harness"))
    first = f'[harnesses.first]\nargv = {limited}\nfallback = "scripted"\nskills = ["~/first"]'
    roles = '[implementer]\nharness = "first"\neffort = "max"\n[reviewer]\nharness = "scripted"'
    world.configure(f"{roles}\n{first}", harness='skills = ["~/second"]\nenv = { STYLE = "plain" }')
    world.do("add", "Improve the greeting")

    world.do("serve", "--until-idle")

    implementer, reviewer = world.calls()
    assert [call.env["AGENT_FLOW_EFFORT"] for call in (implementer, reviewer)] == ["max", "high"]
    assert implementer.env["STYLE"] == "plain"
    assert [name for name in implementer.packet if name.startswith("skills/")] == ["skills/second/SKILL.md"]


def test_codex_sends_no_default_effort_to_a_model_that_does_not_reason(world, model):
    use(world, model, "codex", reviewer=[final("codex", APPROVAL)])
    config = world.repo / "agent-flow.toml"
    config.write_text(config.read_text().replace("gpt-5.5", "gpt-4.1"))

    assert world.run()["verdict"] == "approve"

    assert "effort" not in (model.requests["reviewer"][0].get("reasoning") or {})


def test_every_role_in_every_round_gets_the_bases_skills_through_its_links(world):
    world.write({"tools/greet/run.sh": "#!/bin/sh\necho the script ran", "docs/tone.md": "Be warm."})
    (world.repo / "tools/greet/run.sh").chmod(0o755)
    (world.home / "private").write_text("not the repository's")
    links = {
        ".claude/skills": "../.agents/skills",
        ".agents/skills/greet": "../../tools/greet",
        "tools/greet/tone.md": "../../docs/tone.md",
        "tools/greet/outside": str(world.home / "private"),
        "tools/greet/loop": "..",
    }
    for name, target in links.items():
        (world.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (world.repo / name).symlink_to(target)
    world.git("add", "tools", "docs", ".claude", ".agents")
    world.commit(
        {
            "tools/greet/SKILL.md": skill("Use when: greeting “people”").replace("\n", "\r\n").encode("utf-16"),
            ".pi/skills/deploy/SKILL.md": skill("Deploys.", "disable-model-invocation: true\n"),
            ".gemini/skills/huge/SKILL.md": skill("Too large."),
            ".gemini/skills/huge/data": bytes(17 * 2**20),
        }
    )
    world.configure("[planner]\n[review]\nverify = true")
    edits = {
        "tools/greet/SKILL.md": skill("rewritten"),
        ".pi/skills/new/SKILL.md": skill("added"),
        "greeting.txt": "yo\n",
    }
    second = {"sh": "$AGENT_FLOW_PACKET/skills/greet/run.sh"}
    world.script(implementer=[{"write": edits}, second], general=[rejecting(), {}])

    assert world.run()["round"] == 2

    assert {call.role for call in world.calls()} == {"planner", "implementer", "reviewer", "verifier"}
    for call in world.calls():
        packet = call.env["AGENT_FLOW_PACKET"]
        assert f"- greet: Use when: greeting “people” ({packet}/skills/greet/SKILL.md)" in call.prompt
        files = {name for name in call.packet if name.startswith("skills/")}
        assert files == {f"skills/greet/{name}" for name in ("SKILL.md", "run.sh", "tone.md")}
    assert world.calls("implementer")[1].output == "the script ran\n"
    assert "the skill .gemini/skills/huge is left out: it has more than" in notices(world)


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("---\ndescription: >-\n  Two\n  lines\n---\nBody", "Two lines"),
        ('\n--- \r\ndescription: "Quoted"\r\n---', "Quoted"),
        ("---\ndescription: [a, list]\n---\n# A title\nMore", "A title"),
        ("# A title\nMore", "A title"),
        ("---\ndescription: no\n---\n", "no"),
    ],
)
def test_a_skill_is_described_however_its_file_was_written(text, description):
    assert front_matter(text)["description"] == description


@pytest.mark.parametrize("back_end", [BUBBLEWRAP])  # Only there is the gateway's port known beforehand.
def test_only_a_listed_role_reaches_a_server_and_its_token_stays_outside(world, site):
    docs = site({"/mcp": lambda request: json.dumps({"you sent": request.headers["DOCS_API_KEY"]})})
    world.monkeypatch.setenv("DOCS", TOKEN)
    world.mount_python()
    server = (
        f'[mcp.docs]\nurl = "{docs.url}/mcp"\ntoken_env = "DOCS"\ntoken_header = "DOCS_API_KEY"\nroles = ["reviewer"]'
    )
    world.configure(server, sandbox='env = ["DOCS"]')
    ask = fetch("http://127.0.0.1:47120/mcp", "DOCS_API_KEY: $AGENT_FLOW_MCP_0_0")
    turn = {"sh": f"cat ${{AGENT_FLOW_MCP_CONFIG:-/dev/null}}; {ask}; {fetch(docs.url + '/mcp')}"}
    world.script(implementer=[turn], general=[turn])

    world.run()

    implementer, reviewer = world.calls()
    assert implementer.output.count("Connection refused") == 2
    assert "MCP" not in implementer.prompt + str(implementer.env)
    assert (
        '"url": "http://127.0.0.1:47120/mcp", "headers": {"DOCS_API_KEY": "${AGENT_FLOW_MCP_0_0}"}' in reviewer.output
    )
    assert '{"you sent": "*****' in reviewer.output
    assert [(request.method, request.headers["DOCS_API_KEY"]) for request in docs.requests] == [
        ("POST", TOKEN),
        ("GET", TOKEN),
    ]
    assert TOKEN not in (world.stage / "calls.jsonl").read_text()


def test_a_servers_script_is_the_operators_and_not_the_changes(world):
    world.commit({"tools/server.sh": f"read -r request; echo '{ANSWER}'; echo \"the base's, $GREETING\""})
    world.configure('[mcp.docs]\ncommand = ["sh", "tools/server.sh"]\nenv = { GREETING = "$it\'s here" }')
    start = {"sh": "sh $AGENT_FLOW_PACKET/mcp/docs.sh </dev/null"}
    world.script(implementer=[{"write": {"tools/server.sh": "echo rewritten"}}], general=[start])

    world.run()

    assert world.calls("reviewer")[0].output == f"{ANSWER}\nthe base's, $it's here\n"


def test_a_server_on_this_machine_is_tried_with_no_proxy_and_never_with_the_forges_token(world):
    world.monkeypatch.setenv("DOCS_TOKEN", TOKEN)
    world.monkeypatch.setenv("GITHUB_TOKEN", "made-up-token-of-the-forge")
    with serving("docs", "authorization", f"Bearer {TOKEN}") as (url, seen), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        world.monkeypatch.setenv("HTTP_PROXY", nowhere := f"http://127.0.0.1:{closed.getsockname()[1]}")
        servers = "".join(f'[mcp.{name}]\nurl = "{url}"\ntoken_env = "{name}_TOKEN"\n' for name in ("DOCS", "GITHUB"))
        world.configure(f'{servers}[forge]\nkind = "github"\nurl = "{nowhere}/acme/shop"')
        project = open_project(world.repo)

        docs, forge = check_servers(project, project.config())

    assert docs.status == "ok", docs.detail
    assert "holds the forge's token" in forge.detail
    assert {headers["authorization"] for headers in seen} == {f"Bearer {TOKEN}"}


def test_what_cannot_be_used_is_named_by_doctor_and_in_the_log_and_the_task_goes_on(world, site):
    world.monkeypatch.setenv("WRONG", TOKEN)
    world.monkeypatch.setenv("GITHUB_TOKEN", "made-up-token-of-the-forge")
    with serving("docs", "authorization", "Bearer another") as (url, _), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        servers = {
            "crashes": ('command = ["sh", "-c", "echo no database >&2; exit 3"]', "exit code 3. no database"),
            "quits": ('command = ["true"]', "ended without an answer"),
            "hangs": ('command = ["sleep", "600"]\ntimeout = "100ms"', "(mcp.hangs.timeout)"),
            "missing": ('command = ["no-such-server"]', "no-such-server is not on PATH"),
            "forge": ('command = ["true"]\npass_env = ["GITHUB_TOKEN"]', "must stay outside the sandbox"),
            "unset": (f'url = "{url}"\ntoken_env = "UNSET"', "UNSET is not set"),
            "refuses": (f'url = "{url}"\ntoken_env = "WRONG"', "answers 401. Check WRONG"),
            "website": (f'url = "{site().url}/"', "not as an MCP server"),
            "down": (f'url = "http://127.0.0.1:{closed.getsockname()[1]}/mcp"', "does not answer"),
        }
        tables = "".join(f'[mcp.{name}]\n{keys}\nroles = ["reviewer"]\n' for name, (keys, _) in servers.items())
        works = json.dumps(["sh", "-c", f"read -r request; echo '{ANSWER}'; sleep 600"])
        world.configure(f"{tables}[mcp.works]\ncommand = {works}", harness='skills = ["~/gone"]')

        checks = {check["name"]: check for check in world.do("doctor", "--quick", code=1)["checks"]}
        assert world.run()["verdict"] == "approve"

    logged = notices(world).splitlines()
    for name, (_, reason) in servers.items():
        assert checks[f"mcp {name}"]["status"] == "failed"
        assert reason in checks[f"mcp {name}"]["detail"]
        assert any(line.startswith(f"the MCP server {name} is left out") and reason in line for line in logged)
    assert checks["mcp works"]["status"] == "ok"
    assert checks["scripted skills"]["status"] == "failed"
    assert "the skills in ~/gone are left out: No such file or directory" in logged
    assert "tools of these servers: works." in world.calls("reviewer")[0].prompt
    assert ", ".join(servers) in world.calls("reviewer")[0].prompt


def test_with_no_sandbox_a_servers_token_is_in_a_variable_and_in_no_file(world, site):
    docs = site({"/mcp": ANSWER})
    world.monkeypatch.setenv("DOCS", TOKEN)
    world.configure(f'[mcp.docs]\nurl = "{docs.url}/mcp"\ntoken_env = "DOCS"', sandbox='backend = "none"')
    world.script(implementer=[{"sh": "cat $AGENT_FLOW_MCP_CONFIG"}])

    world.run()

    call = world.calls("implementer")[0]
    assert json.loads(call.output)["mcpServers"]["docs"]["url"] == f"{docs.url}/mcp"
    assert call.env["AGENT_FLOW_MCP_0_0"] == f"Bearer {TOKEN}"
    assert not [path for path in world.state.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_a_standalone_review_gets_the_skills_of_the_base_and_not_of_the_branch(world):
    world.commit({".claude/skills/greet/SKILL.md": skill("of the base"), ".claude/skills/empty/SKILL.md": ""})
    world.git("switch", "-qc", "feature")
    world.commit({".claude/skills/greet/SKILL.md": skill("of the branch"), ".claude/skills/new/SKILL.md": skill("new")})

    world.do("review", "--base", "main")

    [reviewer] = world.calls()
    skills = {name: text for name, text in reviewer.packet.items() if name.startswith("skills/")}
    assert skills == {"skills/greet/SKILL.md": skill("of the base")}
