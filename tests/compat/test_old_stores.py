"""A store that the release wrote, and was working on when it was killed, opens whole and finishes."""

from collections import Counter
from pathlib import Path

from tests.compat.backlog import OWN_FILE, PRICE, SETTLED, Backlog, waits
from tests.compat.comparing import CLOCK_KEYS, assert_compatible, without_veto_promise
from tests.support.marks import linux_only
from tests.support.world import until

pytestmark = linux_only  # The last release needs it.

MID_STEP = {
    "merging": "merge",
    "planning": "in_progress",
    "implementing": "in_progress",
    "checking": "in_progress",
    "reviewing": "in_review",
}


def kill_mid_step(backlog):
    """Leaves a task in each kind of step, with its agent or gate running until the test lets it go."""
    world, old, waiting = backlog.world, backlog.version, {"wait_for": "go"}

    def hold_gate(number):
        (world.stage / f"hold-task-{number}.txt").touch()
        return (world.stage / f"hold-task-{number}.txt.reached").exists

    def is_running(role, number):
        return lambda: any(call.context["task"] == number for call in world.calls(role))

    merging = backlog.add("merging")
    backlog.work()
    world.commit({"moved.txt": "The base has moved, so a merge has to run the gate again.\n"})
    started = [hold_gate(merging), hold_gate(backlog.add("checking"))]
    started.append(is_running("implementer", backlog.add("implementing", implementer=[OWN_FILE | waiting])))
    started.append(is_running("reviewer", backlog.add("reviewing", general=[waiting])))
    daemon = old.start_daemon(world)
    approving = old.spawn(world, "approve", merging)
    until(lambda: all(check() for check in started))
    backlog.configure("[planner]")
    until(is_running("planner", backlog.add("planning", planner=[waiting])))
    for process in (approving, daemon):
        process.kill()
        process.wait()


def documents(version, ids):
    commands = ["status", "inbox", "stats", "rules list", "audit log", "audit verify"]
    commands += [f"{command} {number}" for number in ids.values() for command in ("show", "logs", "diff")]
    answers = {command: version.flow(*command.split(), "--json") for command in commands}
    return {command: {"exit": done.code, "json": without_veto_promise(done.json)} for command, done in answers.items()}


def runs(world):
    return Counter((call.context["task"], call.role, call.round) for call in world.calls())


def test_tasks_in_every_state_open_whole_and_finish(either_store, old, new):
    world, backlog = either_store, Backlog(either_store, old)
    ids = backlog.ids
    backlog.fill()
    kill_mid_step(backlog)
    backlog.fill_waiting()
    assert waits(old) == SETTLED | MID_STEP
    before, runs_before = documents(old, ids), runs(world)

    # The killed worker counts as silent after some seconds, which may be between the two looks.
    assert_compatible(before, documents(new, ids), CLOCK_KEYS | {"workers"})

    new.do("unpause")
    new.do("apply-review", "--apply", "F1", "--yes")
    assert (world.repo / "other.txt").read_text() == "three\n"
    review = new.do("review")
    assert (review["round"], review["verdict"]) == (2, "approve")
    world.git("checkout", "other.txt")

    for hold in world.stage.glob("hold-*.txt"):
        hold.unlink()
    (world.stage / "go").touch()
    new.do("resolve", ids["escalated"], "retry")
    new.do("resolve", ids["question"], "retry", "-m", "A warm one")
    new.do("resolve", ids["plan approval"], "accept")
    checkout = Path(new.do("take", ids["taken"])["checkout"])
    (checkout / "by-hand.txt").write_text("mine\n")
    world.git("-C", checkout, "add", "-A")
    world.git("-C", checkout, "commit", "-qm", "Add my own")
    new.do("handback", ids["taken"])
    for _ in range(2):  # The second time is for the task that waits for another to merge.
        tasks = new.do("serve", "--until-idle")["tasks"]
        new.do("approve", *(task["id"] for task in tasks if task["waiting_for"] in ("approval", "veto")))

    assert waits(new) == dict.fromkeys(ids, "done") | {"cancelled": "cancelled"}
    merged = world.git("--git-dir", world.remote or ".git", "ls-tree", "--name-only", "main").split()
    assert {"by-hand.txt", *(f"task-{ids[title]}.txt" for title in ids if title != "cancelled")} <= set(merged)

    repeated = {run for run, count in runs_before.items() if runs(world)[run] > count}
    assert repeated == {(ids["provider"], "implementer", 1)}  # The provider refused its first run.
    for title in MID_STEP:
        paid = sum(call.context["task"] == ids[title] for call in world.calls())
        assert new.do("show", ids[title])["cost_usd"] == paid * PRICE, title

    assert new.do("audit", "verify")["ok"]
    old_events, events = before["audit log"]["json"]["events"], new.do("audit", "log")["events"]
    by_hash = {event["hash"]: event for event in events}
    assert_compatible(old_events, [by_hash.get(event["hash"]) for event in old_events])
    assert len(events) > len(old_events)
