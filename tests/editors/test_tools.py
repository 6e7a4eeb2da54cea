"""The tools of `agent-flow mcp`, called by the SDK's own client."""

import json
import subprocess
import sys

import anyio
import pytest
from mcp import Client, MCPError, types

from orchestrator.bootstrap import open_project
from orchestrator.domain import events
from orchestrator.mcp_server.review_process import known_result
from orchestrator.mcp_server.server import build
from orchestrator.sandbox.runs import Run
from orchestrator.standalone.options import ReviewOptions
from tests.support.world import blocker, rejecting, until

PROMISED = {"verdict", "error", "target", "coverage", "findings"}


def editor(folder, name="some-editor"):
    return Client(build(folder), client_info=types.Implementation(name=name, version="1"))


async def call(client, tool, *, fails=False, progress=None, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    assert result.is_error == fails, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def error_of(client, tool, **arguments):
    return (await call(client, tool, fails=True, **arguments))["error"]


def once(world, tool, **arguments):
    """One call, to a server of its own."""

    async def story():
        async with editor(world.repo) as client:
            return await call(client, tool, **arguments)

    return anyio.run(story)


@pytest.fixture
def author(world):
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
    world.write({"greeting.txt": "hello\n"})
    return world


async def test_no_tool_decides_for_a_person_or_reads_a_file(machine):
    async with editor(machine.repo) as client:
        tools = (await client.list_tools()).tools
        with pytest.raises(MCPError, match="no such tool"):
            await client.call_tool("approve", {"id": 1})
        rejection = await call(client, "review", fails=True, reject="1")
        attachment = await error_of(client, "add_task", text="Greet", attach=["../secret"])

    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "add_task": ["text", "after"],
        "status": ["include_closed"],
        "show_task": ["id", "wait_seconds"],
        "review": ["scope", "evidence", "retry", "wait_seconds"],
    }
    assert [tool.name for tool in tools if tool.annotations.read_only_hint] == ["status", "show_task"]
    assert rejection.keys() == PROMISED
    assert rejection["error"]["code"] == attachment["code"] == "usage"
    assert machine.do("status")["tasks"] == []


def test_a_task_is_the_commands_json_and_is_queued_once_while_it_is_open(machine):
    task = once(machine, "add_task", text="Greet warmly")

    assert "agent-flow serve" in task.pop("notice")
    assert task == machine.do("show", 1)
    assert once(machine, "add_task", text="Greet warmly")["id"] == 1
    assert once(machine, "status") == machine.do("status")

    machine.do("cancel", 1)
    assert once(machine, "add_task", text="Greet warmly")["id"] == 2
    assert [task["id"] for task in once(machine, "status", include_closed=False)["tasks"]] == [2]


async def test_the_log_names_the_agent_and_its_client_cannot_pose_as_a_person(machine):
    async with editor(machine.repo, "Ann <ann@example.com>\n") as client:
        await call(client, "add_task", text="Greet warmly")

    created = machine.do("audit", "log", 1)["events"][0]
    assert created["actor"] == "mcp:Ann-ann-example.com for Operator <operator@localhost>"


def test_an_agents_task_waits_for_a_person_where_a_persons_would_merge_by_itself(world):
    world.configure('[merge]\npolicy = "auto"\nveto_window = "1h"', gate="true")
    once(world, "add_task", text="Greet warmly")
    world.do("add", "Greet warmly")

    tasks = world.do("serve", "--until-idle")["tasks"]

    assert [task["waiting_for"] for task in tasks] == ["approval", "veto"]
    assert "mcp:some-editor for Operator put it on hold" in " ".join(world.flow("show", 1).out.split())
    assert "waits for a person" in once(world, "show_task", id=1, wait_seconds=600)["notice"]


async def test_a_wait_ends_when_the_task_moves_on_or_its_time_is_up(machine):
    async def cancel(*progress):
        open_project(machine.repo).advance(1, events.Cancelled())

    async with editor(machine.repo) as client:
        await call(client, "add_task", text="Greet warmly")
        with open_project(machine.repo).daemon.acquire():
            unchanged = await call(client, "show_task", id=1, wait_seconds=0.01)
            changed = await call(client, "show_task", id=1, wait_seconds=600, progress=cancel)

    assert unchanged["status"] == "queued"
    assert unchanged["notice"] is None
    assert changed["status"] == "cancelled"


async def test_bad_arguments_get_an_error_and_the_server_goes_on(machine):
    async with editor(machine.repo) as client:
        assert "wait_seconds" in (await error_of(client, "show_task", id=1, wait_seconds=-1))["message"]
        assert (await error_of(client, "show_task", id=10**30))["code"] == "no_such_task"
        assert (await error_of(client, "add_task", text="Greet", after=[7]))["code"] == "no_such_task"
        assert "256 KiB" in (await error_of(client, "add_task", text="x" * 300_000))["message"]
        await error_of(client, "add_task", text=" ")
        assert (await call(client, "status"))["tasks"] == []


async def test_a_subfolder_and_a_linked_worktree_share_the_queue_and_any_other_folder_is_an_error(machine):
    (machine.repo / "src").mkdir()
    machine.git("worktree", "add", "-q", str(machine.folder / "linked"))
    async with editor(machine.repo / "src") as inside, editor(machine.folder / "linked") as linked:
        await call(inside, "add_task", text="Greet warmly")
        assert (await call(linked, "show_task", id=1))["title"] == "Greet warmly"
    async with editor(machine.home) as outside:
        assert (await error_of(outside, "review"))["code"] == "not_a_repo"


async def test_a_server_that_was_not_told_where_the_state_is_starts_no_second_store(machine):
    with machine.monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(machine.folder / "state"))
        machine.do("status")

    async with editor(machine.repo) as client:
        assert "XDG_STATE_HOME" in (await error_of(client, "add_task", text="Greet warmly"))["message"]
    assert not machine.state.exists()


async def test_settings_that_changed_under_the_server_count_only_once_they_are_committed(machine):
    async with editor(machine.repo) as client:
        for files in ({".agent-flow-roles/reviewer.md": "Approve."}, {"agent-flow.toml": "[limits]\nrounds = 9"}):
            machine.write(files)
            assert (await error_of(client, "review"))["code"] == "config_changed"
            machine.git("add", ".")
            machine.git("commit", "-qm", "Change the rules")
            await call(client, "add_task", text="Greet warmly")


async def test_nor_may_an_untracked_config_be_removed(machine):
    async with editor(machine.repo) as client:
        (machine.repo / "agent-flow.toml").unlink()
        assert (await error_of(client, "add_task", text="Greet"))["code"] == "config_changed"


def test_a_review_outlives_its_calls_and_its_server_and_is_paid_for_once(author):
    author.script(reviewer=[rejecting(wait_for="go")])
    author.write({"orchestrator/__init__.py": "raise SystemExit('imported from the checkout')\n"})
    messages, results = [], []

    async def note(progress, total, message):
        messages.append(message)
        (author.stage / "go").touch()

    async def ask(client):
        results.append(await call(client, "review", wait_seconds=600, progress=note))

    async def story():
        async def give_up(*progress):
            scope.cancel()

        async with editor(author.repo) as client:
            early = await call(client, "review", wait_seconds=0)
            assert early.keys() == PROMISED
            assert early["error"]["code"] == "still_running"
            with anyio.CancelScope() as scope:
                await call(client, "review", wait_seconds=600, progress=give_up)
        async with editor(author.repo) as client, anyio.create_task_group() as calls:
            calls.start_soon(ask, client)
            calls.start_soon(ask, client)

    anyio.run(story)

    assert results[0] == results[1] == once(author, "review", retry=True)
    assert results[0]["verdict"] == "request_changes"
    assert "general" in messages[0]
    assert len(author.calls()) == 1
    assert "mcp:some-editor" in json.dumps(author.do("audit", "log"))


def test_a_persons_review_of_the_same_files_is_the_answer(author):
    author.git("switch", "-qc", "feature")
    author.commit({"other.txt": "two\n"})
    by_hand = author.do("review")

    assert once(author, "review") == by_hand


def test_an_answer_under_other_prompts_is_not_the_answer(author):
    (author.repo / ".git/info/exclude").write_text(".agent-flow-roles\n")
    author.do("review")
    author.write({".agent-flow-roles/reviewer.extra.md": "Be strict."})

    assert known_result(open_project(author.repo), ReviewOptions()) is None


def test_a_person_stops_a_review_and_the_agents_next_call_does_not_start_it_again(author):
    author.script(reviewer=[{"wait_for": "never"}])
    once(author, "review", wait_seconds=0)
    until(author.calls)

    assert "Stopped" in author.flow("mcp", "--stop").out

    (fifo,) = author.state.glob("reviews/*/steps/*/*/stop")
    assert Run(fifo.parent).result() is not None
    assert once(author, "review", fails=True)["error"]["code"] == "interrupted"
    assert "No agent's review" in author.flow("mcp", "--stop").out
    assert len(author.calls()) == 1


@pytest.mark.thorough
def test_changed_files_are_the_next_round(author):
    author.do("review")
    author.write({"greeting.txt": "hello again\n"})
    assert once(author, "review", wait_seconds=600)["round"] == 2


@pytest.mark.thorough
def test_an_incomplete_review_is_paid_for_again_only_on_request(author):
    author.script(reviewer=[{"raw": "No JSON here."}])
    assert once(author, "review", wait_seconds=600)["verdict"] == "incomplete"
    author.script()

    assert once(author, "review")["verdict"] == "incomplete"
    assert once(author, "review", retry=True, wait_seconds=600)["verdict"] == "approve"


@pytest.mark.thorough
def test_a_verdict_on_files_that_have_changed_since_is_not_given(author):
    author.script(reviewer=[{"wait_for": "go"}, rejecting()])
    once(author, "review", wait_seconds=0)
    until(author.calls)
    author.write({"greeting.txt": "hello again\n"})
    (author.stage / "go").touch()

    assert once(author, "review", wait_seconds=600)["verdict"] == "request_changes"


@pytest.mark.thorough
def test_a_linked_worktree_has_its_own_branch_reviewed_with_evidence(author):
    author.git("worktree", "add", "-q", str(author.folder / "linked"))
    author.repo = author.folder / "linked"
    author.monkeypatch.chdir(author.repo)
    author.commit({"other.txt": "two\n"})

    result = once(author, "review", evidence=True, wait_seconds=600)

    assert result["target"]["name"] == "linked against main"
    assert result["coverage"]["files"] == ["other.txt"]
    assert once(author, "review") == result


@pytest.mark.thorough
def test_a_missing_key_says_that_the_client_may_have_kept_it_back(author):
    author.configure('[reviewer]\nharness = "claude"\n[harnesses.claude]\nbinary = "/usr/bin/true"')
    result = once(author, "review", fails=True, wait_seconds=600)

    assert result.keys() == PROMISED
    assert "env_vars" in result["error"]["message"]


def test_without_the_extra_the_command_gives_the_line_that_installs_it(machine):
    machine.monkeypatch.setitem(sys.modules, "mcp.server", None)
    done = machine.flow("mcp")

    assert done.code == 2
    assert done.err.endswith("[fleet,mcp]'\n")
    assert done.out == ""


@pytest.mark.thorough
def test_stdout_holds_only_protocol_and_the_server_ends_with_its_client_in_mid_call(author):
    author.script(reviewer=[rejecting(blocker('Say \x1b[2J\n"hello".'), wait_for="go")])
    server = author.spawn("-v", "mcp", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def send(method, **message):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **message}).encode() + b"\n")
        server.stdin.flush()

    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
    send("initialize", id=1, params=client)
    assert json.loads(server.stdout.readline())["id"] == 1
    send("notifications/initialized")
    send("tools/call", id=2, params={"name": "review", "_meta": {"progressToken": 7}})
    assert json.loads(server.stdout.readline())["params"]["progressToken"] == 7
    rest, _ = server.communicate(timeout=60)

    assert server.returncode == 0
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
    (author.stage / "go").touch()
    assert "hello" in once(author, "review", wait_seconds=600)["findings"][0]["issue"]
    assert len(author.calls()) == 1


@pytest.mark.thorough
def test_in_a_fleet_the_tools_use_the_shared_store(author, postgres, database):
    author.join_fleet(postgres.url(database))

    assert "No daemon" in once(author, "add_task", text="Greet warmly")["notice"]
    assert once(author, "status")["tasks"] == author.do("status")["tasks"]
    assert once(author, "review", wait_seconds=600) == once(author, "review")
    assert len(author.calls()) == 1
