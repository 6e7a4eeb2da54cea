"""Stores written by released versions. Every later version must open them and finish their tasks.

Never regenerate one. To keep a new format: python -m tests.support.storing tests/store/stored/NUMBER
"""

from pathlib import Path
from typing import get_args

from orchestrator.bootstrap import open_project
from orchestrator.domain.phases import Phase
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.store.database import Database
from tests.forges.fixtures import github  # noqa: F401
from tests.store.kept import restore, stored
from tests.support.storing import FORGE_PHASES, GREEN_GATE, OWN_FILE, SIDE_PHASES, WAITS, put_on_forge


def phases(machine):
    return {task.spec.title: task.phase for task in open_project(machine.repo).store.tasks()}


def test_the_stored_databases_have_a_task_in_every_phase():
    assert {*WAITS, *SIDE_PHASES.values(), *FORGE_PHASES.values()} >= set(get_args(Phase))


@stored("")
def test_a_stored_database_with_tasks_in_every_state_opens_whole_and_finishes(machine, kept):
    restore(machine, kept)
    machine.configure_portably()

    tasks = machine.do("status")["tasks"]

    assert {task["title"]: task["waiting_for"] or task["status"] for task in tasks} == WAITS
    assert [finding["state"] for task in tasks for finding in task["findings"]] == ["fixed", "open"]
    assert machine.do("audit", "verify")["ok"]
    number = {task["title"]: task["id"] for task in tasks}
    machine.do("resolve", number["escalated"], "retry")
    machine.do("unpause")
    for _ in range(2):
        for task in machine.do("serve", "--until-idle")["tasks"]:
            if task["waiting_for"] in ("approval", "veto"):
                machine.do("approve", task["id"])

    statuses = {task["title"]: task["status"] for task in machine.do("status")["tasks"]}
    assert statuses == dict.fromkeys(WAITS, "done") | {"cancelled": "cancelled"}
    assert len(list(machine.repo.glob("task-*.txt"))) == len(WAITS) - 1
    assert number["reviewed, not collected"] not in [call.context["task"] for call in machine.calls()]
    assert machine.do("audit", "verify")["ok"]


@stored("-side")
def test_stored_tasks_that_are_being_planned_worked_on_by_hand_or_on_a_red_base_finish(machine, kept):
    restore(machine, kept)
    machine.configure_portably(f"[planner]\n{GREEN_GATE}")
    assert phases(machine) == SIDE_PHASES
    number = {task["title"]: task["id"] for task in machine.do("status")["tasks"]}

    machine.git("rm", "-q", "broken")
    machine.git("commit", "-qm", "Mend it")
    checkout = Path(machine.do("take", number["taken"])["checkout"])
    (checkout / "by-hand.txt").write_text("mine\n")
    machine.git("-C", checkout, "add", "-A")
    machine.git("-C", checkout, "commit", "-qm", "Add my own")
    machine.do("handback", number["taken"])
    for _ in range(3):
        for task in machine.do("serve", "--until-idle")["tasks"]:
            if task["waiting_for"] == "approval":
                machine.do("approve", task["id"])
            elif task["escalation"] and task["escalation"]["kind"] == "plan_approval":
                machine.do("resolve", task["id"], "accept")

    assert phases(machine) == dict.fromkeys(SIDE_PHASES, "done")
    assert (len(list(machine.repo.glob("task-*.txt"))), (machine.repo / "by-hand.txt").exists()) == (6, True)
    assert not {number["red base"], number["taken"]} & {call.context["task"] for call in machine.calls("implementer")}
    assert machine.do("audit", "verify")["ok"]


@stored("-forge")
def test_stored_tasks_on_their_way_through_a_pull_request_finish(machine, github, kept):  # noqa: F811
    restore(machine, kept)
    put_on_forge(machine, github)
    assert phases(machine) == FORGE_PHASES
    for task in machine.do("status")["tasks"]:
        if task["source"]["pr"]:
            github.git(machine.repo, "push", "-q", "origin", task["branch"])
            assert github.open_pull(task["branch"], by="bot") == task["source"]["pr"]
    machine.script(implementer=[OWN_FILE], reviewer=[{"prior": "fixed"}])

    for task in machine.do("serve", "--until-idle")["tasks"]:
        github.report(task["head"], "success")
    machine.do("approve", *(task["id"] for task in machine.do("serve", "--until-idle")["tasks"]))

    assert phases(machine) == dict.fromkeys(FORGE_PHASES, "done")
    assert github.read("main", "grep", "-h", "", "--", "task-*.txt").split() == ["1", "1", "2", "1"]
    assert machine.do("audit", "verify")["ok"]


def test_a_daemon_migrates_its_store_before_a_command_could_take_it_for_an_older_daemon(machine, monkeypatch):
    restore(machine, Path(__file__).with_name("stored") / "0002")
    machine.configure_portably()
    migrate, daemons = Database._migrate, []

    def noting(self, connection):
        daemons.append(DaemonStatus(machine.state).local())
        migrate(self, connection)

    monkeypatch.setattr(Database, "_migrate", noting)
    machine.do("serve", "--until-idle")

    assert daemons == [None]
