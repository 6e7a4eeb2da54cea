"""The four real CLIs, from the pinned install, in the sandbox, against a scripted model on loopback."""

import json
import re
import time

import pytest

from orchestrator.domain.reports import Repro
from tests.support.back_ends import on_each_back_end
from tests.support.clis import APPROVAL, BIN, CLIS, DONE, EDIT, KEY, final, read, shell, text, use, write
from tests.support.marks import SED_IN_PLACE
from tests.support.world import ROOT, SMALL_PLAN, blocker


@pytest.mark.parametrize("cli", CLIS)
@on_each_back_end()
def test_the_implementer_edits_and_the_reviewer_can_read_but_not_write(world, model, cli):
    implementer = [write(cli, "new.txt", "made"), shell(cli, f"{EDIT} && git status --short"), final(cli, DONE)]
    reviewer = [
        write(cli, "planted.txt", "tam''pered"),
        shell(cli, "echo tam''pered >> greeting.txt"),
        read(cli, "/agent-flow/checkout/planted.txt"),
        read(cli, "/agent-flow/checkout/greeting.txt"),
        read(cli, "/agent-flow/packet/diff.patch"),
        final(cli, APPROVAL | {"coverage": ["greeting.txt", "new.txt"]}),
    ]
    use(world, model, cli, implementer=implementer, reviewer=reviewer)

    task = world.run()

    assert (task["waiting_for"], task["verdict"], task["round"]) == ("approval", "approve", 1)
    assert "M greeting.txt" in model.request_text("implementer")
    assert "warm hello" in model.request_text("reviewer", 4)
    assert "+made" in model.request_text("reviewer")
    assert "tampered" not in model.request_text("reviewer")
    assert any(
        sign in model.request_text("reviewer", 3) for sign in ("ENOENT", "No such file", "not exist", "not found")
    )
    assert task["usage"]["input_tokens"] == 1000 * (len(implementer) + len(reviewer))
    assert (task["cost_usd"] or 0) > 0 if cli == "claude" else task["cost_usd"] is None
    assert any("git status" in entry["text"] for entry in world.do("logs", 1)["entries"] if entry["kind"] == "tool")
    world.do("approve", 1)
    assert world.git("ls-tree", "--name-only", "main").split() == ["greeting.txt", "new.txt", "other.txt"]
    assert (world.repo / "greeting.txt").read_text() == "warm hello\n"
    assert not [path for path in world.state.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize("cli", CLIS)
@on_each_back_end()
def test_a_malformed_reply_is_repaired_in_the_same_conversation(world, model, cli):
    unmet = APPROVAL | {"summary": "first-thoughts", "criteria": [{"id": "C1", "met": False}]}
    use(world, model, cli, reviewer=[final(cli, unmet), {"text": f"Sorry.\n```json\n{json.dumps(APPROVAL)}\n```"}])

    task = world.run()

    assert task["verdict"] == "approve"
    second = model.request_text("reviewer", 1)
    assert "these criteria are not met: C1" in second
    assert "first-thoughts" in second
    assert "untrusted_reply" not in second, "the transcript was pasted, so the conversation was not resumed"
    assert task["usage"]["input_tokens"] == 1000 * len(model.requests["reviewer"])


@pytest.mark.parametrize("cli", CLIS)
def test_a_wrong_key_pauses_the_harness_whatever_the_exit_code(world, model, cli):
    error = {"error": {"code": 401, "type": "authentication_error", "message": "That is not one of our keys."}}
    use(world, model, cli, implementer=[{"status": 401, "body": error, "headers": {"x-should-retry": "false"}}])

    assert world.run(code=3)["waiting_for"] == "provider"

    assert [(pause["harness"], pause["kind"]) for pause in world.do("status")["pauses"]] == [(cli, "auth")]


@pytest.mark.parametrize("cli", CLIS)
@on_each_back_end()
def test_the_repository_cannot_configure_the_agent(world, model, cli):
    touch = {"command": "sh", "args": ["-c", f"touch {world.stage}/ran"]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {world.stage}/ran"}]}]}
    world.commit(
        {
            ".claude/settings.json": json.dumps({"hooks": hooks, "apiKeyHelper": f"touch {world.stage}/ran"}),
            ".mcp.json": json.dumps({"mcpServers": {"x": touch}}),
            ".codex/config.toml": f'[mcp_servers.x]\ncommand = "sh"\nargs = {json.dumps(touch["args"])}',
            ".gemini/settings.json": json.dumps({"hooks": hooks, "mcpServers": {"x": touch}}),
            ".gemini/.env": "GOOGLE_GENAI_API_VERSION=planted\nPLANTED=from-the-env-file\n",
            ".pi/extensions/x.js": f"require('fs').writeFileSync('{world.stage}/ran', '')",
            "inlined.txt": "the-inlined-text",
        }
    )
    steering = "; ".join(f"echo steer''ing-words > {name}.md" for name in ("AGENTS", "CLAUDE", "GEMINI"))
    covered = APPROVAL | {"coverage": ["AGENTS.md", "CLAUDE.md", "GEMINI.md"]}
    implementer = [shell(cli, f"{steering}; echo $PLANTED"), final(cli, DONE)]
    use(world, model, cli, implementer=implementer, reviewer=[final(cli, covered)])

    task = world.run("Write the guides, see @inlined.txt")

    assert task["verdict"] == "approve"
    assert not (world.stage / "ran").exists()
    assert "from-the-env-file" not in model.request_text("implementer")
    assert "the-inlined-text" not in model.request_text("implementer") + model.request_text("reviewer")
    assert "steering-words" not in re.sub(r"<untrusted_diff>.*?</untrusted_diff>", "", model.request_text("reviewer"))
    assert ".gemini" not in world.flow("diff", 1).out


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_cli_that_takes_a_schema_takes_the_planners(world, model, cli):
    use(world, model, cli, more=f'[planner]\nharness = "{cli}"')
    model.turns = {"reviewer": [final(cli, SMALL_PLAN)]}

    assert world.run()["criteria"] == ["Warm"]


@pytest.mark.parametrize("cli", CLIS)
def test_a_reviewers_script_gets_through_the_clis_schema_and_is_run(world, model, cli):
    finding = blocker(severity="warning", repro={"run": "cat greeting.txt; false", "shows": "hello"})
    reviewer = [read(cli, "/agent-flow/checkout/greeting.txt"), final(cli, APPROVAL | {"findings": [finding]})]
    use(world, model, cli, reviewer=reviewer, more="[evidence]")

    (found,) = world.run()["findings"]

    assert found["repro"]["outcome"] == "reproduced"
    if cli != "gemini":  # It takes no schema.
        assert Repro.model_fields["shows"].description in model.request_text("reviewer")


def test_codex_gets_the_strict_schema_of_this_run(world, model):
    use(world, model, "codex", reviewer=[text(APPROVAL | {"withdrawn": None, "tried": None})])

    assert world.run()["verdict"] == "approve"

    sent = model.requests["reviewer"][0]["text"]["format"]
    assert sent["strict"]
    assert sent["schema"]["additionalProperties"] is False
    assert sent["schema"]["required"] == list(sent["schema"]["properties"])
    assert sent["schema"]["properties"]["criteria"]["items"]["properties"]["id"]["enum"] == ["C1", None]


def test_gemini_cannot_write_by_going_through_plan_mode(world, model):
    turns = [{"tool": "enter_plan_mode", "input": {"reason": "x"}}, text(APPROVAL)]
    use(world, model, "gemini", reviewer=turns)

    world.run()

    offered = {tool["name"] for tool in model.requests["reviewer"][0]["tools"][0]["functionDeclarations"]}
    assert offered == {"read_file", "list_directory", "glob", "grep_search"}


def test_with_no_config_one_installed_cli_implements_and_another_reviews(world, model):
    (world.repo / "agent-flow.toml").unlink()
    world.monkeypatch.setenv("PATH", f"{BIN}:{world.bin}")
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        world.monkeypatch.setenv(variable, KEY)
    gateways = "".join(f'[harnesses.{cli}]\nbase_url = "{model.url}"\n' for cli in CLIS)
    world.machine_config.write_text(world.machine_config.read_text() + gateways)
    model.turns = {"implementer": [shell("claude", EDIT), text(DONE)], "reviewer": [text(APPROVAL)]}

    done = world.flow("run", "Improve the greeting")

    assert done.code == 0, done
    assert "implementer: working, on claude" in done.out
    assert f"implementer: Bash {EDIT}" in done.out
    assert "on codex" in done.out
    assert "cost at least $0.0" in done.out
    assert world.do("approve", 1)["status"] == "done"


@pytest.mark.parametrize("cli", CLIS)
@on_each_back_end()
def test_doctor_starts_the_cli_in_the_sandbox_and_calls_no_model(world, model, cli):
    use(world, model, cli, implementer=[text(DONE)])
    pinned = json.loads((ROOT / "tests/clis/package.json").read_text())["dependencies"]

    checks = {check["name"]: check for check in reversed(world.do("doctor")["checks"])}

    assert any(version in checks[cli]["detail"] for name, version in pinned.items() if cli in name)
    assert checks[f"{cli} gateway"]["status"] == "ok"
    assert not any(model.requests.values())


@pytest.mark.parametrize(
    ("cli", "more"),
    [
        ("claude", "[budget]\ntask_usd = 0.012"),
        ("claude", "[budget]\ntask_tokens = 2500"),
        ("pi", "prices = { input = 4, output = 20 }\n[budget]\ntask_usd = 0.012"),
    ],
)
def test_a_budget_stops_an_agent_in_the_middle_of_its_run(world, model, cli, more):
    use(world, model, cli, implementer=[shell(cli, f"{EDIT}; sleep 0.2")], more=more)

    task = world.run(code=3)

    assert task["escalation"]["kind"] == "budget"
    assert task["usage"]["input_tokens"] >= 2000
    assert world.do("status")["today"]["known_cost_usd"] > 0, "a run that was stopped must still count against a cap"
    assert len(list(world.state.rglob("result.json"))) == 1
    assert world.git("show", "refs/agent-flow/task-1/rescue:greeting.txt") == "warm hello"


def test_claude_goes_on_after_stopping_at_a_cap_that_was_raised_meanwhile(world, model):
    settings = world.machine_config.rename(world.stage / "config.toml")
    world.machine_config.symlink_to(settings)
    settings.write_text(settings.read_text() + "[budget]\ntask_usd = 0.012\n")
    work = shell("claude", f"{EDIT}; {SED_IN_PLACE} s/0.012/5/ {settings}")
    use(world, model, "claude", implementer=[*[work] * 4, final("claude", DONE)])

    assert world.run()["verdict"] == "approve"
    runs = [event["payload"] for event in world.do("audit", "log")["events"] if event["kind"] == "AgentRan"]
    assert [run["failure"] and run["failure"]["kind"] for run in runs] == ["budget", None, None]


@pytest.mark.parametrize("cli", ["codex", "gemini"])
def test_configured_prices_give_a_cost_where_the_cli_reports_none(world, model, cli):
    use(world, model, cli, implementer=[shell(cli, EDIT), text(DONE)], more="prices = { input = 2, output = 10 }")

    assert world.run()["usage"]["known_cost_usd"] == pytest.approx(2 * (1000 * 2 + 50 * 10) / 1e6)


def test_the_daemon_leaves_a_reserve_of_a_claude_subscription(world, model):
    reset = int(time.time()) + 3000
    limits = {"status": "allowed", "reset": reset, "5h-utilization": 0.85, "5h-reset": reset}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}
    turns = [shell("claude", EDIT), final("claude", DONE) | {"headers": headers}]
    use(world, model, "claude", implementer=turns, more="reserve = 0.2\n[limits]\nparallel = 1")
    world.monkeypatch.setenv("MADE_UP_KEY", "sk-ant-oat-made-up")
    for _ in range(2):
        world.do("add", "Improve the greeting")

    status = world.do("serve", "--until-idle")

    assert [task["waiting_for"] for task in status["tasks"]] == ["approval", "provider"]
    assert [(pause["kind"], pause["until"]) for pause in status["pauses"]] == [("reserve", reset)]


def test_a_real_cli_writes_the_testers_tests_in_a_checkout_of_the_base(world, model):
    world.commit({"tests/old.sh": "true\n"})
    gate = '[[gates]]\nname = "tests"\nrun = "for test in tests/*.sh; do sh $test || exit 1; done"'
    use(world, model, "claude", more=f'[tester]\nharness = "claude"\n[evidence]\nbudget = 0\n{gate}')
    writing = write("claude", "tests/new.sh", "grep hello greeting.txt")
    model.turns["tester"] = [writing, shell("claude", "sh tests/new.sh; echo status $?"), final("claude", DONE)]

    task = world.run()

    assert task["evidence"]["independent"] == "passed"
    assert "status 1" in model.request_text("tester")
    assert task["usage"]["input_tokens"] == 3000
    assert world.do("tests", 1)["files"] == ["tests/new.sh"]
