"""The one view of a task. The terminal, the console, the forge's comments and notifications only format it.

Whatever a front end says will happen, or offers to do, belongs here, so that no two of them can disagree.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from orchestrator.core import auto_merge
from orchestrator.core.escalations import ABOUT_THE_REVIEW
from orchestrator.core.feedback import takes_comments
from orchestrator.core.guards import may_become_rule
from orchestrator.core.operator_answers import dismissable
from orchestrator.core.state_machine import commands
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.changes import Flag
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.findings import Finding
from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.notifications import Need, need
from orchestrator.domain.relations import RelatedTask
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.review.ledger import ranked
from orchestrator.views.criteria import CriterionRow, criteria_rows
from orchestrator.views.evidence import EvidenceView, Mark
from orchestrator.views.landing import landing_lines, queue_line
from orchestrator.views.next_steps import NextStep, edit_step, next_steps
from orchestrator.views.phases import PHASE_WORDS, PhaseWords
from orchestrator.views.phrases import counted, without_email
from orchestrator.views.questions import options_in
from orchestrator.views.related import RELATION_WORDS
from orchestrator.views.verdicts import VerdictWords, verdict_words

Ending = Literal["merged", "nothing_to_merge", "done_in_parts", "left_unmerged", "already_done", "cancelled"]

_ABOUT_A_PLAN = {"plan_approval": "Implement this plan?", "split": "The planner would split this task."}
"""Their problems hold the plan's summary, cut short. Whoever shows the headline shows the whole plan under it."""


class ChecklistItem(NamedTuple):
    state: Mark
    text: str


@dataclass(frozen=True)
class TaskView:
    """Each part is worked out when it is first read, so a list of many tasks pays only for what it shows."""

    task: Task

    # What it waits for

    @property
    def need(self) -> Need | None:
        return need(self.task)

    @property
    def is_up_for_approval(self) -> bool:
        return self.need in ("approval", "veto")

    @property
    def commit_message(self) -> CommitMessage | None:
        """The one that an approval would land."""
        return None if self.task.is_closed else self.task.commit_message

    @property
    def phase_words(self) -> PhaseWords:
        is_stopped = self.task.phase == "veto" and not self.merges_at
        return PHASE_WORDS["approval" if is_stopped else self.task.phase]

    @property
    def headline(self) -> str:
        """How it stands, in one sentence of ours. A front end that can should add `merges_at` in the reader's time."""
        task = self.task
        if task.escalation:
            return _ABOUT_A_PLAN.get(task.escalation.kind, task.escalation.problem)
        if self.merges_at:
            return "It merges by itself, unless you hold it."
        if task.obstacle:
            return f"{without_email(task.obstacle.approval.by)} has approved it. It merges once the forge allows that."
        if task.approval and task.is_in_forge_queue:
            return f"{without_email(task.approval.by)} has approved it. It is in the forge's merge queue."
        if self.is_up_for_approval:
            return f"Approve `{task.current_change.head[:12]}` for {task.base_branch}?"
        if task.phase == "taken":
            return f"{without_email(task.current_takeover.by)} is working on it by hand, and has not handed it back."
        if self.ending_sentence:
            return self.ending_sentence
        if self.delay:
            return f"Waiting: {self.delay}"
        return f"{self.phase_words.heading}{f', in round {task.round}' * bool(task.round)}. Nothing is asked of you."

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """The options that an agent's question lists. Each can be given as the answer."""
        return options_in((self.task.escalation and self.task.escalation.shown_question) or "")

    @property
    def related(self) -> dict[str, list[RelatedTask]]:
        """The tasks that are tied to it, under words for how."""
        groups = {words: [t for t in self.task.related if t.relation == how] for how, words in RELATION_WORDS.items()}
        return {words: others for words, others in groups.items() if others}

    @property
    def status(self) -> str:
        """Its status and what it waits for, in the names that the JSON uses."""
        task = self.task
        if task.escalation:
            return f"escalated: {task.escalation.kind}"
        return f"{task.status}, waiting for {task.waiting_for}" if task.waiting_for else task.status

    @property
    def delay(self) -> str | None:
        """Why work that is ready has not started. In the veto window, `why_not_automatic` has that."""
        return self.task.delay.reason if self.task.delay and self.task.phase != "veto" else None

    @property
    def overlaps(self) -> tuple[str, ...]:
        """A line for each open task that shares files with it."""
        return tuple(f"task {each.task}: {', '.join(map(one_line, each.files))}" for each in self.task.overlaps)

    @property
    def blocking_issues(self) -> tuple[int, ...]:
        """The issues on the forge that must be closed before it starts."""
        return self.task.source.depends_on if self.task.phase == "queued" else ()

    @cached_property
    def merges_at(self) -> float | None:
        """When it merges by itself, unless somebody steps in."""
        return auto_merge.merges_at(self.task)

    @property
    def why_not_automatic(self) -> str | None:
        """Why it waits for an approval although the merge policy is `auto`."""
        return auto_merge.why_not_automatic(self.task)

    @property
    def merge_problem(self) -> str | None:
        return None if self.task.is_closed else self.task.merge_problem

    @property
    def place_in_queue(self) -> str | None:
        return queue_line(self.task)

    @property
    def landing(self) -> tuple[str, ...]:
        """The check of what lands: which base, which tree, the risk and the gates."""
        return tuple(landing_lines(self.task))

    @property
    def resolution(self) -> str | None:
        """What the resolution is, if there is one to read in place of the whole change."""
        if self.task.is_closed or (approved := self.task.resolves) is None:
            return None
        return f"what differs from git's own merge of the approved {approved.head[:12]} with {self.task.base_branch}"

    @property
    def gist(self) -> str:
        """What a waiting task asks of the operator, in one line."""
        task = self.task
        if task.escalation:
            blockers = [f"{finding.id}: {finding.issue}" for finding in self.in_the_way]
            return one_line(" ".join([task.escalation.headline, *blockers[:1]]), 400)
        if self.need == "signing":
            return one_line(self.delay or "", 400)
        if self.merge_problem:
            return one_line(f"Not merged: {self.merge_problem}", 400)
        flags = f" {counted(len(self.to_look_at), 'thing')} to look at." if self.to_look_at else ""
        shown = f" {self.evidence.brief}" if self.evidence else ""
        return f"{self.verdict.text}, in round {task.round}.{shown}{flags}"

    # The evidence

    @cached_property
    def verdict(self) -> VerdictWords:
        return verdict_words(self.task)

    @property
    def is_about_the_code(self) -> bool:
        """Whether a person is asked to judge its commit, and not merely to answer a question or a failure."""
        asked = self.task.escalation
        return asked.kind in (*ABOUT_THE_REVIEW, "protected_path") if asked else self.is_up_for_approval

    @cached_property
    def evidence(self) -> EvidenceView | None:
        """What the experiments showed about the present commit, and never about an earlier one."""
        return EvidenceView(found) if (found := self.task.current_evidence) else None

    @property
    def why_no_evidence(self) -> str | None:
        """None also if there is no change to have any, or if evidence is switched off."""
        task = self.task
        if self.evidence or not (task.rules.evidence.enabled and task.change and task.change.classification.files):
            return None
        return "no experiment has run on this commit" if task.rules.evidence.has_test_gate else "no gate runs tests"

    @cached_property
    def criteria(self) -> tuple[CriterionRow, ...]:
        return criteria_rows(self.task)

    @cached_property
    def to_look_at(self) -> tuple[Flag, ...]:
        """What to know before approving. Nothing, once the task has ended."""
        return () if self.task.is_closed else tuple(warnings_for(self.task))

    @property
    def also_kept(self) -> tuple[KeptWork, ...]:
        """The work in refs of its own that `to_look_at` does not name. It is still shown once the task has ended."""
        return tuple(work for work in self.task.kept if self.task.is_closed or not self.task.may_lack(work))

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The most important first."""
        return tuple(ranked(self.task.findings))

    @cached_property
    def in_the_way(self) -> tuple[Finding, ...]:
        """The findings that its escalation is about."""
        is_about_them = self.task.escalation and self.task.escalation.kind in ABOUT_THE_REVIEW
        return tuple(finding for finding in self.findings if finding.blocks) if is_about_them else ()

    @property
    def checklist(self) -> tuple[ChecklistItem, ...]:
        """The verdict, the criteria, the gates, the evidence and the findings, each in a few words, for an approver."""
        task = self.task
        met, judged = sum(row.state == "met" for row in self.criteria), len(task.spec.judged)
        passed, gates = sum(gate.outcome == "passed" for gate in task.gates), len(task.gates)
        still_open = sum(finding.is_open for finding in task.findings)
        return (
            ChecklistItem(self.verdict.mark, self.verdict.text),
            ChecklistItem("yes" if met == judged else "no", f"{met} of {judged} criteria met"),
            ChecklistItem("yes" if passed == gates else "maybe", f"{passed} of {counted(gates, 'gate')} passed")
            if gates
            else ChecklistItem("maybe", "No gates"),
            *(ChecklistItem(each.mark, each.brief) for each in (self.evidence.statements if self.evidence else ())),
            *([ChecklistItem("maybe", "No evidence")] if self.why_no_evidence else []),
            ChecklistItem("maybe", counted(still_open, "open finding"))
            if still_open
            else ChecklistItem("yes", "No open findings"),
        )

    # What an operator can do

    @cached_property
    def next_steps(self) -> tuple[NextStep, ...]:
        return next_steps(self.task)

    @property
    def suggested(self) -> tuple[NextStep, ...]:
        return tuple(step for step in self.next_steps if step.is_suggested)

    def step(self, command: str) -> NextStep | None:
        """The next step with this command, if it applies. For `resolve`, which has several, see `options`."""
        return next((step for step in self.next_steps if step.command == command), None)

    @property
    def options(self) -> tuple[NextStep, ...]:
        """The answers to its escalation. The last is `cancel`."""
        return tuple(step for step in self.next_steps if step.option)

    @cached_property
    def dismissable(self) -> tuple[str, ...]:
        """The ids of the findings that can be overruled."""
        return () if self.task.is_closed else dismissable(self.task)

    def may_become_rule(self, finding: Finding) -> bool:
        """Whether it can be dismissed for the whole repository, now or once more."""
        is_overruled = finding.state == "dismissed" and not finding.rule
        return (is_overruled or finding.id in self.dismissable) and may_become_rule(self.task, finding.id)

    @property
    def is_routine(self) -> bool:
        """Whether it may be approved together with others, from a list."""
        return self.step("approve") is not None and auto_merge.is_routine(self.task)

    @property
    def takes_comments(self) -> bool:
        """Whether comments on lines of its diff can be sent back."""
        return takes_comments(self.task) and "rework" in commands(self.task)

    @property
    def edit_step(self) -> NextStep | None:
        return edit_step(self.task)

    @property
    def text_to_edit(self) -> str:
        """With any criteria that a planner gave it, which an edit would otherwise drop."""
        from orchestrator.domain.task_text import with_criteria  # Slow to import, and `status` has no use for it.

        return with_criteria(self.task.spec)

    @property
    def can_be_scheduled(self) -> bool:
        return "schedule" in commands(self.task)

    @property
    def can_start_anyway(self) -> bool:
        """Whether `schedule --now` would end a wait. It never ends that of a split task for its parts."""
        task = self.task
        awaits_others = task.source.depends_on or set(task.after) - set(task.parts)
        return task.waits_for_overlap or bool(task.waits_for_others and (awaits_others or task.escalation))

    # How it ended

    @property
    def ending(self) -> Ending | None:
        task = self.task
        if task.phase != "done":
            return "cancelled" if task.is_closed else None
        if task.merged:
            return "merged"
        if task.landed_in:
            return "nothing_to_merge"
        if task.parts:
            return "done_in_parts"
        return "left_unmerged" if task.change else "already_done"

    @property
    def ending_sentence(self) -> str | None:
        task = self.task
        left_out = [str(part) for part in task.parts if part not in task.awaited_parts]
        without = f" It went without task {', '.join(left_out)}, which was cancelled." if left_out else ""
        sentences: dict[Ending, str] = {
            "merged": f"Merged into {task.base_branch} as {(task.merged or '')[:12]}.",
            "done_in_parts": f"Done in its parts: tasks {', '.join(map(str, task.awaited_parts))}.{without}",
            "nothing_to_merge": f"Nothing was left to merge: {task.base_branch} already had the whole change.",
            "left_unmerged": f"Accepted, and left on {task.branch}.",
            "already_done": "It had been done already.",
            "cancelled": "Cancelled.",
        }
        return sentences[self.ending] if self.ending else None
