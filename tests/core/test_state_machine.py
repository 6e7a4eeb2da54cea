"""Properties of `decide`, under seeded random agents and operators."""

import random
from collections import Counter

import pytest

from orchestrator.core import repro
from orchestrator.core.guards import objection_to
from orchestrator.core.state_machine import TASK_TRANSITIONS, Stale, decide
from orchestrator.domain import events, steps
from orchestrator.domain.changes import Change, ChangedFile, Classification, Flag, GateResult
from orchestrator.domain.errors import Refused
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.findings import Observation
from orchestrator.domain.forge import Feedback, InForgeQueue, PullRequestRef, Source, StalledIssue
from orchestrator.domain.independent_tests import FailingGate, IndependentTests
from orchestrator.domain.landing import Landing
from orchestrator.domain.panels import Answer, Assignment, EvidenceRules, Reviewer, Rules
from orchestrator.domain.plans import Overlap, PlannerReport
from orchestrator.domain.reports import (
    CriterionAnswer,
    Dispute,
    ImplementerReport,
    PriorAnswer,
    Repro,
    ReviewerReport,
    VerifierReport,
)
from orchestrator.domain.repro import ScriptResult, ScriptRun
from orchestrator.domain.rounds import Handover
from orchestrator.domain.runs import Failure
from orchestrator.domain.task_text import read_task
from orchestrator.domain.tasks import Task
from orchestrator.review import scripts

WITH_SCRIPTS = 660
"""From this seed on, findings come with scripts."""


class Chaos:
    """Agents that may say anything, even what the checks on replies would refuse."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.trouble = self.random.choice([0.02, 0.1, 0.3])
        names = "abc"[: self.random.randint(1, 3)]
        self.rules = Rules(
            rounds=self.random.randint(1, 5),
            repairs=self.random.randint(1, 3),
            reviewers=tuple(Reviewer(name=name) for name in names),
            verify=self.chance(0.3),
            veto_window=600 if self.chance(0.4) else None,
            evidence=EvidenceRules(enabled=seed >= WITH_SCRIPTS, has_test_gate=seed % 4 == 1, has_tester=seed % 8 == 1),
        )
        self.task = Task(
            id=1, spec=read_task("Do it"), base_branch="main", destination="pull_request" if seed % 3 == 2 else "branch"
        )

    def chance(self, odds=None):
        return self.random.random() < (self.trouble if odds is None else odds)

    def result(self, step):
        key, pick = step.key, self.random.choice
        if self.chance():
            kind = pick(["transient", "transient", "crash", "malformed", "timeout", "auth", "limit"])
            return events.StepFailed(step=key, failure=Failure(kind=kind, message="x"), at=0)
        match step.work:
            case steps.PlanStep():
                status = pick(["planned", "planned", "needs_human", "already_done", "split"])
                report = None if self.chance() else PlannerReport(status=status, summary="x", criteria=("y",))
                return events.Planned(step=key, report=report, needs_approval=self.chance())
            case steps.ProbeStep():
                return events.Probed(step=key, is_green=self.chance(0.7))
            case steps.ImplementStep():
                return events.Implemented(step=key, report=self.claims(), change=self.change(), rules=self.rules)
            case steps.TesterStep():
                gates = (FailingGate(name="tests"),) * self.chance(0.8)
                return events.TestsWritten(step=key, tests=IndependentTests(gates=gates))
            case steps.GatesStep():
                gate = GateResult(name="tests", outcome="failed" if self.chance(0.2) else "passed")
                gate = gate.but(on_base=gate.outcome == "failed" and self.chance(0.2))
                return events.Checked(step=key, gates=(gate,), rules=self.rules)
            case steps.EvidenceStep():
                tests = pick(["fail_without", "fail_without", "pass_without", "unknown"])
                return events.EvidenceGathered(step=key, evidence=Evidence(head=self.task.head, tests=tests))
            case steps.ReproStep():
                results = [
                    ScriptResult(
                        finding=f.id, position=n, run=ScriptRun(shows_defect=pick([True, False, None]), detail="x")
                    )
                    for f, n in scripts.due(self.task.findings, self.task.round)
                ]
                return events.ScriptsRan(step=key, results=results)
            case steps.ReviewStep(assignment=assignment):
                return events.Reviewed(step=key, answer=self.answer(assignment))
            case steps.VerifyStep():
                return events.Verified(
                    step=key, report=VerifierReport(status=pick(["confirmed", "refuted"]), evidence="x")
                )
            case steps.PublishStep() | steps.MergeStep() if self.task.pull and self.chance():
                return events.Overtaken(step=key)
            case steps.PublishStep():
                return events.Published(
                    step=key, repo="o/r", pull=PullRequestRef(number=2, url="", head=self.task.head)
                )
            case steps.TriageStep(findings=findings):
                return events.Triaged(
                    step=key, reviewer="a", answer=self.answer(Assignment(reviewer="a", files=(), findings=findings))
                )
            case steps.MergeStep() if self.task.pull and self.chance(0.4):
                queued = pick([None, InForgeQueue()])
                deferred = events.MergeDeferred(step=key, reason="x", queued=queued)
                return pick([deferred, deferred, events.MergeHeldBack(step=key, reason="x", fingerprint="x")])
            case steps.HandOverStep():
                return events.HandedOver(step=key, work=Handover(base="base", commit="given"))
            case steps.VetoStep():
                return events.VetoLapsed(step=key, still_automatic=self.chance(0.7))
            case steps.MergeStep():
                return self.merge(key)
        return events.CleanedUp(step=key)

    def merge(self, key):
        if self.task.merge_has_begun:
            found = self.chance()
            merged = events.Merged(step=key, commit=None if found else "merged", found_in="newer" if found else None)
            return events.MergeAborted(step=key) if self.chance() else merged
        if self.chance(0.25):
            facts = {"with_sibling": self.chance(0.5), "is_first": self.chance(0.7)}
            return events.MergeBounced(step=key, onto="newer", conflicts=("a",), **facts)
        if self.task.on_forge and self.chance():
            return events.MergeBounced(step=key, onto="rewritten")
        outcome = self.random.choices(["passed", "failed", "flaky"], [5, 5, 1])[0]
        gate = GateResult(name="tests", outcome=outcome, on_base=outcome == "failed" and self.chance(0.85))
        found = Classification(
            files=(ChangedFile(path="a", content="merged", protected=self.chance(0.1)),),
            risk_level="medium" if self.chance(0.1) else "low",
            flags=(Flag(kind="x", detail="x"),) * self.chance(0.1),
        )
        landing = Landing(
            change=Change(base="newer", head="merged", tree="merged", classification=found), gates=(gate,)
        )
        if objection_to(self.task, landing) and self.chance(0.7):
            return events.MergeBounced(step=key, onto="newer", landing=landing)
        return events.MergeBegan(step=key, landing=landing)

    def claims(self):
        disputes = [Dispute(finding=f.id, evidence="x") for f in self.task.findings if self.chance()]
        return ImplementerReport(
            status="needs_human" if self.chance() else "ready_for_review", summary="x", disputes=disputes
        )

    def change(self):
        task = self.task
        if task.change and not task.catch_up and self.chance():
            return task.change
        file = ChangedFile(path=self.random.choice("ab"), content=str(task.round), protected=self.chance())
        return Change(
            base=task.catch_up or (task.change.base if task.change else "base"),
            head=f"head-{task.round}",
            tree=f"tree-{self.random.randint(1, task.round) if self.chance() else task.round}",
            classification=Classification(files=() if self.chance() else (file,)),
            delta=(file,) if task.panel else None,
        )

    def answer(self, assignment):
        pick = self.random.choice
        observations = [
            Observation(
                severity=pick(["blocking", "blocking", "warning", "nit"]),
                category=pick(["SPEC_ERROR", "ARCH_ERROR"]) if self.chance() else "IMPL_ERROR",
                issue=f"defect{self.random.randint(1, 6)}",
                evidence="x",
                new_evidence="y" if self.chance() else None,
                repro=Repro(run="x", shows="y") if self.rules.evidence.enabled else None,
                reviewer=assignment.reviewer,
                round=self.task.round,
            )
            for _ in range(pick([0, 0, 0, 1, 2]))
        ]
        states = ["fixed", "fixed", "fixed", "withdrawn", "still_present", "moved"]
        report = ReviewerReport(
            status="block" if self.chance() else pick(["approved", "request_changes"]),
            round=self.task.round,
            summary="x",
            findings=(),
            criteria=(CriterionAnswer(id="C1", met=not self.chance()),),
            prior=[PriorAnswer(id=name, state=pick(states)) for name in assignment.findings if not self.chance()],
        )
        return Answer(report=report, observations=observations, uncovered=("a",) if self.chance() else ())

    def news_from_the_forge(self):
        head, red = self.task.head, (GateResult(name="ci", outcome="failed"),)
        said = Feedback(
            keys=(),
            author="m",
            text=f"{self.random.random()}",
            where="x",
            insists=self.chance(),
            changed_in="c" * self.chance(0.5),
        )
        news = {
            events.CiEnded(head=head, has_checks=True): 20,
            events.CiEnded(head=head, has_checks=True, failed=red): 4,
            events.CiEnded(head=head, has_checks=False, overdue="x"): 1,
            events.CiEnded(head="older", has_checks=True): 2,
            events.CiHeldUp(head=head, reason="x"): 1,
            events.CiNeedsBase(head=head, onto="newer", reason="x", conflicts=("a",) * self.chance(0.5)): 1,
            events.MergeResumed(head=head, reason="x"): 30 if self.task.obstacle or self.task.queue_place else 1,
            events.LeftForgeQueue(reason="x", failed=red * self.chance(0.7)): 40 * self.task.is_in_forge_queue,
            events.LeftForgeQueue(reason="paused", keeps_approval=True): 8 * self.task.is_in_forge_queue,
            events.PushedTo(head=head): 2,
            events.CommittedTo(head=head): 1,
            events.FeedbackGiven(items=(said,)): 4,
            events.PullEnded(head=head, merged="by hand" if self.chance(0.5) else None): 0.3,
        }
        return self.random.choices(list(news), list(news.values()))[0]

    def command(self):
        pick = self.random.choice
        if self.task.pull and self.chance(0.8 if self.task.phase == "ci" else 0.3):
            return self.news_from_the_forge()
        if self.task.escalation and (unfixed := repro.unfixed(self.task)):
            return events.Dismissed(actor="operator", finding=unfixed[0].id, message="x")
        if self.task.independent_tests and self.chance(0.2):
            return events.TestsAdded(actor="operator")
        if self.task.phase == "merging" and self.chance(0.3):
            return pick([events.Held(), events.Cancelled(), events.Taken()])
        if self.task.phase == "veto" and self.chance(0.5):
            return events.Held(actor="operator")
        if self.task.red_base and self.task.approval and self.chance(0.7):
            return pick([events.Held(actor="operator"), events.Resolved(actor="operator", option="retry")])
        if self.task.phase == "implementing" and not self.task.change and self.chance(0.1):
            return pick([events.OverlapFound(overlap=Overlap(task=2, files=("a",))), events.OverlapEnded()])
        if self.task.waits_for_overlap and self.chance(0.5):
            return events.Edited(actor="operator", spec=read_task("Do something else"))
        if self.task.source.depends_on and self.task.waits_to_start and self.chance(0.7):
            return events.IssuesStalled(issues=(StalledIssue(number=4, why="no_task"),) * self.chance(0.6))
        if self.task.red_base and self.task.fixes_base and self.chance(0.7):
            return events.FixesBlocked(other=2)
        if self.task.red_base and self.task.merge_problem and self.chance(0.5):
            return events.BaseMoved(commit="mended")
        if self.task.red_base and self.chance(0.2):
            return events.Resolved(actor="operator", option="retry")
        if self.task.red_base and self.chance(0.5):
            return events.BaseMoved(commit=f"base-{self.random.random()}")
        if self.chance(0.02):
            return events.Edited(actor="operator", spec=read_task(f"Do it {self.random.random()}"))
        if self.chance(0.3 if self.task.owes_rework else 0.02):
            criteria = tuple(c.but(manual=not c.manual) for c in self.task.spec.criteria)
            return events.Edited(actor="operator", spec=self.task.spec.but(criteria=criteria))
        if self.task.waits_to_start and self.chance(0.6 if self.task.after else 0.2):
            some = tuple(number for number in (2, 3, 4) if self.chance(0.5))
            return pick([events.DependencyCancelled(tasks=some), events.Scheduled(priority=0, after=some)])
        if self.chance(0.02):
            return events.Taken(actor="operator")
        if self.task.phase == "taken" and self.chance(0.6):
            return events.HandedBack(actor="operator", commit=pick(["given", "theirs"]), to_agent=self.chance())
        if self.chance(0.01):
            return events.Cancelled(actor="operator")
        return pick(
            [
                events.Started(with_planner=True),
                events.Held(actor="operator") if self.chance(0.3) else events.Started(),
                events.Approved(actor="operator", head=self.task.head),
                events.Approved(actor="operator", head=f"head-{self.random.randint(1, 4)}"),
                events.Reworked(actor="operator", message="x"),
                events.Resolved(
                    actor="operator",
                    option=pick(["retry", "accept", "retry", "accept", "fix"]),
                    message=pick(["x", "x", " "]),
                    parts=(2, 3),
                ),
                events.Dismissed(actor="operator", finding=f"F{self.random.randint(1, 4)}", message="x"),
            ]
        )


def history(seed):
    """Each accepted event, with the task before and after. Old results are replayed at random, too."""
    chaos, sent = Chaos(seed), []
    if seed % 11 == 0:  # Few tasks would otherwise be split, and then lose a part.
        chaos.task = chaos.task.but(parts=(2, 3), after=(2, 3))
    if seed % 13 == 0:
        chaos.task = chaos.task.marked_as_fix()
    if seed % 17 == 0:
        chaos.task = chaos.task.but(source=Source(depends_on=(4,)))
    for _ in range(150):
        before = chaos.task
        if sent and chaos.chance(0.1):
            event = chaos.random.choice(sent)
        elif before.pending and not before.waits_for_overlap and chaos.chance(0.8):
            event = chaos.result(chaos.random.choice(before.pending))
        else:
            event = chaos.command()
        sent.append(event)
        try:
            chaos.task, _ = decide(before, event)
        except (Refused, Stale):
            continue
        yield before, event, chaos.task


@pytest.fixture(scope="module")
def histories():
    return [list(history(seed)) for seed in range(WITH_SCRIPTS + 140)]


def test_the_histories_take_every_transition_in_the_table(histories):
    seen = {(type(event), after.phase) for moves in histories for _, event, after in moves}

    assert {(rule.event, phase) for rule in TASK_TRANSITIONS for phase in rule.leads_to} - seen <= {
        (events.Resolved, "cancelled"),
        # These two may lead wherever a review does, but a failure or a refutation rules out an automatic merge.
        (events.StepFailed, "veto"),
        (events.Verified, "veto"),
        (events.ScriptsRan, "veto"),  # It needs a first review with nothing worse than a warning, under that policy.
        (events.Probed, "veto"),  # These two need the policy's own merge to meet a red base.
        (events.Resolved, "veto"),
        (events.TestsWritten, "reviewing"),  # Only if the config has lost its test gate meanwhile.
        (events.StepFailed, "ci"),  # Only if every item was dismissed meanwhile.
    }


def test_a_finding_is_never_fixed_or_refuted_while_its_script_reproduces(histories):
    reproduced = [f for moves in histories for _, _, after in moves for f in after.findings if f.reproduces]

    assert reproduced
    assert not [f for f in reproduced if f.state in ("fixed", "refuted", "withdrawn") and f.still_fails]


def test_no_sequence_of_events_reaches_done_without_an_approval_of_that_commit(histories):
    merges = 0
    for moves in histories:
        approved, passed, green = None, set(), None
        for before, event, after in moves:
            if isinstance(event, events.Checked) and event.gates[0].outcome == "passed":
                passed.add(before.change.tree)
            if isinstance(event, events.Published | events.CiEnded | events.MergeDeferred):
                has_passed = isinstance(event, events.CiEnded) and not (event.failed or event.overdue) and event.head
                green = green if after.is_in_forge_queue else has_passed
            if isinstance(event, events.PullEnded) and event.merged:
                break
            if isinstance(event, events.Approved):
                approved = event.head
            elif isinstance(event, events.VetoLapsed) and after.phase == "merging":
                assert (before.verdict, before.held, before.override, event.still_automatic) == (
                    "approve",
                    False,
                    None,
                    True,
                )
                assert not any(finding.state in ("dismissed", "refuted") for finding in before.findings)
                approved = before.head
            elif isinstance(
                event, events.Implemented | events.Reworked | events.Edited | events.FeedbackGiven | events.Taken
            ) or (isinstance(event, events.MergeBounced) and not (after.red_base or after.waiting_conflicts)):
                approved = None
            if after.phase == "done" and after.change is None:
                assert after.awaited_parts or (after.plan.status, before.phase in ("escalated", "done")) == (
                    "already_done",
                    True,
                )
                break
            if after.on_forge and after.phase in ("veto", "approval", "merging", "done"):
                assert green == after.pull.head == after.head
            if after.phase in ("merging", "done"):
                assert approved == after.head == after.approval.head
                assert after.change.tree in passed
                assert all(
                    (f.path, f.content) in after.waived for f in after.change.classification.files if f.protected
                )
                merges += isinstance(event, events.Merged)
    assert merges > 100


def test_the_base_moves_only_to_what_has_passed_a_rounds_check(histories):
    began = Counter()
    for _, event, task in (move for moves in histories for move in moves):
        if isinstance(event, events.MergeBegan):
            found, [gate] = task.landing.change.classification, task.landing.gates
            assert gate.outcome != "failed"
            assert all((f.path, f.content) in task.waived for f in found.files if f.protected)
            if task.approval.is_automatic:
                assert (gate.outcome, found.risk_level, found.flags, task.held) == ("passed", "low", (), False)
            began[task.approval.is_automatic] += 1
    assert min(began[True], began[False]) > 5


def test_a_merge_can_be_stopped_until_it_begins_and_not_after(histories):
    stops = (events.Held(), events.Cancelled(), events.Taken(), events.Reworked(message="x"))
    seen = Counter()
    for _, _, task in (move for moves in histories[:200] for move in moves if move[2].phase == "merging"):
        seen[task.merge_has_begun] += 1
        for stop in (*stops, events.Edited(spec=read_task("Do what no history does"))):
            if task.merge_has_begun:
                with pytest.raises(Refused, match="no longer be stopped"):
                    decide(task, stop)
            else:
                stopped, _ = decide(task, stop)
                assert (stopped.approval, stopped.queue_place) == (None, None)
    assert min(seen[True], seen[False]) > 20


def test_only_a_complete_clean_review_or_an_override_reaches_the_approval_gate(histories):
    reached = Counter()
    for _, _, task in (move for moves in histories for move in moves):
        if task.phase == "approval":
            reached[bool(task.override)] += 1
        if task.phase in ("publishing", "ci", "veto", "approval") and not task.override:
            answers = [task.panel.answers[assignment.key] for assignment in task.panel.assignments]
            assert (task.verdict, task.panel.head, task.panel.has_gaps) == ("approve", task.head, False)
            assert all(a.report and not a.uncovered and a.report.criteria[0].met for a in answers)
            assert not any(f.state in ("open", "disputed") and f.severity == "blocking" for f in task.findings)
    assert min(reached[True], reached[False]) > 100


def test_a_blocker_closes_only_when_somebody_says_so(histories):
    closed = Counter()
    for before, event, after in (move for moves in histories for move in moves):
        assert after.round >= before.round
        for was, now in zip(before.findings, after.findings[: len(before.findings)], strict=True):
            assert now.reports[: len(was.reports)] == was.reports
            if was.blocks and not now.blocks:
                closed[now.state] += 1
                assert now.state in [remark.says for remark in now.remarks if remark.round == before.round]
                assert (now.state == "dismissed") == isinstance(event, events.Dismissed)
    assert closed.keys() == {"fixed", "withdrawn", "dismissed", "refuted"}


def test_an_open_task_always_has_work_or_a_question(histories):
    for _, _, task in (move for moves in histories for move in moves):
        may_have_both = task.is_closed or task.red_base or (task.phase in ("taken", "escalated") and task.pending)
        assert task.has_work != (task.phase in ("ci", "approval", "escalated", "taken")) or may_have_both
        assert (task.escalation is not None) == (task.phase == "escalated")


def test_no_review_begins_before_the_tester_has_ended_and_only_an_edit_has_it_paid_again(histories):
    reviews = 0
    for before, event, after in (move for moves in histories for move in moves):
        if after.rules.evidence.has_tester and (before.phase, after.phase) == ("checking", "reviewing"):
            assert after.independent_tests is not None
            reviews += 1
        if before.independent_tests and not isinstance(event, events.Edited):
            assert not any(isinstance(step.work, steps.TesterStep) for step in after.pending)
    assert reviews > 20


def test_a_plan_that_is_sent_back_is_never_implemented(histories):
    sent_back = Counter()
    for before, event, after in (move for moves in histories for move in moves):
        has_no_work_yet = before.round == 0 and before.takeover is None
        if isinstance(event, events.Reworked) and has_no_work_yet and before.escalation.kind != "already_done":
            assert (after.phase, after.notes[-1].answers) == ("planning", before.escalation.asked)
            sent_back[before.escalation.kind] += 1
    assert sent_back.keys() >= {"plan_approval", "split", "needs_human", "step_failed"}


def test_a_rework_is_owed_until_an_implementer_or_a_person_has_answered_it(histories):
    edits = 0
    for moves in histories:
        is_owed = False
        for before, event, after in moves:
            if isinstance(event, events.Reworked) and before.change:
                is_owed = True
            elif isinstance(event, events.Implemented):
                assert not (is_owed and next(s for s in before.pending if s.key == event.step).work.only_take_in)
                is_owed = is_owed and after.phase == "escalated" and after.change.tree == before.change.tree
            elif isinstance(event, events.HandedBack) or (
                isinstance(event, events.Resolved) and event.option == "accept"
            ):
                is_owed = False
            assert not is_owed or after.phase in ("implementing", "escalated", "triage", "taken") or after.is_closed
            edits += is_owed and isinstance(event, events.Edited) and before.phase == "escalated"
    assert edits > 20


def test_a_task_that_asks_about_a_cancelled_one_starts_only_through_the_queue(histories):
    answers = Counter()
    for before, event, after in (move for moves in histories for move in moves):
        if before.escalation and before.escalation.cancelled:
            assert after.phase in ("escalated", "queued", "cancelled")
            assert after.phase != "escalated" or set(after.escalation.cancelled) <= set(after.after)
            if isinstance(event, events.Resolved):
                assert not set(before.escalation.cancelled) & set(after.after)
                answers[event.option] += 1
    assert answers.keys() == {"accept", "retry"}


def test_no_agent_is_paid_for_a_blank_answer_to_its_question(histories):
    answers = [
        event.message
        for moves in histories
        for before, event, _ in moves
        if isinstance(event, events.Resolved) and before.escalation.kind == "needs_human"
    ]
    assert set(answers) == {"x"}


def test_every_state_survives_being_stored(histories):
    for _, _, task in (move for moves in histories[:40] for move in moves):
        assert Task.model_validate_json(task.model_dump_json()) == task


def test_left_alone_the_loop_ends_within_its_bounds_whatever_the_agents_do():
    endings = Counter()
    for seed in range(1500):
        chaos = Chaos(seed)
        chaos.task, _ = decide(chaos.task, events.Started())
        most_rounds = chaos.rules.rounds + chaos.rules.repairs - 1 + chaos.rules.evidence.has_test_gate
        reviews = Counter()
        while any(step.is_paid for step in chaos.task.pending):
            step = chaos.random.choice(chaos.task.pending)
            if isinstance(step.work, steps.ReviewStep) and not step.tries:
                reviews[chaos.task.round, step.work.assignment.key] += 1
            chaos.task, _ = decide(chaos.task, chaos.result(step))
            assert chaos.task.round <= most_rounds
            assert chaos.task.steps_issued < 100 * most_rounds
        # A delta and its confirmation, each tried twice.
        assert max(reviews.values(), default=0) <= 4
        endings[chaos.task.escalation.kind if chaos.task.escalation else chaos.task.phase] += 1
    assert {"approval", "max_rounds", "non_converging", "disputed_finding", "incomplete_review"} <= endings.keys()
