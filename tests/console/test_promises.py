"""What front ends say will happen is what the rules then do, and all of them say the same."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cli.render.task import print_summary
from orchestrator.core import start_order
from orchestrator.core.start_order import Place
from orchestrator.core.state_machine import accepts, decide
from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.errors import Refused
from orchestrator.domain.findings import Observation
from orchestrator.domain.forge import Feedback, InForgeQueue
from orchestrator.domain.panels import Answer, Rules
from orchestrator.domain.reports import CriterionAnswer, ReviewerReport
from orchestrator.domain.task_text import read_task
from orchestrator.forge_sync import templates
from orchestrator.views.documents import task_json
from orchestrator.views.questions import options_in
from orchestrator.views.task import TaskView
from tests.core.tasks import HEAD, after, approvable, asking, ended, implemented
from tests.core.test_state_machine import history
from tests.support.world import blocker

COMMENT = Feedback(keys=(), author="Ann", text="Rename this.", where="line 1", insists=True, file="a", line=1)


def reviewed(status, **finding):
    gates = (GateResult(name="tests", outcome="passed"),)
    task = ended(implemented(), events.Checked, gates=gates, rules=Rules(veto_window=60))
    met = (CriterionAnswer(id="C1", met=True),)
    report = ReviewerReport(status=status, round=1, summary="Read it.", findings=(), criteria=met)
    seen = Observation(**blocker(**finding), reviewer="general", round=1)
    return ended(task, events.Reviewed, answer=Answer(report=report, observations=(seen,)))


def everywhere(task, capsys):
    print_summary(task)
    return [" ".join(capsys.readouterr().out.split()), templates.status(task)]


def test_a_merge_is_promised_exactly_when_the_end_of_the_veto_window_would_start_one():
    waiting = [task for seed in range(150) for _, _, task in history(seed) if task.phase == "veto" and not task.delay]
    waiting.append(after(reviewed("approved", severity="nit"), events.Dismissed(finding="F1", message="No.")))

    outcomes = {
        (bool(TaskView(task).merges_at), ended(task, events.VetoLapsed, still_automatic=True).phase) for task in waiting
    }

    assert outcomes == {(True, "merging"), (False, "approval")}


def test_after_a_dismissal_in_the_veto_window_nobody_promises_a_merge(capsys):
    task = reviewed("approved", severity="nit")
    assert "It merges at" in templates.status(task)

    task = after(task, events.Dismissed(finding="F1", message="No."))

    assert task_json(task)["merges_at"] is None
    assert TaskView(task).headline.startswith("Approve")
    for text in everywhere(task, capsys):
        assert "a finding was overruled" in text
        assert "or it merges by itself" not in text
        assert "About to merge" not in text


def test_a_dismissed_blocker_is_called_overruled_and_not_approved(capsys):
    dismissal = events.Dismissed(actor="Ann Lee <ann@example.com>", finding="F1", message="It is fine.")
    task = after(reviewed("request_changes", category="ARCH_ERROR"), dismissal)
    view = TaskView(task)

    for text in (view.gist, view.checklist[0].text, templates.commit_status(task)[1], everywhere(task, capsys)[0]):
        assert "A reviewer objected, but F1 was overruled by Ann Lee" in text
        assert "eviewers approve" not in text
    assert not view.is_routine


def test_an_accepted_escalation_is_named_with_no_article_that_could_be_wrong():
    task = after(reviewed("request_changes", category="ARCH_ERROR"), events.Resolved(option="accept"))

    assert "over the escalation arch_error" in templates.commit_status(task)[1]
    assert "over the escalation arch_error" in TaskView(task).to_look_at[0].detail


def test_a_hold_is_told_with_its_holders_name_and_not_their_address(capsys):
    task = after(approvable(veto_window=60), events.Held(actor="Ann Lee <ann@example.com>"))

    for text in everywhere(task, capsys):
        assert "Ann Lee put it on hold" in text
        assert "example.com" not in text
    assert not TaskView(task).is_routine
    assert TaskView(approvable()).is_routine


def test_a_task_in_the_forges_merge_queue_is_not_said_to_wait_for_ci():
    task = after(approvable(on_forge=True), events.Approved(actor="Ann", head=HEAD))
    task = ended(task, events.MergeDeferred, reason="Queued.", queued=InForgeQueue())

    assert TaskView(task).headline == "Ann has approved it. It is in the forge's merge queue."


@pytest.mark.parametrize("on_forge", [False, True])
def test_comments_become_blockers_of_their_author_with_no_triage(on_forge):
    task = after(approvable(on_forge=on_forge), events.Reworked(message="", head=HEAD, comments=(COMMENT,)))

    [finding] = task.findings
    assert (finding.found_by, finding.place, finding.blocks) == (("Ann",), "a:1", True)
    assert task.phase == "implementing"
    assert task.notes == ()
    assert not TaskView(task).may_become_rule(finding)


@pytest.mark.parametrize(
    "event",
    [events.Reworked(message="Again.", head="0123"), events.Dismissed(finding="F1", message="No.", head="0123")],
)
def test_an_answer_about_another_commit_is_refused(event):
    task = reviewed("approved", severity="nit")

    with pytest.raises(Refused, match="no longer at 0123"):
        decide(task, event)
    assert accepts(task, event.but(head=HEAD[:8]))


def test_comments_and_edits_are_offered_only_where_the_rules_take_them():
    effects = set()
    for task in (task for seed in range(25) for _, _, task in history(seed)):
        view = TaskView(task)
        assert view.takes_comments == accepts(task, events.Reworked(message="", comments=(COMMENT,))), task.phase
        assert bool(view.edit_step) == accepts(task, events.Edited(spec=read_task("Something else"))), task.phase
        effects.add(view.edit_step and view.edit_step.effect.split()[1])

    assert effects == {None, "agents", "is", "new"}


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which?\n\n1. Keep it\n   with a reason\n2. Drop it\n\nI would keep it.", ["1. Keep it", "2. Drop it"]),
        ("I saw:\n- this\n- that\n\nWhich?\nA) Keep it\nB) Drop it", ["A) Keep it", "B) Drop it"]),
        ("Which?\n- **Option 1:** keep\n- **Option 2:** drop", ["**Option 1:** keep", "**Option 2:** drop"]),
        ("Which?\n(a) Keep\n(b) Drop", ["(a) Keep", "(b) Drop"]),
        ("Which?\r\n* Keep\r\n* Drop", ["Keep", "Drop"]),
        ("Formal or casual?", []),
        ("Two things:\n1. Which port?\n2. Which host?", []),
        ("Port:\n1. 80\n2. 443\nHost:\n1. here\n2. there", []),
        ("Is this right?\n```yaml\n- a\n- b\n```", []),
    ],
)
def test_the_options_of_a_question(question, options):
    assert list(TaskView(asking(question)).choices) == options


def test_a_list_too_long_to_be_options_gives_none():
    assert options_in("Which?\n" + "- A file\n" * 30) == ()


@given(st.lists(st.integers(-2, 2), min_size=1, max_size=7), st.data())
def test_moving_a_task_leaves_all_others_in_their_order(priorities, data):
    queue = sorted((Place(*entry) for entry in enumerate(priorities, 1)), key=start_order.rank)
    moved, before = data.draw(st.sampled_from(queue)), data.draw(st.sampled_from(queue))
    wanted = [place.task for place in queue]
    if moved != before:
        wanted.remove(moved.task)
        wanted.insert(wanted.index(before.task), moved.task)

    now = dict(queue) | dict(start_order.move(queue, moved, before))

    assert [place.task for place in sorted(map(Place._make, now.items()), key=start_order.rank)] == wanted
