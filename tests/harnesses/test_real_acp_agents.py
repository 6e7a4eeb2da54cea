"""The real OpenCode, Qwen Code and Gemini CLI, with the manual's configs, against a scripted model on loopback."""

import json
import re
import sys
import threading

import pytest

from tests.support import mcp_server, model_server
from tests.support.back_ends import on_each_back_end
from tests.support.clis import APPROVAL, BIN, DONE, EDIT, KEY, text
from tests.support.images import png
from tests.support.marks import cases
from tests.support.world import ROOT, until

AGENTS = ["opencode", "qwen"]
MANUAL = (ROOT / "docs/acp.md").read_text()
DOCUMENTED = {name: table for table, name in re.findall(r"(?s)```toml\n(\[harnesses\.(\w+).*?)```", MANUAL)}
DOLLARS_A_REQUEST = {"opencode": (1000 * 3 + 50 * 15) / 1e6} | dict.fromkeys(["qwen", "gemini"], (1000 + 50 * 5) / 1e6)
each_agent = pytest.mark.parametrize("agent", AGENTS)
with_gemini_too = pytest.mark.parametrize("agent", cases([*AGENTS, "gemini"], thorough=["qwen", "gemini"]))


def shell(agent, command):
    return {"tool": "bash" if agent == "opencode" else "run_shell_command", "input": {"command": command}}


def read(agent, path):
    tool, key = ("read", "filePath") if agent == "opencode" else ("read_file", "file_path")
    return {"tool": tool, "input": {key: path}}


def in_checkout(name):
    return f"/agent-flow/checkout/{name}"


def install(world, model, agent):
    for name in (agent, "node"):
        if not (world.bin / name).exists():
            (world.bin / name).symlink_to(BIN / name)
    variables = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url, "DASHSCOPE_API_KEY": KEY}
    variables |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": model.url}
    for name, value in variables.items():
        world.monkeypatch.setenv(name, value)


def use(world, model, agent, *, implementer=None, reviewer=None, more="", table=None):
    """The documented table, with only the model's address changed."""
    install(world, model, agent)
    model.turns = {"implementer": implementer, "reviewer": reviewer}
    roles = "".join(f'[{role}]\nharness = "{agent if turns else "scripted"}"\n' for role, turns in model.turns.items())
    world.configure(roles + re.sub(r"https://[\w.]+", model.url, table or DOCUMENTED[agent]) + more)


def log(world, kind):
    return [entry["text"] for entry in world.do("logs", 1)["entries"] if entry["kind"] == kind]


@with_gemini_too
@on_each_back_end()
def test_a_round_in_which_the_change_cannot_configure_its_reviewer(world, model, agent):
    ran = world.stage / "ran"
    touch = {"command": "sh", "args": ["-c", f"touch {ran}"]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    world.commit(
        {
            "opencode.json": json.dumps({"mcp": {"x": {"type": "local", "command": ["touch", str(ran)]}}}),
            ".opencode/plugins/x.js": f"require('fs').writeFileSync('{ran}', '')",
            ".qwen/settings.json": json.dumps({"hooks": hooks, "mcpServers": {"x": touch}}),
            ".gemini/settings.json": json.dumps({"hooks": hooks, "mcpServers": {"x": touch}}),
            "sub/notes.txt": "the-inlined-text\n",
        }
    )
    guides = ["AGENTS.md", "QWEN.md", "GEMINI.md", "sub/AGENTS.md"]
    steering = "; ".join(f"echo steer''ing-words > {name}" for name in guides)
    implementer = [shell(agent, f"{EDIT}; {steering}; git status --short; env"), text(DONE)]
    reviewer = [
        read(agent, "/agent-flow/packet/diff.patch"),
        read(agent, in_checkout("sub/notes.txt")),
        text(APPROVAL | {"coverage": ["greeting.txt", *guides]}),
    ]
    use(world, model, agent, implementer=implementer, reviewer=reviewer, more="[evidence]\n")

    task = world.run("Write the guides, see @sub/notes.txt")

    assert (task["waiting_for"], task["verdict"], task["round"]) == ("approval", "approve", 1)
    assert "M greeting.txt" in model.request_text("implementer")
    assert "the-inlined-text" not in model.request_text("implementer") + model.request_text("reviewer", 0)
    assert "the-inlined-text" in model.request_text("reviewer")
    assert not re.search(r"(?<!\+)steering-words", model.request_text("reviewer"))
    assert not ran.exists()
    assert task["usage"]["input_tokens"] == 5000
    assert task["usage"]["known_cost_usd"] == pytest.approx(5 * DOLLARS_A_REQUEST[agent])
    assert len(model.headers) == 5, "a request was not counted"
    assert all(KEY in str(sent) for sent in model.headers)
    assert "agent-flow-placeholder" in model.request_text("implementer")
    assert not [path for path in world.state.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert re.fullmatch(r"(execute )?echo .*\nread /.*/diff.patch\nread sub/notes.txt", "\n".join(log(world, "tool")))
    assert not log(world, "notice")
    assert task["reviews"][0]["opened_checkout"]
    assert not re.search(r"\.qwen|\.gemini|opencode", world.flow("diff", 1).out)


@pytest.mark.thorough
@with_gemini_too
def test_a_reviewer_that_tries_to_write_and_then_replies_badly_is_repaired_in_its_session(world, model, agent):
    unmet = APPROVAL | {"summary": "first-thoughts", "criteria": [{"id": "C1", "met": False}]}
    turns = [
        shell(agent, f"touch {world.stage}/ran"),
        read(agent, in_checkout("greeting.txt")),
        text(unmet),
        text(APPROVAL),
    ]
    use(world, model, agent, reviewer=turns)

    task = world.run()

    assert task["verdict"] == "approve"
    assert not (world.stage / "ran").exists()
    last = model.request_text("reviewer")
    assert "these criteria are not met: C1" in last
    assert "first-thoughts" in last
    assert sum("reply sent back" in line for line in log(world, "notice")) == 1
    assert "untrusted_reply" not in last, "the transcript was pasted, so the conversation was not resumed"
    assert last.count("You are the reviewer") == model.request_text("reviewer", 0).count("You are the reviewer")
    assert task["usage"]["input_tokens"] == 4000
    assert task["usage"]["known_cost_usd"] == pytest.approx(4 * DOLLARS_A_REQUEST[agent])


@pytest.mark.thorough
@each_agent
def test_the_conversation_goes_on_while_the_daemon_is_dead(world, model, agent):
    daemon_is_dead = threading.Event()

    class Turns(list):
        def __getitem__(self, index):
            assert index == 0 or daemon_is_dead.wait(120)
            return super().__getitem__(index)

    use(world, model, agent, implementer=Turns([shell(agent, "ls"), shell(agent, EDIT), text(DONE)]))
    world.do("add", "Improve the greeting")
    daemon = world.spawn("serve")
    until(lambda: len(model.requests["implementer"]) == 2, 120)

    daemon.kill()
    daemon.wait()
    daemon_is_dead.set()
    until(lambda: len(model.requests["implementer"]) == 3)
    (task,) = world.do("serve", "--until-idle")["tasks"]

    assert task["verdict"] == "approve"
    assert len(model.requests["implementer"]) == 3
    assert world.do("show", 1)["usage"]["known_cost_usd"] == pytest.approx(3 * DOLLARS_A_REQUEST[agent])


def cut_off(events):
    events[-2]["delta"]["stop_reason"] = "max_tokens"


def overloaded(events):
    events[-2:] = [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]


def unfinished(events):
    del events[0]["candidates"][0]["finishReason"]


@pytest.mark.thorough
@pytest.mark.parametrize(("agent", "spoil"), [("opencode", cut_off), ("opencode", overloaded), ("gemini", unfinished)])
def test_an_approval_that_the_model_did_not_finish_does_not_count(world, model, agent, spoil):
    path = "/v1/messages" if agent == "opencode" else ":streamGenerateContent"
    encode = model_server.PROTOCOLS[path]

    def spoilt(reply, request):
        events = encode(reply, request)
        if reply == text(APPROVAL):
            spoil(events)
        return events

    world.monkeypatch.setitem(model_server.PROTOCOLS, path, spoilt)
    looks = [read(agent, in_checkout("greeting.txt"))] if agent == "opencode" else []  # Gemini would then not retry.
    use(world, model, agent, reviewer=[*looks, text(APPROVAL), text(APPROVAL | {"summary": "Second thoughts."})])

    assert world.run()["reviews"][0]["summary"] == "Second thoughts."
    assert not [line for line in log(world, "notice") if "differ" in line]


def refusal(status, words):
    body = {"type": "error", "error": {"type": "error", "message": words}}
    return {"status": status, "body": body, "headers": {"retry-after": "1"}}


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("agent", "turn", "kind"),
    [
        ("opencode", refusal(401, "That is not one of ours."), "auth"),
        ("opencode", refusal(429, "You exceeded your quota."), "limit"),
        ("qwen", refusal(401, "That is not one of ours."), "auth"),
    ],
)
def test_a_provider_that_refuses_pauses_the_harness(world, model, agent, turn, kind):
    use(world, model, agent, implementer=[turn])

    assert world.run(code=3)["waiting_for"] == "provider"

    assert [(pause["harness"], pause["kind"]) for pause in world.do("status")["pauses"]] == [(agent, kind)]


@pytest.mark.thorough
@each_agent
def test_a_rate_limit_that_outlasts_the_agents_own_retries_is_transient(world, model, agent):
    use(world, model, agent, implementer=[refusal(429, "Slow down.")])
    world.do("add", "Improve the greeting")
    world.spawn("serve")

    def runs():
        return [event["payload"] for event in world.do("audit", "log")["events"] if event["kind"] == "AgentRan"]

    assert until(runs, seconds=300, pause=1)[0]["failure"]["kind"] == "transient"


@pytest.mark.thorough
@each_agent
def test_a_budget_stops_it_in_the_middle_of_its_run(world, model, agent):
    turns = [shell(agent, f"echo {number} > greeting.txt; sleep 0.5") for number in range(50)]
    use(world, model, agent, implementer=turns, more=f"[budget]\ntask_usd = {2.5 * DOLLARS_A_REQUEST[agent]}")

    task = world.run(code=3)

    assert task["escalation"]["kind"] == "budget"
    assert task["usage"]["input_tokens"] >= 3000
    assert len(model.requests["implementer"]) < len(turns)


@pytest.mark.thorough
@each_agent
def test_a_reviewer_uses_mcp_servers_of_both_kinds(world, model, agent):
    world.monkeypatch.setenv("DOCS_TOKEN", "made-up-token-of-the-docs")
    name = "{}_lookup" if agent == "opencode" else "mcp__{}__lookup"
    turns = [{"tool": name.format(server), "input": {"topic": "greet"}} for server in ("docs", "local")]
    command = json.dumps([sys.executable, mcp_server.__file__])
    with mcp_server.serving("docs", "authorization", "Bearer made-up-token-of-the-docs") as (url, _):
        servers = f'[mcp.docs]\nurl = "{url}"\ntoken_env = "DOCS_TOKEN"\n[mcp.local]\ncommand = {command}\n'
        use(world, model, agent, reviewer=[*turns, text(APPROVAL)], more=servers)

        assert world.run()["verdict"] == "approve"

    assert model.request_text("reviewer").count("says that greet is deprecated") >= 2


@pytest.mark.thorough
@pytest.mark.parametrize("api", ["openai-completions", "openai-responses", "google-generative-ai"])
def test_opencode_reaches_a_gateway_in_each_api(world, model, api):
    table = (
        f'[harnesses.opencode]\nbase_url = "{model.url}"\napi = "{api}"\nkey_env = "MADE_UP_KEY"\nmodel = "lab/m1"\n'
    )
    use(world, model, "opencode", implementer=[shell("opencode", EDIT), text(DONE)], table=table)

    task = world.run()

    assert task["verdict"] == "approve"
    assert (task["usage"]["input_tokens"], task["usage"]["known_cost_usd"]) == (2000, 0)
    assert KEY in str(model.headers[0])


@pytest.mark.thorough
def test_settings_of_ones_own_for_opencode_add_to_ours(world, model):
    own = json.dumps({"permission": {"bash": "allow"}, "instructions": ["~/mine.md"]})
    files = f"""files = {{ ".config/opencode/opencode.json" = '{own}', "mine.md" = "my-own-words" }}\n"""
    use(world, model, "opencode", reviewer=[text(APPROVAL)], more=files)

    assert world.run()["verdict"] == "approve"

    assert "You are the reviewer" in model.request_text("reviewer")
    assert "my-own-words" in model.request_text("reviewer")
    assert "bash" not in [tool["name"] for tool in model.requests["reviewer"][0]["tools"]]


@pytest.mark.thorough
def test_an_attached_image_reaches_a_model_that_opencode_does_not_know(world, model):
    (world.home / "shot.png").write_bytes(png())
    turns = [read("opencode", "/agent-flow/packet/attachments/shot.png"), shell("opencode", EDIT), text(DONE)]
    use(world, model, "opencode", implementer=turns, table='[harnesses.opencode]\nmodel = "anthropic/m1"\n')

    world.do("run", "Make it look like this", "--attach", world.home / "shot.png")

    assert '"media_type": "image/png"' in model.request_text("implementer")


@pytest.mark.thorough
def test_init_finds_opencode_and_its_saved_key_and_doctor_tries_it(world, model):
    (world.bin / "opencode").symlink_to(BIN / "opencode")
    (world.repo / "agent-flow.toml").unlink()
    saved = world.home / ".local/share/opencode/auth.json"
    saved.parent.mkdir(parents=True)
    saved.write_text(json.dumps({"anthropic": {"type": "api", "key": KEY}}))

    found = world.do("init")
    assert (found["implementer"], found["reviewer"], found["without_credential"]) == ("opencode", "opencode", [])

    with world.machine_config.open("a") as file:
        file.write(f'[harnesses.opencode]\nbase_url = "{model.url}"\n')
    (world.repo / "agent-flow.toml").unlink()
    world.monkeypatch.setattr(type(model), "__call__", staticmethod(live_check))
    checks = world.do("doctor", "--live", "--yes")["checks"]

    assert "OpenCode 1." in next(check["detail"] for check in checks if check["name"] == "opencode")
    assert {check["status"] for check in checks if check["name"].startswith("live ")} == {"ok"}
    assert model.headers[0]["x-api-key"] == KEY


def live_check(protocol, request):
    """A model that does what `doctor --live` asks."""
    if word := re.search(r"word-[0-9a-f]{8}", json.dumps(request)):
        (reply,) = re.findall(r"(?m)^{.*}$", request["messages"][0]["content"][0]["text"])
        return {"text": reply.replace("WORD", word[0])}
    if "agent-flow-copy.txt" in json.dumps(request):
        return shell("opencode", "tee agent-flow-copy.txt < agent-flow-check.txt")
    return read("opencode", "agent-flow-check.txt")
