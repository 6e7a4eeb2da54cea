"""One turn of the Agent Client Protocol: our client and reader, with a scripted agent and no sandbox."""

import json
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from orchestrator.config.effort import Effort
from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.runs import Usage
from orchestrator.harnesses.acp.harness import Acp
from orchestrator.harnesses.acp.opencode import OpenCode
from orchestrator.harnesses.acp.usage import Meter
from orchestrator.harnesses.base import AgentRequest
from orchestrator.harnesses.mcp import McpServer
from orchestrator.review.reading import Command, FileRead, Search
from orchestrator.sandbox.backend import StepFolders
from orchestrator.workspace.files import write_beneath
from tests.support.acp import END, argv, calls, costs, offers, received, says, update, write_script

SERVERS = [
    McpServer("local", 5, script="/packet/local.sh", variables=["HELD"]),
    McpServer("docs", 5, url="http://127.0.0.1:1/mcp", headers={"Authorization": "HELD"}),
]
MODELS = {
    "id": "m",
    "name": "Model",
    "category": "model",
    "type": "select",
    "currentValue": "a/1",
    "options": [{"group": "a", "name": "A", "options": [{"value": f"a/{n}", "name": f"A{n}"} for n in (1, 2)]}],
}
LEVELS = MODELS | {"id": "e", "category": "thought_level", "options": [{"value": "high", "name": "High"}]}
CHOICES = {
    "session/new": [[{"result": {"sessionId": "s1", "configOptions": [MODELS]}}]],
    "session/set_config_option": [[{"result": {"configOptions": [MODELS, LEVELS]}}]],
}


@pytest.fixture
def turn(tmp_path):
    def take(*actions, script=None, earlier=None, auth_method=None, **fields):
        write_script(tmp_path, {"session/prompt": [actions]} | (script or {}))
        table = HarnessConfig(kind="acp", argv=argv(tmp_path), auth_method=auth_method)
        request = AgentRequest("The role.", "The task.", {}, False, StepFolders(tmp_path, tmp_path, tmp_path), table)
        launch = Acp().launch(replace(request, **fields))
        for name, content in launch.home_files.items():
            write_beneath(tmp_path, name, content)
        command = [*launch.client, table.argv[0], *launch.args]
        done = subprocess.run(command, input=launch.stdin.encode(), capture_output=True, env={"HELD": "a-token"})
        reader, lines = Acp().reader(earlier or Usage()), done.stdout.splitlines()
        log = [(each.kind, each.text) for line in lines for each in reader.feed(line)]
        result = reader.finish(done.returncode, done.stderr.decode())
        return SimpleNamespace(**vars(result), log=log, uses=list(reader.tool_uses(lines)), stdin=launch.stdin)

    return take


def permission(kind, options=("allow_always", "allow_once", "reject_once")):
    offered = [{"optionId": f"id-{option}", "name": option, "kind": option} for option in options]
    call = {"toolCallId": "c", "title": "Do it", "kind": kind}
    return {"ask": "session/request_permission", "params": {"toolCall": call, "options": offered}}


def test_the_reply_is_the_last_message_whatever_noise_surrounds_it(turn):
    done = turn(
        {"print": 'Welcome!\n{"level": "info"}\n[1]\n\x1b]0;title\x07'},
        says("Let me look."),
        *calls("read", rawInput={"file_path": "a.py"}),
        says("A draft.", messageId="1"),
        update("agent_thought_chunk", content={"type": "text", "text": "Hm."}),
        update("something_new"),
        says('{"a": ', messageId="2"),
        says("another session's") | {"sessionId": "s2"},
        says('"é"}', messageId="2"),
        END,
    )

    assert done.reply == '{"a": "é"}'
    assert done.log == [("says", "Let me look."), ("tool", "read a.py"), ("says", "A draft.")]


def test_a_message_that_a_tool_call_follows_is_no_reply(turn):
    assert turn(*calls("read"), says({"status": "approved"}), *calls("read"), END).reply == ""


def test_a_message_that_was_given_up_is_no_reply(turn):
    approval, retry = says({"status": "approved"}), {"retry": True}
    damaged = {"print": '{"jsonrpc": "2.0", "method": "session/upd\n'}
    waiting = update("tool_call", toolCallId="c", title="Edit", kind="edit", status="in_progress")
    cancelled = [waiting, approval, permission("edit"), {"result": {"stopReason": "cancelled"}}]

    assert turn(script={"session/prompt": [cancelled, [END]]}).reply == ""
    assert turn(approval, update("agent_thought_chunk", content={}, _meta=retry), END).reply == ""
    assert turn(approval, says("No.", _meta=retry), END).reply == "No."
    assert turn(approval, damaged, END).reply == ""


@pytest.mark.parametrize("reason", ["refusal", "max_tokens", "max_turn_requests", "cancelled", "new_reason", None])
def test_an_unfinished_turn_gives_no_reply_but_is_paid_for(turn, reason):
    done = turn(says({"status": "approved"}), costs(0.5), {"result": {"stopReason": reason}})

    assert done.reply.kind == "crash"
    assert done.usage.cost_usd == 0.5


@pytest.mark.parametrize(
    ("code", "message", "data", "kind"),
    [
        (-32000, "Sign in first", None, "auth"),
        (-32000, "Rate limit exceeded", None, "transient"),
        (429, "Slow down", None, "transient"),
        (-32003, "No more", None, "limit"),
        (-32603, "Internal error", {"details": '401 {"message": "Not ours."}'}, "auth"),
        (-32603, "Internal error: Your credit balance is too low", {"service": "session"}, "limit"),
        (-32603, "Internal error", "503 Service Unavailable", "transient"),
        (-32603, "Internal error: prompt is too long", None, "context"),
        (-32603, "Internal error", {"details": "x is not a function"}, "crash"),
    ],
)
def test_an_error_is_classified_by_its_code_and_words_and_not_by_the_agents(turn, code, message, data, kind):
    error = {"code": code, "message": message, "data": data}

    assert turn(says("You've hit your usage limit"), {"error": error}).reply.kind == kind


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ({"initialize": [[{"print": "Usage: agent --acp\n"}, {"exit": 2}]]}, "crash", "2. Usage: agent --acp"),
        ({"initialize": [[{"result": {"protocolVersion": 2}}]]}, "environment", "version 2"),
        ({"session/new": [[{"result": {}}]]}, "crash", "sessionId"),
        ({"session/prompt": [[says({"status": "approved"}), {"exit": 0}]]}, "crash", "no answer"),
    ],
)
def test_an_agent_that_does_not_keep_to_the_protocol_fails_with_the_cause(turn, script, kind, words):
    failure = turn(script=script).reply

    assert failure.kind == kind
    assert words in failure.message


def test_it_is_signed_in_only_as_configured_and_the_error_names_the_ways(turn, tmp_path):
    ways = [{"id": "browser", "name": "B"}, {"id": "key", "name": "K"}, {"id": "tui", "name": "T", "type": "terminal"}]
    hello = {"initialize": [[{"result": {"protocolVersion": 1, "authMethods": ways}}]]}
    refusal = {"session/new": [[{"error": {"code": -32000, "message": "Authentication required"}}]]}

    unasked = turn(script=hello | refusal).reply
    assert unasked.kind == "auth"
    assert unasked.message.endswith("required. Set auth_method to the one of these that takes a key: browser, key.")
    assert "no auth_method tui. It offers browser, key." in turn(script=hello, auth_method="tui").reply.message
    assert turn(says("Done."), END, script=hello, auth_method="key").reply == "Done."
    assert received(tmp_path, "authenticate") == [{"methodId": "key"}]


def test_no_file_or_terminal_is_offered_or_served(turn, tmp_path):
    asks = [{"ask": method, "params": {"path": __file__}} for method in ("fs/read_text_file", "terminal/create", "_x")]

    assert turn(*asks, says("Done."), END).reply == "Done."

    assert not received(tmp_path, "initialize")[0]["clientCapabilities"].keys() & {"fs", "terminal"}
    assert [answer["error"]["code"] for answer in received(tmp_path, None)] == [-32601] * 3


@pytest.mark.parametrize(
    ("writable", "actions", "outcome"),
    [
        (True, [permission("execute")], "id-allow_once"),
        (False, [permission("read")], "id-allow_once"),
        (False, [permission("edit")], "id-reject_once"),
        (False, [update("tool_call", toolCallId="c", title="", kind="execute"), permission("other")], "id-reject_once"),
        (False, [permission("execute", ["allow_once"])], "cancelled"),
    ],
)
def test_permission_is_granted_once_and_not_for_a_reader_to_write(turn, tmp_path, writable, actions, outcome):
    turn(*actions, says("Done."), END, writable=writable)

    (answer,) = received(tmp_path, None)
    assert outcome in answer["result"]["outcome"].values()


def test_an_agent_that_stops_at_a_refusal_is_asked_to_go_on_but_not_for_ever(turn, tmp_path):
    stop = {"result": {"stopReason": "end_turn", "usage": {"totalTokens": 10}}}
    done = turn(permission("edit"), stop)

    assert len(received(tmp_path, "session/prompt")) == 5
    assert (done.reply, done.usage.tokens) == ("", 50)


def test_only_calls_that_succeeded_count_as_reading(turn):
    done = turn(
        *calls("read", "x = 1", locations=[{"path": "/a.py"}]),
        *calls("read", "No such file", "failed", locations=[{"path": "/b.py"}]),
        *calls("read", rawInput={"path": "/part.py", "offset": 3, "limit": 10}),
        *calls("search", rawInput={"pattern": "y"}),
        *calls("execute", "z = 3", rawInput={"command": ["cat", "c.py"]}),
        END,
    )

    reads = [FileRead("/a.py", "x = 1"), FileRead("/part.py", lines=(3, 12))]
    assert done.uses == [*reads, Search(".", ""), Command("cat c.py", "z = 3")]


def test_a_loaded_sessions_history_is_neither_the_reply_nor_paid_for_again(turn, tmp_path):
    tokens = update("token_usage", usage={"totalTokens": 30, "inputTokens": 20, "outputTokens": 10})
    history = [
        *calls("read", locations=[{"path": "/a.py"}]),
        says("The old reply."),
        tokens,
        costs(1),
        {"result": None},
    ]
    script = offers(loadSession=True) | {"session/load": [history]}

    repeated = says("", _meta={"usage": {"totalTokens": 30}})
    actions = [tokens, repeated, costs(1.125), tokens, costs(1.25), END]

    done = turn(*actions, script=script, session="s1", earlier=Usage.of(30, 0, 1))

    assert (done.reply, done.uses, done.session) == ("", [], "s1")
    assert done.usage == Usage.of(40, 20, 0.25)
    assert received(tmp_path, "session/prompt")[0]["prompt"][0]["text"] == "The task."


def test_history_that_is_replayed_late_is_no_reply(turn):
    def after(words):
        user = update("user_message_chunk", content={"type": "text", "text": words})
        return turn(user, says("A reply."), END, script=offers(loadSession=True), session="s1").reply

    assert "replayed its session" in after("The first prompt.").message
    assert after("The task.") == "A reply."


def so_far(inputs, outputs):
    tokens = {"totalTokens": inputs + outputs, "inputTokens": inputs, "outputTokens": outputs}
    return update("usage_update", used=1, size=9, cumulativeUsage=tokens)


@pytest.mark.parametrize(
    ("reports", "usage"),
    [
        ([costs(0.25)], Usage.of(100, 0, 0.25)),
        ([costs(0.25), costs(1.5)], Usage.of(100, 0, 1.5)),
        ([so_far(40, 6), so_far(70, 9)], Usage.of(40, 4)),
        ([so_far(20, 6)], Usage.of(20, 6)),
        ([so_far(20, 6), so_far(70, 9)], Usage.of(70, 9)),
        ([update("token_usage", usage={"inputTokens": 9, "outputTokens": 2, "thoughtTokens": 7})], Usage.of(9, 9)),
    ],
)
def test_a_repair_is_paid_for_once_whether_the_agents_totals_go_on_or_begin_again(reports, usage):
    meter = Meter(earlier=Usage.of(30, 5, 1))
    for report in reports:
        meter.on_update(report["update"])

    assert meter.usage == usage


@pytest.mark.parametrize(("harness", "total"), [(Acp(), 1), (OpenCode(), 1), (OpenCode(), 0.75)])
def test_a_repair_that_was_refused_costs_nothing(harness, total):
    reader = harness.reader(Usage.of(30, 5, 1))

    reader.feed(json.dumps({"type": "update"} | costs(total)).encode())

    assert reader.so_far == Usage.of(0, 0, 0)


@pytest.mark.parametrize("report", [costs(0), costs(3, "credits"), costs(-1), costs(float("inf")), costs("1")])
def test_a_cost_that_is_no_sum_of_dollars_is_unknown(report):
    meter = Meter(Usage())
    meter.on_update(report["update"])

    assert meter.usage == Usage.of(100)


def test_the_model_and_then_its_effort_are_chosen_from_what_is_offered(turn, tmp_path):
    turn(END, script=CHOICES, model="A2", effort=Effort("high", is_configured=False))

    chosen = [(each["configId"], each["value"]) for each in received(tmp_path, "session/set_config_option")]
    assert chosen == [("m", "a/2"), ("e", "high")]


def test_no_other_model_is_paid_for_in_place_of_the_configured_one(turn, tmp_path):
    failure = turn(END, script=CHOICES, model="b").reply

    assert failure.kind == "environment"
    assert "no model b. It offers a/1, a/2" in failure.message
    assert not received(tmp_path, "session/prompt")


def test_what_the_agent_cannot_take_is_left_out_with_a_notice(turn, tmp_path):
    done = turn(END, servers=SERVERS, effort=Effort("max", is_configured=True))

    (server,) = received(tmp_path, "session/new")[0]["mcpServers"]
    assert server["env"] == [{"name": "HELD", "value": "a-token"}]
    assert "a-token" not in done.stdin
    assert "docs is left out" in done.log[0][1]
    assert "no effort max" in done.log[1][1]
    assert received(tmp_path, "session/prompt")[0]["prompt"][0]["text"] == "The role.\n\nThe task."


def test_all_that_the_client_sends_fits_the_protocols_own_schema(turn, tmp_path):
    from acp import schema

    features = {"resume": {}, "systemPrompt": {}, "additionalDirectories": {}}
    script = CHOICES | offers(mcpCapabilities={"http": True}, sessionCapabilities=features)
    turn(permission("read"), END, script=script, servers=SERVERS, model="a/2")
    turn(END, script=script, servers=SERVERS, session="s1")
    turn(END, script=offers(loadSession=True), session="s1")
    forms = {
        "initialize": schema.InitializeRequest,
        "session/new": schema.NewSessionRequest,
        "session/resume": schema.ResumeSessionRequest,
        "session/load": schema.LoadSessionRequest,
        "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
        "session/prompt": schema.PromptRequest,
        None: schema.RequestPermissionResponse,
    }

    for method, form in forms.items():
        sent = received(tmp_path, method)[0] if method else received(tmp_path, None)[0]["result"]
        # The library drops what it does not understand, so the message must come back whole.
        assert form.model_validate(sent).model_dump(mode="json", by_alias=True, exclude_unset=True) == sent
    assert received(tmp_path, "session/new")[0]["systemPrompt"]["content"][0]["text"] == "The role."
