"""The planner, what the packet says of plans and related tasks, and editing a task."""

import json

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.domain.task_text import read_task
from tests.support.marks import SED_IN_PLACE

PARTS = [
    {"title": "Add the word", "text": "A constant.", "criteria": ["There is a word"]},
    {"title": "Use the word", "text": "In the greeting.", "criteria": ["It is used"], "after": [1]},
]
OWN_FILE = {"write": {}, "sh": "echo $AGENT_FLOW_ROUND > task-$AGENT_FLOW_TASK.txt"}


def planning(world, *replies, table=""):
    world.configure(f"[planner]\n{table}")
    world.script(planner=[{"reply": reply} for reply in replies or [{}]])


def test_a_vague_task_gets_criteria_and_a_plan_and_its_reviewer_the_drift(world):
    world.configure("[planner]")
    world.script(planner=[{"sh": "touch planted"}], implementer=[{"write": {"other.txt": "two\n"}}])

    task = world.run("Make it nicer")

    planner, implementer, reviewer = world.calls()
    assert (task["criteria"], task["round"], "Read-only" in planner.output) == (["It says hello"], 1, True)
    assert "Say hello." in implementer.prompt
    drift = json.loads(reviewer.packet["plan.json"])["drift"]
    assert drift == {"unplanned": ["other.txt"], "untouched": ["greeting.txt"]}


def test_criteria_from_a_planner_end_the_warning_about_unread_ones(world):
    planning(world, {"status": "split", "parts": PARTS}, {})
    text = "Greet\n\n## Acceptance criteria\n![them](list.png)"
    world.escalation(text)

    part = world.do("resolve", 1, "accept")["parts"][0]
    assert world.do("show", part)["flags"] == []
    planning(world)
    assert world.run(text)["flags"] == []


def test_the_authors_criteria_stand_and_a_plan_can_wait_for_approval(world):
    planning(world, {}, {"steps": ["Say good day."]}, table="approve = true")

    escalation = world.escalation("Greet\n\nAcceptance criteria:\n- It is polite")
    assert (escalation["kind"], "1. Say hello." in escalation["summary"]) == ("plan_approval", True)
    world.do("resolve", 1, "retry", "-m", "More formal")
    assert "Say good day." in world.do("resume", 1, code=3)["escalation"]["summary"]
    assert ("More formal" in world.calls()[1].prompt, world.calls("implementer")) == (True, [])
    world.do("resolve", 1, "accept")

    assert world.do("resume", 1)["criteria"] == ["It is polite"]


def test_a_planners_question_is_answered_before_anything_is_implemented(world):
    planning(world, {"status": "needs_human", "question": "Formal or casual?"}, {})

    assert "Formal or casual?" in world.escalation()["summary"]
    world.do("resolve", 1, "retry", "-m", "Casual")

    assert world.do("resume", 1)["round"] == 1
    assert [call.role for call in world.calls()] == ["planner", "planner", "implementer", "reviewer"]


@pytest.mark.parametrize(
    "first", [{}, {"status": "split", "parts": PARTS}, {"status": "needs_human", "question": "Formal or casual?"}]
)
def test_rework_before_any_code_asks_for_a_new_plan(world, first):
    planning(world, first, {"steps": ["Say good day."]}, table="approve = true")
    world.escalation()

    world.do("rework", 1, "-m", "More formal")

    assert "Say good day." in world.do("resume", 1, code=3)["escalation"]["summary"]
    assert [call.role for call in world.calls()] == ["planner", "planner"]
    assert "More formal" in world.calls()[1].prompt


@pytest.mark.parametrize(
    "trouble",
    [{"exit": 1, "raw": ""}, {"reply": {"status": "needs_human", "question": "How?"}}, {}],
    ids=["crash", "question", "no change"],
)
def test_marking_a_criterion_as_manual_leaves_a_rework_owed(world, trouble):
    world.run("Greet\n\nAcceptance criteria:\n- It greets\n- It looks right")
    world.script(implementer=[{"write": {}} | trouble])
    world.do("rework", 1, "-m", "Add a name")
    world.do("resume", 1, code=3)

    world.do("edit", 1, "--manual", "C2")

    assert world.do("resume", 1, code=3)["status"] == "escalated"
    world.script(implementer=[{"write": {"name.txt": "Ann\n"}}])
    world.do("resolve", 1, "retry", "-m", "Try again")
    assert world.do("resume", 1)["waiting_for"] == "approval"
    assert "Add a name" in world.calls("implementer")[-1].prompt


@pytest.mark.parametrize(("option", "status"), [("accept", "done"), ("retry", "in_progress")])
def test_already_done_needs_evidence_that_exists_and_the_operators_word(world, option, status):
    def seen(line):
        return {"status": "already_done", "evidence": [{"file": "greeting.txt", "line": line, "shows": "It greets."}]}

    planning(world, seen(9), seen(1))

    escalation = world.escalation()

    assert "there is no line 9" in world.calls()[1].prompt
    assert (escalation["kind"], "greeting.txt:1: It greets." in escalation["summary"]) == ("already_done", True)
    assert world.do("resolve", 1, option)["status"] == status


def test_an_accepted_split_becomes_dependent_tasks_that_pass_on_decisions_and_notes(world):
    first = OWN_FILE | {"reply": {"decisions": ["The word is a constant."]}}
    notes = {"reply": {"downstream": ["Import it from task-3.txt."]}}
    world.configure("[planner]")
    split = {"reply": {"status": "split", "parts": PARTS}}
    world.script(**{"planner 1": [split], "implementer 3": [first], "general 3": [notes]}, implementer=[OWN_FILE])
    world.escalation("Greet\n\nAcceptance criteria:\n- It greets\n- It sounds right (manual)")
    world.do("add", "Announce it", "--after", 1)

    assert world.do("resolve", 1, "accept", "-m", "Keep it short")["parts"] == [3, 4]
    last = world.do("show", 4)["criteria"]
    assert last == ["It is used", "It greets", "It sounds right"]
    assert [c.text for c in read_task(open_project(world.repo).store.task(4).spec.text).criteria] == last
    for number in (3, 4):
        world.do("serve", "--until-idle")
        assert world.do("show", 2)["waiting_for"] == "dependency"
        task = world.do("approve", number)
    world.do("serve", "--until-idle")

    assert task["manual_criteria"] == ["It sounds right"]
    assert all(words in world.calls("implementer")[0].prompt for words in ("Keep it short", "- It greets"))
    assert "Done in its parts: tasks 3, 4." in world.flow("show", 1).out
    assert [call.context["task"] for call in world.calls("planner")] == [1, 2]
    related = {call.context["task"]: json.loads(call.packet["related.json"]) for call in world.calls("reviewer")}
    assert [entry["title"] for entry in related[3]["dependants"]] == ["Use the word"]
    (earlier,) = related[4]["depends_on"]
    assert (earlier["decisions"], earlier["downstream"]) == (["The word is a constant."], notes["reply"]["downstream"])
    assert [entry["task"] for entry in related[2]["depends_on"]] == [3, 4]


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ({"status": "planned", "steps": ["x"]}, "`files` is empty"),
        ({"status": "planned", "steps": ["x"], "files": ["../x"]}, "not inside"),
        ({"status": "needs_human"}, "`question` is empty"),
        ({"status": "split", "parts": PARTS[:1]}, "from 2 to 10"),
        ({"status": "split", "parts": PARTS[::-1]}, "only after earlier"),
    ],
)
def test_a_plan_that_contradicts_itself_is_refused(machine, reply, complaint):
    (machine.stage / "reply").write_text(json.dumps({"summary": "x"} | reply))

    done = machine.flow("validate", "planner", machine.stage / "reply")

    assert (done.code, complaint in done.out + done.err) == (1, True)


def test_a_planner_that_fails_costs_no_question(world):
    world.configure("[planner]")
    world.script(planner=[{"exit": 1, "raw": ""}])

    task = world.run()

    assert (task["verdict"], [flag["kind"] for flag in task["flags"]]) == ("approve", ["no_plan"])


def test_an_edit_voids_the_verdict_and_the_next_review_reads_everything(world):
    head = world.run()["head"]
    world.script(implementer=[{"write": {"other.txt": "two\n"}}])

    task = world.do("edit", 1, "Greet\n\n## Acceptance criteria\n- It counts to two")

    assert (task["verdict"], task["criteria"]) == (None, ["It counts to two"])
    world.do("approve", 1, "--head", head, code=1)
    assert world.do("resume", 1)["verdict"] == "approve"
    assert world.calls()[-1].context["files"] == ["greeting.txt", "other.txt"]


def test_the_editor_shows_the_planners_criteria_and_a_refused_text_is_not_lost(world):
    planning(world)
    world.run()
    world.monkeypatch.setenv("TMPDIR", str(world.stage))
    world.monkeypatch.setenv("EDITOR", "true")
    assert "nothing was changed" in world.do("edit", 1, code=1)["error"]["message"]
    world.monkeypatch.setenv("EDITOR", f"{SED_IN_PLACE} s/hello/howdy/")
    assert world.do("edit", 1)["criteria"] == ["It says howdy"]

    world.do("cancel", 1)
    world.monkeypatch.setenv("EDITOR", f"{SED_IN_PLACE} s/howdy/ahoy/")
    message = world.do("edit", 1, code=1)["error"]["message"]

    draft = world.folder / message.rpartition(" ")[2].rstrip(".")
    assert "ahoy" in draft.read_text()
    draft.unlink()


def test_a_manual_criterion_is_a_checklist_item_that_no_reviewer_can_fail_and_stops_an_automatic_merge(world):
    world.configure('[merge]\npolicy = "auto"\nveto_window = 0\n[limits]\nrounds = 1', gate="true")
    answers = [{"id": "C1", "met": True}, {"id": "C3", "met": False}]
    world.script(reviewer=[{"reply": {"status": "request_changes", "criteria": answers}}])
    world.escalation("Greet\n\nAcceptance criteria:\n- It greets\n- [manual] It looks right\n- It works on Safari")
    world.script(reviewer=[{"reply": {"criteria": answers[:1]}}])

    world.do("edit", 1, "--manual", "c3")
    task = world.do("resume", 1)

    assert (task["waiting_for"], len(world.calls("implementer"))) == ("approval", 1)
    assert [criterion["id"] for criterion in world.calls()[-1].context["criteria"]] == ["C1"]
    assert "[ ] C2, for you to check: It looks right" in world.flow("show", 1).out
    assert task["manual_criteria"] == ["It looks right", "It works on Safari"]
    assert world.do("edit", 1, "Hail\n\nAcceptance criteria:\n- It works on Safari")["manual_criteria"]


def test_a_planners_criterion_is_marked_by_the_id_shown_and_costs_no_second_plan(world):
    planning(world, {"criteria": ["It greets", "It is pretty"]}, table="approve = true")
    assert "C2: It is pretty" in world.escalation()["summary"]

    task = world.do("edit", 1, "--manual", "C2")

    assert (task["manual_criteria"], task["escalation"]["kind"]) == (["It is pretty"], "plan_approval")


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("`Makefile`", [("Makefile", None)]),
        ("`./docs/a.md` - the user guide", [("docs/a.md", None)]),
        ("`a.json` (run `make a`)", [("a.json", "make a")]),
        ("`a.json`, regenerated with `make a`.", [("a.json", "make a")]),
        ("`a.md`, `b.md`", [("a.md", None), ("b.md", None)]),
        ("`a.md`: documents `rm-cache`", [("a.md", None)]),
        ("`parse_config` and its tests", []),
    ],
)
def test_deliverables_as_people_write_them(item, expected):
    assert [(d.path, d.command) for d in read_task(f"Do\n\nDeliverables:\n- {item}").deliverables] == expected


def test_a_missing_deliverable_blocks_and_one_that_its_command_does_not_make_is_reported(world):
    text = "List it\n\n## Deliverables\n- `out/list.txt`: `mkdir -p out; cat other.txt > out/list.txt`\n- A smile"
    rounds = [{}, {"write": {"out/list.txt": "by hand\n"}}, {"write": {"out/list.txt": "one\n"}}]
    world.script(implementer=rounds)

    task = world.run(text)

    assert "lacks them: out/list.txt" in world.calls("implementer")[1].prompt
    assert (task["round"], [flag["kind"] for flag in task["flags"]]) == (2, ["advisory_gate"])
    assert "-by hand\n+one" in world.calls("reviewer")[0].packet["gate-r2-deliverable-1.log"]
    world.do("rework", 1, "-m", "Generate it")
    assert world.do("resume", 1)["flags"] == []
