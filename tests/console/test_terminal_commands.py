"""The same decisions and figures, from the command line."""

import io
import os
import pty
import signal
import subprocess
import sys
from unittest import mock

from tests.support.world import OWN_FILE, blocker, rejecting, until


def walk(world, *typed):
    with mock.patch.object(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in typed))):
        done = world.flow("inbox")
    assert done.code == 0, done.err
    return done


def test_inbox_walks_through_the_decisions_and_stats_counts_what_came_of_them(world, client):
    world.configure(harness="prices.run = 0.25")
    question = {"write": {}, "reply": {"status": "needs_human", "question": "Formal or casual?"}}
    design = blocker("It belongs in a library.", file=None, line=None, category="ARCH_ERROR")
    world.script(
        implementer=[OWN_FILE, OWN_FILE, OWN_FILE, question],
        reviewer=[rejecting(blocker(file=None, line=None)), {}, rejecting(design)],
    )
    world.run("First")
    world.run("Second", code=3)
    world.run("Third", code=3)
    assert [(task["id"], task["need"]) for task in world.do("inbox")["tasks"]] == [
        (1, "approval"),
        (2, "escalation"),
        (3, "escalation"),
    ]

    assert "3 tasks left" in walk(world, "what", "r", "", "x", "no", "n", "q").out
    done = walk(world, "v", "a", "d", "It is fine here", "approve", "r", "Casual")

    story = ["+++ b/task-1.txt", "Task 1 is done", "It belongs in a library", "Task 2 is done", "Formal or casual?"]
    assert sorted(story, key=done.out.index) == story
    assert done.out.endswith("`agent-flow resume 3` runs it.\nNothing needs you.\n")
    stats = world.do("stats")
    assert (stats["merged"], stats["merged_by_rounds"], stats["rounds"]["mean"]) == (2, {"1": 1, "2": 1}, 1.5)
    assert (stats["cost_usd"]["total"], stats["by_day"][-1]["cost_usd"]["mean"]) == (1.5, 0.75)
    assert stats["escalations"] == {"arch_error": 1, "needs_human": 1}
    assert {need: spread["count"] for need, spread in stats["waiting_seconds"].items()} == {
        "approval": 2,
        "escalation": 2,
    }
    assert stats["reviewers"]["general"] == {
        "reviews": {"count": 3, "known_cost_usd": 0.75, "unpriced_runs": 0},
        **{"raised": 2, "fixed": 1, "dismissed": 1, "withdrawn": 0, "open": 0},
    }
    assert client.get("/api/stats").json() == stats
    assert "$0.75 each" in world.flow("stats").out
    assert "1 fixed, 1 dismissed, of 2" in client.get("/figures").text


def test_inbox_refuses_to_approve_a_commit_that_it_has_not_shown(world):
    world.run()

    def meanwhile():
        world.do("rework", 1, "-m", "Again")
        world.do("resume", 1)
        yield from ("a", "", "q")

    with mock.patch("builtins.input", side_effect=meanwhile()):
        done = world.flow("inbox")

    assert "Task 1 is at" in done.err
    assert "round 2" in done.out
    assert world.do("show", 1)["waiting_for"] == "approval"


def test_inbox_lands_the_commit_message_that_it_showed(world):
    world.run()
    shown = world.do("show", 1)["commit_message"]

    def meanwhile():
        world.write({"greeting.txt": "unsaved work, which keeps the merge from landing\n"})
        assert world.do("approve", 1, "-m", "Words that the inbox never showed", code=1)
        assert world.do("show", 1)["commit_message"] != shown
        world.git("checkout", "greeting.txt")
        yield "a"

    with mock.patch("builtins.input", side_effect=meanwhile()):
        assert "Task 1 is done" in world.flow("inbox").out

    assert world.git("log", "-1", "--format=%s") == shown.partition("\n")[0]


def test_inbox_can_show_only_the_resolution_of_a_conflict(world):
    world.script(implementer=[{"write": {"greeting.txt": "hello\n", "seen.txt": "x\n"}}, {}])
    world.run()
    world.commit({"greeting.txt": "from main\n"})
    world.do("approve", 1, code=1)
    world.do("resume", 1)

    shown = walk(world, "s", "q").out

    assert "-from main" in shown
    assert "+++ b/seen.txt" not in shown


def test_with_no_tasks_there_is_nothing_to_decide_or_count(machine, client):
    assert walk(machine).out == "Nothing needs you.\n"
    assert "0 tasks merged" in machine.flow("stats").out
    assert "Nothing has merged" in client.get("/figures").text
    assert machine.do("stats", "--days", "0", code=2)["error"]["code"] == "usage"
    assert machine.do("status", "--watch", code=2)["error"]["code"] == "usage"


def test_status_watch_redraws_a_terminal_when_a_task_changes(machine):
    machine.do("add", "First")
    terminal, screen = pty.openpty()
    child = machine.spawn("status", "--watch", stdout=screen, stderr=screen, env=os.environ | {"TERM": "xterm"})
    os.close(screen)
    seen = bytearray()

    def shows(text):
        seen.extend(os.read(terminal, 4096))
        return text in seen

    until(lambda: shows(b"First"))
    machine.do("add", "Second")
    until(lambda: shows(b"Second"))
    child.send_signal(signal.SIGINT)
    until(lambda: shows(b"\x1b[?1049l"))
    assert (child.wait(60), seen.count(b"\x1b[2J")) == (130, 2)
    os.close(terminal)


def test_bash_completes_commands_and_only_the_tasks_that_they_apply_to(machine):
    for title in ("First", "Second", "Third"):
        machine.do("add", title)
    machine.do("cancel", 2)
    (machine.bin / "agent-flow").write_text(f'#!/bin/sh\nexec {sys.executable} -m orchestrator "$@"\n')
    (machine.bin / "agent-flow").chmod(0o755)
    script = """
        eval "$(_AGENT_FLOW_COMPLETE=source_bash agent-flow)"
        COMP_WORDS=(agent-flow cancel ''); COMP_CWORD=2; _agent_flow_completion agent-flow; echo "${COMPREPLY[@]}"
    """

    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "1 3\n"


def test_zsh_is_given_only_the_words_of_a_title(machine, monkeypatch):
    machine.do("add", """Fix \\"$(id)" and [/b] `id`'s""")
    monkeypatch.setenv("_AGENT_FLOW_COMPLETE", "complete_zsh")

    def offers(line):
        monkeypatch.setenv("_TYPER_COMPLETE_ARGS", line)
        return machine.flow().out.strip()

    assert offers("agent-flow show ") == """_arguments '*: :(("1":"Fix id and /b id s"))'"""
    assert '"approve"' in offers("agent-flow app")
    monkeypatch.chdir(machine.home)
    assert offers("agent-flow show ") == "_files"
