"""Space is reclaimed, and running out of it damages nothing."""

import json
import subprocess
import sys

import pytest

from tests.support.marks import linux_only
from tests.support.world import until

BUILD = "mkdir -p node_modules; echo x > node_modules/built"


def test_gc_keeps_what_is_recent_and_a_task_goes_on_after_losing_its_checkout(backlog):
    backlog.configure('[workspace]\nsetup = "touch made-by-setup"')
    backlog.script(
        implementer=[{}, {"sh": BUILD, "exit": 1}, {"write": {}, "sh": "cat greeting.txt; ls made-by-setup"}]
    )
    backlog.run()
    backlog.do("rework", 1, "-m", "Again.")
    backlog.do("resume", 1, code=3)

    assert backlog.do("gc") == {"checkouts": [], "logs": []}
    assert backlog.do("gc", "--all") == {"checkouts": [1], "logs": []}

    assert not list(backlog.state.rglob("built"))
    backlog.do("resolve", 1, "retry")
    assert backlog.do("resume", 1)["verdict"] == "approve"
    assert backlog.calls("implementer")[2].output == "hello, round 2\nmade-by-setup\n"


def test_gc_frees_the_spare_checkouts_of_a_task_that_has_no_other(backlog):
    backlog.script(general=[*[{"raw": "junk"}] * 3, {}])
    backlog.escalation()
    backlog.do("gc", "--all")
    backlog.do("resolve", 1, "retry")
    backlog.do("resume", 1)

    assert backlog.do("gc", "--all")["checkouts"] == [1]
    assert not list(backlog.state.rglob("greeting.txt"))


def test_work_that_gc_put_away_survives_a_moved_base_and_a_setup_that_fails_once(backlog):
    offline = backlog.stage / "offline"
    backlog.configure(f'[workspace]\nsetup = "test ! -e {offline}"')
    backlog.script(implementer=[{"write": {"half.txt": "hours of work\n"}, "exit": 1}, {"sh": "ls"}])
    backlog.escalation()
    backlog.do("gc", "--all")
    backlog.commit({"other.txt": "two\n"})
    offline.touch()
    backlog.do("resolve", 1, "retry")
    backlog.do("resume", 1, code=3)
    offline.unlink()

    backlog.do("resolve", 1, "retry")
    backlog.do("resume", 1)

    assert "half.txt" in backlog.calls("implementer")[-1].output


def test_the_daemon_removes_old_logs_and_unmerged_work_stays_reachable(backlog):
    backlog.configure('[retention]\nlogs = "0s"')
    head = backlog.run()["head"]
    backlog.do("cancel", 1)
    backlog.git("branch", "-D", "agent/task-1")

    backlog.serve_until_idle()
    backlog.git("reflog", "expire", "--expire=now", "--all")
    backlog.git("gc", "-q", "--prune=now")

    assert not (backlog.state / "tasks/1").exists()
    assert not (backlog.repo / ".agent-flow/artifacts/task-1").exists()
    assert backlog.git("rev-parse", "refs/agent-flow/task-1/head") == head
    assert "task-1.txt" in backlog.flow("diff", 1).out
    assert backlog.do("audit", "verify")["ok"]


def test_gc_leaves_a_running_task_alone(backlog):
    backlog.script(implementer=[{"wait_for": "go"}])
    child = backlog.spawn("run", "Improve the greeting")
    until(backlog.calls)
    child.kill()
    child.wait()

    assert backlog.do("gc", "--all")["checkouts"] == []


def test_output_past_the_cap_ends_the_step(backlog):
    backlog.configure('[limits]\nstep_output = "64KiB"\nrepairs = 1', gate="test ! -e task-1.txt || yes")

    task = backlog.run(code=3)

    assert "more than 64.0KiB (limits.step_output)" in task["gates"][0]["detail"]
    assert max(path.stat().st_size for path in backlog.state.rglob("stdout")) == 65536


def test_on_a_low_disk_idle_checkouts_go_and_nothing_starts_but_merges_do(backlog):
    backlog.script(implementer=[{"sh": BUILD}])
    backlog.run()
    backlog.add()
    assert backlog.do("status")["low_disk"] is None
    backlog.machine_config.write_text('[limits]\nmin_free_disk = "900PB"')

    log = backlog.serve_until_idle()

    assert any(line["event"] == "paused until there is more space" for line in log)
    assert "limits.min_free_disk" in backlog.do("show", 2)["delay"]
    assert f"until there is more space\n  {backlog.do('status')['low_disk']}" in backlog.flow("status").out
    assert (len(backlog.calls()), list(backlog.state.rglob("built"))) == (2, [])
    assert backlog.do("approve", 1)["status"] == "done"


@pytest.mark.thorough
@linux_only
def test_a_full_disk_gives_a_clear_error_and_no_damaged_store(backlog):
    """The state is on a real, small file system, which the script fills and then frees."""
    state = backlog.home / ".local/state"
    state.mkdir(parents=True)
    backlog.configure(sandbox='backend = "none"')
    flow = f"{sys.executable} -m orchestrator"
    script = (
        f"{flow} add First >/dev/null; yes > {state}/filler 2>/dev/null;"
        f"{flow} add Second --json; echo ,$?,; {flow} serve --until-idle --json; echo ,$?,; rm {state}/filler;"
        f"{flow} serve --until-idle --json; echo ,; {flow} audit verify --json"
    )
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 * 2**20), "--tmpfs", state]

    output = subprocess.run([*small_disk, "sh", "-c", script], capture_output=True, text=True).stdout

    adding, add_code, serving, serve_code, afterwards, audit = json.loads(f"[{output}]")
    assert (add_code, serve_code) == (2, 2)
    assert all("disk is full" in result["error"]["message"] for result in (adding, serving))
    assert [(task["title"], task["waiting_for"]) for task in afterwards["tasks"]] == [("First", "approval")]
    assert audit["ok"]
