"""The merge queue, the policy `auto`, and the gardener."""

import time

import pytest

from tests.support.world import blocker, rejecting, until

STALE = {"reply": {"context_stale_flags": [{"file": "AGENTS.md", "claim": "We say hi", "reality": "We say hello"}]}}


def auto(window="0s"):
    return f'[merge]\npolicy = "auto"\nveto_window = "{window}"'


def test_low_risk_changes_merge_by_themselves_one_at_a_time_each_tested_on_what_came_before(backlog):
    backlog.configure(auto(), gate=f"git rev-parse HEAD^{{tree}} >> {backlog.stage}/tested")
    backlog.add(4)

    backlog.serve_until_idle()

    assert backlog.waits() == ["done"] * 4
    landed = backlog.git("log", "-4", "--format=%T").split()
    tested = (backlog.stage / "tested").read_text().split()
    assert set(landed) <= set(tested)
    assert len(tested) <= 4 + 3, "a merge was prepared on a base that another merge then moved"
    assert backlog.git("log", "--format=%(trailers:key=Approved-by,valueonly)").split() == ["merge", "policy"] * 4


def test_the_veto_window_is_ten_minutes_and_hold_stops_the_merge_for_good(backlog):
    backlog.configure('[merge]\npolicy = "auto"', gate="true")
    backlog.add(2)
    began = time.time()
    backlog.serve_until_idle()

    assert backlog.waits() == ["veto", "veto"]
    assert began + 600 < backlog.do("show", 1)["merges_at"] < time.time() + 600
    assert backlog.do("hold", 1)["waiting_for"] == "approval"
    assert backlog.do("approve", 2)["status"] == "done"
    backlog.configure(auto(), gate="true")
    backlog.do("rework", 1, "-m", "Again.")
    backlog.serve_until_idle()
    assert backlog.waits() == ["approval", "done"]


def test_the_daemon_merges_when_the_window_closes_with_nobody_waking_it(backlog):
    backlog.configure(auto("1s"), gate="true")
    backlog.add()

    backlog.start_daemon()

    until((backlog.repo / "task-1.txt").exists)
    backlog.until_waits("done")


def test_switching_the_policy_off_stops_a_merge_whose_window_is_open(backlog):
    backlog.configure(auto(), gate="true")
    backlog.script(reviewer=[{"wait_for": "go"}])
    child = backlog.spawn("run", "Improve the greeting")
    until(lambda: backlog.calls("reviewer"))

    backlog.configure(gate="true")
    (backlog.stage / "go").touch()

    assert (child.wait(), backlog.waits()) == (0, ["approval"])


@pytest.mark.parametrize(
    ("gate", "script", "reason"),
    [
        (None, {}, "there are no gates"),
        ("true", {"implementer": [{"write": {"auth.py": "x = 1\n"}}]}, "its risk is not low"),
        ("true", {"implementer": [{"write": {"uv.lock": "x\n"}}]}, "it has flags"),
        ("test -e flaked || { touch flaked; false; }", {}, "it has flags"),
        ("true", {"reviewer": [{"reply": {"risk_review_flags": ["Odd."]}}]}, "it has flags"),
        ("true", {"reviewer": [rejecting(), {}], "verifier": [{"reply": {"status": "refuted"}}]}, "it has flags"),
    ],
    ids=["no gates", "risk", "only a lockfile", "flaky gate", "reviewer's flag", "refuted finding"],
)
def test_all_else_waits_for_a_person(backlog, gate, script, reason):
    backlog.configure(f"{auto()}\n[review]\nverify = true", gate=gate)
    backlog.script(**script)

    assert backlog.run()["waiting_for"] == "approval"
    assert f"Not merging by itself\n  {reason}" in backlog.flow("show", 1).out


@pytest.mark.parametrize("answer", [("resolve", 1, "accept"), ("dismiss", 1, "F1", "-m", "No.")])
def test_an_overruled_review_never_merges_by_itself(backlog, answer):
    backlog.configure(auto(), gate="true")
    backlog.script(reviewer=[rejecting(blocker(category="ARCH_ERROR"))])
    backlog.escalation()

    backlog.do(*answer)
    backlog.serve_until_idle()

    assert backlog.waits() == ["approval"]


def test_stale_flags_become_one_follow_up_that_may_change_only_docs(backlog):
    backlog.commit({"AGENTS.md": "We say hi\n"})
    backlog.configure(reviewers=("a", "b"))
    strays = {"write": {"AGENTS.md": "We say hello\n", "code.py": "x = 1\n"}}
    backlog.script(reviewer=[STALE], gardener=[strays, {"sh": "rm code.py"}])
    backlog.run()
    assert len(backlog.waits()) == 1

    backlog.do("approve", 1)
    backlog.serve_until_idle()

    follow_up = backlog.do("show", 2)
    assert follow_up["criteria"] == ['AGENTS.md no longer says "We say hi", since now: We say hello']
    first, second = backlog.calls("gardener")
    assert "# Gardener" in first.prompt
    assert "undo the edits to code.py" in second.prompt
    backlog.do("approve", 2)
    backlog.serve_until_idle()
    assert backlog.waits() == ["done", "done"]


@pytest.mark.parametrize(("config", "command"), [("", "cancel"), ("[gardener]\nenabled = false", "approve")])
def test_there_is_no_follow_up_without_a_merge_or_with_the_gardener_off(backlog, config, command):
    backlog.configure(config)
    backlog.script(reviewer=[STALE])
    backlog.run()

    backlog.do(command, 1)

    assert len(backlog.waits()) == 1


def test_the_gardener_is_not_sent_to_a_file_that_it_may_not_edit(backlog):
    claim = {"file": "greeting.py", "claim": "A comment says hi", "reality": "We say hello"}
    backlog.script(reviewer=[{"reply": {"context_stale_flags": [claim]}}])
    backlog.run()

    backlog.do("approve", 1)

    assert backlog.waits() == ["done"]
    assert "may not edit greeting.py" in backlog.flow("logs", 1).out
