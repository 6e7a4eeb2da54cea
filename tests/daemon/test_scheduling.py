"""What starts, in what order, and how commands and the daemon meet."""

import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from orchestrator.domain.events import Merged
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.supervisor.scheduler import Scheduler
from tests.support.world import until

ONE_AT_A_TIME = "[limits]\nparallel = 1"


def test_a_backlog_runs_by_priority_and_a_task_that_waits_for_a_person_holds_no_slot(backlog):
    backlog.configure(ONE_AT_A_TIME)
    backlog.script(implementer=[{"write": {}}, backlog.own_file])
    backlog.add(3)
    backlog.add(1, "--priority", 5)
    backlog.do("schedule", 1, "--priority", -1)

    log = backlog.serve_until_idle()

    assert backlog.order() == [4, 2, 3, 1]
    assert backlog.waits() == ["approval", "approval", "approval", "operator"]
    assert [line["task"] for line in log if line["event"] == "task needs you"] == [4]


def most_at_once(backlog, limit):
    """Agents that stay until the limit is reached, and count how many of them there are."""
    here = backlog.stage / "here"
    here.mkdir()
    count = f"$(ls {here} | grep -c .)"
    stay = (
        f"until [ -e {backlog.stage}/full ] || [ {count} -ge {limit} ]; do sleep 0.02; done; touch {backlog.stage}/full"
    )
    turn = f"touch {here}/$AGENT_FLOW_TASK; {stay}; sleep 0.3; echo {count}; rm {here}/$AGENT_FLOW_TASK"
    backlog.script(implementer=[{"sh": turn}])
    backlog.add(5)
    backlog.serve_until_idle()
    assert backlog.waits() == ["approval"] * 5
    return max(int(call.output) for call in backlog.calls("implementer"))


def test_no_more_tasks_run_at_once_than_the_limit(backlog):
    backlog.configure("[limits]\nparallel = 2")

    assert most_at_once(backlog, 2) == 2


def test_no_more_agents_of_one_harness_run_at_once_than_its_limit(backlog):
    backlog.harness("parallel = 2")

    assert most_at_once(backlog, 2) == 2


def test_only_done_unblocks_a_dependant_and_it_starts_from_the_new_base(backlog):
    backlog.add()
    assert backlog.add(1, "--after", 1)[0]["waiting_for"] == "dependency"
    backlog.serve_until_idle()
    assert backlog.waits() == ["approval", "dependency"]
    assert backlog.do("resume", 2, code=3)["delay"] == "it comes after task 1"

    merged = backlog.do("approve", 1)["merged"]
    backlog.serve_until_idle()

    assert (backlog.waits(), backlog.do("show", 2)["base"]) == (["done", "approval"], merged)


def test_a_cancelled_dependency_does_not_unblock_and_the_way_out_is_shown(backlog):
    backlog.add()
    backlog.add(1, "--after", 1)
    backlog.do("cancel", 1)
    backlog.serve_until_idle()

    assert backlog.calls() == []
    assert backlog.waits() == ["cancelled", "operator"]
    assert "agent-flow schedule 2 --now" in backlog.flow("show", 2).out
    assert backlog.do("schedule", 2, "--now")["waiting_for"] is None


def test_a_cycle_or_an_unknown_dependency_is_refused(backlog):
    backlog.add()
    backlog.add(1, "--after", 1)
    backlog.add(1, "--after", 2)

    assert "1 after 3 after 2 after 1" in backlog.do("schedule", 1, "--after", 3, code=1)["error"]["message"]
    assert backlog.do("schedule", 1, "--after", 1, code=1)["error"]["code"] == "dependency_cycle"
    assert backlog.do("add", "Itself", "--after", 4, code=2)["error"]["code"] == "no_such_task"
    assert len(backlog.waits()) == 3


@pytest.mark.parametrize(("limit", "started"), [(2, 2), (0, 3)])
def test_no_new_task_starts_while_too_many_wait_for_approval(backlog, limit, started):
    backlog.configure(f"{ONE_AT_A_TIME}\nawaiting_approval = {limit}")
    backlog.add(3)

    backlog.serve_until_idle()
    assert backlog.waits() == ["approval"] * started + ["queued"] * (3 - started)
    backlog.do("approve", 1)
    backlog.serve_until_idle()

    assert backlog.waits() == ["done", "approval", "approval"]


def test_a_second_daemon_says_who_holds_the_store(backlog):
    daemon = backlog.start_daemon()

    assert f"pid {daemon.pid} on " in backlog.do("serve", "--until-idle", code=1)["error"]["message"]
    assert backlog.do("status")["daemon"]["pid"] == daemon.pid
    daemon.kill()
    daemon.wait()
    assert backlog.do("serve", "--until-idle")["daemon"] is None


def test_run_beside_a_daemon_hands_over_and_follows(backlog):
    backlog.configure(sandbox='env = ["STARTED_BY"]')
    backlog.monkeypatch.setenv("STARTED_BY", "the daemon")
    backlog.start_daemon()
    backlog.monkeypatch.setenv("STARTED_BY", "the command")

    done = backlog.flow("run", "Add a file")

    assert (done.code, "panel: approve" in done.out) == (0, True)
    assert {call.env["STARTED_BY"] for call in backlog.calls()} == {"the daemon"}
    backlog.do("rework", 1, "-m", "Again.")
    backlog.until_waits("approval")
    assert backlog.do("approve", 1)["status"] == "done"


def test_a_daemon_leaves_alone_a_task_that_is_running_in_the_foreground(backlog):
    backlog.script(implementer=[{"wait_for": "go"}])
    foreground = backlog.spawn("run", "Improve the greeting")
    until(backlog.calls)

    backlog.serve_until_idle()
    (backlog.stage / "go").touch()

    assert (foreground.wait(), len(backlog.calls())) == (0, 2)


def test_cancel_beside_a_daemon_stops_the_agent(backlog):
    backlog.script(implementer=[{"wait_for": "never"}])
    backlog.start_daemon()
    backlog.add()
    until(backlog.calls)

    assert backlog.do("cancel", 1)["status"] == "cancelled"
    assert '"stopped"' in next(backlog.state.rglob("result.json")).read_text()


def test_pause_lets_a_running_agent_finish_starts_nothing_and_is_audited(backlog):
    backlog.script(implementer=[backlog.own_file | {"wait_for": "go"}])
    backlog.start_daemon()
    backlog.add()
    until(backlog.calls)

    backlog.do("pause")
    backlog.add()
    (backlog.stage / "go").touch()
    backlog.until_waits("operator", "operator")

    assert (backlog.do("show", 1)["head"] is not None, len(backlog.calls())) == (True, 1)
    backlog.do("unpause")
    backlog.until_waits("approval", "approval")
    events = [(e["kind"], e["actor"]) for e in backlog.do("audit", "log")["events"] if e["subject"] == "daemon"]
    assert events == [(kind, "Operator <operator@localhost>") for kind in ("Paused", "Unpaused")]
    assert backlog.do("audit", "verify")["ok"]


def test_every_transition_run_and_decision_is_an_event_with_its_actor(backlog):
    backlog.run()
    backlog.do("approve", 1)

    assert [f"{e['kind']} {e['actor'].split()[0]}" for e in backlog.do("audit", "log", 1)["events"]] == [
        "Created Operator", "Started supervisor", "AgentRan implementer", "Implemented supervisor",
        "Checked supervisor", "AgentRan reviewer", "Reviewed supervisor", "Approved Operator",
        "MergeBegan supervisor", "Merged supervisor", "CleanedUp supervisor",
    ]  # fmt: skip


def test_an_edit_is_reloaded_and_a_broken_one_keeps_the_last_good_config(backlog):
    backlog.start_daemon()
    backlog.configure(gate="true")
    backlog.write({".agent-flow-roles/reviewer.extra.md": "Count the syllables."})
    until(lambda: "config reloaded" in backlog.log)
    assert backlog.run()["gates"][0]["outcome"] == "passed"

    backlog.write({"agent-flow.toml": "[limits]\nround = 1", ".agent-flow-roles/reviewer.extra.md": b"\0\xff\0\0\0"})
    until(lambda: "keeping the last good" in backlog.log)
    until(lambda: "limits.round" in backlog.flow("status").out)

    assert backlog.run()["gates"][0]["outcome"] == "passed"
    assert all("Count the syllables." in call.prompt for call in backlog.calls("reviewer"))
    (backlog.repo / ".agent-flow-roles/reviewer.extra.md").unlink()
    backlog.configure()
    until(lambda: backlog.do("status")["daemon"]["config_problem"] is None)


def test_a_config_that_vanishes_keeps_its_gates_and_a_broken_one_does_not_prevent_a_pause(backlog):
    backlog.configure(gate="true")
    backlog.start_daemon()

    (backlog.repo / "agent-flow.toml").unlink()
    backlog.add()

    backlog.until_waits("approval")
    assert backlog.do("show", 1)["gates"][0]["outcome"] == "passed"
    until(lambda: "agent-flow.toml is gone" in (backlog.do("status")["daemon"]["config_problem"] or ""))
    backlog.write({"agent-flow.toml": "["})
    backlog.do("pause", "scripted")
    assert [pause["harness"] for pause in backlog.do("status")["pauses"]] == ["scripted"]


def test_a_file_dropped_in_the_inbox_becomes_a_task_even_after_git_clean(backlog):
    backlog.start_daemon()
    backlog.git("clean", "-fdxq", "-e", "agent-flow.toml")

    backlog.write({".agent-flow/inbox/idea.md": "# From the inbox\r\n".encode("utf-16")})

    backlog.until_waits("approval")
    assert backlog.do("show", 1)["title"] == "From the inbox"


def test_an_inbox_file_is_taken_once_and_a_bad_one_is_set_aside_with_the_reason(backlog):
    inbox = backlog.repo / ".agent-flow/inbox"
    backlog.write({f"{inbox}/a.md": "Task A", f"{inbox}/blank.md": " \n", f"{inbox}/.a.md.swp": "x"})
    backlog.write({f"{inbox}/rich.txt": r"{\rtf1\ansi Task B}", f"{inbox}/word.docx": "PK", f"{inbox}/~$a.md": "Ann"})
    backlog.serve_until_idle()
    # As if the daemon had died before it could move the file.
    (inbox / "taken/task-1-a.md").rename(inbox / "a.md")
    backlog.serve_until_idle()

    assert backlog.waits() == ["approval"]
    assert sorted(path.name for path in inbox.iterdir()) == [".a.md.swp", "refused", "taken", "~$a.md"]
    assert "Save it as .md" in next(inbox.glob("refused/*word.why.txt")).read_text()
    assert "no text" in next(inbox.glob("refused/*blank.why.txt")).read_text()
    assert "rich text" in next(inbox.glob("refused/*rich.why.txt")).read_text()


def test_clean_ups_after_merges_take_turns_and_that_of_a_cancelled_task_does_not_wait(backlog):
    backlog.add(4)
    backlog.serve_until_idle()
    project = open_project(backlog.repo)
    for number in (1, 2, 3):
        merge = tasks.approve(project, number).pending[0].key
        project.recorder.advance(number, Merged(step=merge, commit=None), attempt=project.store.claim(number, merge))
    tasks.cancel(project, 4)

    placer = LocalPlacer(project)
    scheduler = Scheduler(placer)
    scheduler.tick()

    assert [number for number, _ in scheduler.running] == [1, 2, 4]
    placer.release(placer.claimed)
    backlog.serve_until_idle()
    assert project.store.with_work() == {}
