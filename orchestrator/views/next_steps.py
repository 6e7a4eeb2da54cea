"""What an operator can do with a task now, and what each of those things does.

Which commands apply is for `core.state_machine.commands` to say. This module adds their arguments and their words.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from orchestrator.core import planning
from orchestrator.core.auto_merge import merges_at
from orchestrator.core.escalations import ABOUT_THE_PLAN, needs_words
from orchestrator.core.state_machine import commands, decide
from orchestrator.domain import events
from orchestrator.domain.escalations import Escalation, Option
from orchestrator.domain.notifications import need
from orchestrator.domain.tasks import Task
from orchestrator.views import effects
from orchestrator.views.related import effect_of_cancelling

MessageUse = Literal["none", "optional", "expected", "required"]
"""Whether a command takes a message. An `expected` one is what the next agent works from, but may be left out."""

_CANCEL_EFFECT = "Give the task up. Its work stays in git."
_EFFECTS = {
    ("plan_approval", "accept"): "Implement this plan.",
    ("plan_approval", "retry"): "Plan again, with your answer.",
    ("already_done", "accept"): "Close it as done.",
    ("already_done", "retry"): "Implement it all the same, with your answer.",
    ("split", "accept"): "Queue these parts as tasks.",
    ("split", "retry"): "Plan again, with your answer.",
    ("dependency_cancelled", "accept"): "Go on without what was cancelled.",
    ("dependency_stalled", "accept"): "Go on without those issues.",
    ("step_timeout", "accept"): "Go on without the optional checks that have not finished, for this commit.",
    ("dependency_cancelled", "retry"): "Start it afresh, as one task.",
}


@dataclass(frozen=True)
class NextStep:
    """One command that applies to the task, with the arguments that the task itself supplies."""

    command: str
    effect: str
    """What it does, as a sentence."""
    hint: str
    """The same in a few words, to stand beside a command line."""
    is_suggested: bool
    """Whether it is a way on from where the task stands, and not merely allowed."""
    message: MessageUse = "none"
    caution: str | None = None
    """What to tell somebody who is asked to confirm it."""
    head: str | None = None
    option: Option | None = None
    finding: str | None = None

    @property
    def wants_message(self) -> bool:
        return self.message in ("expected", "required")


def next_steps(task: Task) -> tuple[NextStep, ...]:
    """In the order in which to offer them. `edit` and `schedule` answer nothing, so they are not among them."""
    allowed = commands(task)
    return tuple(step for step in _candidates(task) if step.command in allowed)


def edit_step(task: Task) -> NextStep | None:
    """What an edit of its text would set off, found by trying one."""
    if "edit" not in commands(task) or task.parts:
        return None
    after, _ = decide(task, events.Edited(spec=task.spec.but(text=f"{task.spec.text}.")))
    if after.epoch == task.epoch:
        effect = "The agents get the new text when they start."
    elif after.phase == "planning":
        effect = "It is planned again."
    else:
        effect = "A new round starts from the work so far, and any review or approval is void."
    return NextStep("edit", effect, "change its text", is_suggested=False)


def _candidates(task: Task) -> Iterator[NextStep]:
    escalation, asks = task.escalation, need(task)
    is_up_for_approval = asks in ("approval", "veto")
    is_with_the_agents = asks in (None, "signing") and task.phase != "taken"
    if not escalation:
        effect = "It leaves the merge queue, and needs a new approval." if task.queue_place else None
        effect = "Its approval is void." if task.obstacle else effect
        hint = "or it merges by itself" if merges_at(task) else "so that it never merges by itself"
        yield NextStep("hold", effect or "It then waits for your approval.", hint, asks == "veto")
    if task.head:
        yield NextStep(
            "approve",
            f"Exactly {task.head[:12]}.",
            "approve exactly this commit",
            is_suggested=True,
            caution="Exactly this commit. If the task has moved on, nothing is approved.",
            head=task.head,
        )
    if escalation:
        yield from (_answer(escalation, option) for option in escalation.options if option != "cancel")
    if planning.is_unsettled(task):
        again = "The planner gets your message, and nothing is implemented yet."
        yield NextStep("rework", "Have it planned again.", "plan again", False, message="required", caution=again)
    elif not escalation or escalation.redo:  # For any other escalation, `retry` is already a new round.
        yield NextStep(
            "rework",
            "Send it back, with fresh rounds.",
            "send it back",
            is_up_for_approval,
            message="required",
            caution=effects.REWORKING,
        )
    yield NextStep(
        "add-tests",
        "Add the tester's tests to the change.",
        "add the tester's tests",
        is_suggested=is_up_for_approval,
        caution="The new commit is checked and reviewed, and from then on the implementer can read them.",
    )
    blocker = next((finding.id for finding in task.findings if finding.blocks), None)
    yield NextStep(
        "dismiss",
        "Overrule a finding for good.",
        "overrule a finding",
        bool(escalation and blocker),
        message="required",
        finding=blocker,
    )
    yield NextStep("take", "Stop its agents, and work on it yourself.", "work on it yourself", bool(escalation))
    yield NextStep("handback", "Give it back to the agents.", "send your commits through the gates and review", True)
    yield NextStep("resume", "Run it now, or follow it.", "run it now, or follow it", is_with_the_agents)
    to_others = effect_of_cancelling(task)
    effect = f"{_CANCEL_EFFECT} {to_others}".strip()
    if escalation:
        yield NextStep("resolve", effect, "give it up", is_suggested=True, option="cancel")
    yield NextStep(
        "cancel",
        effect,
        "give it up",
        is_up_for_approval,
        caution=f"Its agents are stopped and it is closed for good. Its work stays in git. {to_others}".strip(),
    )


def _answer(escalation: Escalation, option: Option) -> NextStep:
    effect = _effect(escalation, option)
    hint = effect[0].lower() + effect[1:].rstrip(".")
    return NextStep("resolve", effect, hint, is_suggested=True, message=_message(escalation, option), option=option)


def _effect(escalation: Escalation, option: Option) -> str:
    if (escalation.kind, option) in _EFFECTS:
        return _EFFECTS[escalation.kind, option]
    if option == "fix":
        return "Make mending the base this task's job."
    if escalation.kind == "protected_path":
        return "Allow exactly these edits." if option == "accept" else "Have the implementer revert them."
    if option == "accept":
        return "Take it to approval as it is."
    if escalation.kind == "budget":
        return "Go on, under a raised cap or with one more budget."
    if escalation.kind == "needs_human" and escalation.redo:
        return "Plan again, with your answer."
    return "Run what failed again." if escalation.redo else "Another round, with your answer."


def _message(escalation: Escalation, option: Option) -> MessageUse:
    if option != "retry" or escalation.kind in ("protected_path", "budget", "dependency_cancelled"):
        return "optional"
    if needs_words(escalation, option):
        return "required"
    return "expected" if not escalation.redo or escalation.kind in ABOUT_THE_PLAN else "optional"
