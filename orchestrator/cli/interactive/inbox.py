"""`inbox`: one waiting task after another, each with the answers that apply to it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from orchestrator import clock
from orchestrator.actions.commands.table import Approve, Cancel, Dismiss, Hold, ListInbox, Patch, Resolve, Rework, Show
from orchestrator.cli.clients.base import Client
from orchestrator.cli.outcome import wait_until_closed
from orchestrator.cli.output import say
from orchestrator.cli.render.task import print_details
from orchestrator.cli.render.text import print_diff, print_section
from orchestrator.core.state_machine import commands
from orchestrator.domain.errors import FlowError
from orchestrator.domain.notifications import need
from orchestrator.domain.tasks import Task
from orchestrator.views.phrases import counted, duration, effect


@dataclass(frozen=True)
class _Choice:
    word: str
    meaning: str
    act: Callable[[], Task | None]
    """Returns the task as it then stands, or None if nothing was decided."""


class _Skip(Exception):
    """The operator leaves this task for later."""


def walk_inbox(client: Client) -> None:
    waiting = client.run(ListInbox(limit=None)).waiting
    with suppress(EOFError):
        for place, entry in enumerate(waiting, 1):
            with suppress(_Skip):
                _decide(client, entry.task.id, entry.since, f"{place} of {len(waiting)}")
    left = client.run(ListInbox(limit=1)).total
    say(f"\n{counted(left, 'task')} left in the inbox." if left else "Nothing needs you.")


def _decide(client: Client, task_id: int, since: float, place: str) -> None:
    """Ask until the task needs nobody. One answer may lead to another question, as `accept` leads to approval."""
    while need(task := client.run(Show(task_id=task_id))):
        waited = duration(clock.now() - since)
        say(f"\n--- {place}, waiting for {waited} ---")
        print_details(task)
        try:
            task = _answer(client, task)
            if task.phase == "merging" or task.is_closed:
                task = wait_until_closed(client, task_id, as_json=False)
        except FlowError as error:
            say(f"error: {error.message}", error=True)
            _ask("Press Enter to go on.")
        else:
            since, idle = clock.now(), task.has_work and not client.has_daemon()
            state = f"waiting for {task.waiting_for}" if task.waiting_for else task.status.replace("_", " ")
            say(f"Task {task.id} is {state}." + (f" `agent-flow resume {task.id}` runs it." if idle else ""))


def _answer(client: Client, task: Task) -> Task:
    choices = _choices(client, task)
    while True:
        print_section("Answer", (f"{key}  {choice.word:8} {choice.meaning}" for key, choice in choices.items()))
        typed = _ask(f"Task {task.id} [{'/'.join(choices)}]:").lower()
        choice = next((choice for key, choice in choices.items() if typed in (key, choice.word)), None)
        if choice is None:
            say(f"Type one of {', '.join(choices)}.")
        elif decided := choice.act():
            return decided


def _choices(client: Client, task: Task) -> dict[str, _Choice]:
    """The answers that apply, under the console's shortcut keys. An approval names the commit that was shown."""
    applies, options = commands(task), task.escalation.options if task.escalation else ()
    offered: dict[str, _Choice] = {}
    if "approve" in applies:
        approve = partial(client.run, Approve(task_id=task.id, head=task.frozen.head))
        offered["a"] = _Choice("approve", f"Exactly {task.frozen.head[:12]}.", approve)
        offered["r"] = _Choice("rework", "Send it back, with fresh rounds.", partial(_rework, client, task))
    for option in options:
        if option != "cancel":
            offered[option[0]] = _Choice(option, effect(task, option), partial(_resolve, client, task, option))
    if "dismiss" in applies:
        offered["d"] = _Choice("dismiss", "Overrule a finding for good.", partial(_dismiss, client, task))
    if task.phase == "veto":
        left = duration(max(task.pending[0].not_before - clock.now(), 0))
        hold = partial(client.run, Hold(task_id=task.id))
        offered["h"] = _Choice("hold", f"Or it merges by itself in {left}.", hold)
    if task.change:
        offered["v"] = _Choice("view", "Read the diff.", partial(_view, client, task))
    return offered | {
        "x": _Choice("cancel", effect(task, "cancel"), partial(_cancel, client, task)),
        "n": _Choice("next", "Leave it for now.", partial(_raise, _Skip)),
        "q": _Choice("quit", "Leave the rest too.", partial(_raise, EOFError)),
    }


def _rework(client: Client, task: Task) -> Task | None:
    message = _ask("What should change? (Empty to go back.)")
    return client.run(Rework(task_id=task.id, message=message)) if message else None


def _resolve(client: Client, task: Task, option: str) -> Task | None:
    needs_words = task.escalation is not None and task.escalation.kind == "needs_human"
    message = _ask("Your answer? (Empty to go back.)" if needs_words else "A note for the agents? (Optional.)")
    if needs_words and not message:
        return None
    return client.run(Resolve(task_id=task.id, option=option, message=message, head=task.head, epoch=task.epoch))


def _dismiss(client: Client, task: Task) -> Task | None:
    names = [finding.id for finding in task.findings if finding.is_open]
    name = names[0] if len(names) == 1 else _ask(f"Which of {', '.join(names)}?")
    reason = name and _ask(f"Why is {name} wrong? (Empty to go back.)")
    return client.run(Dismiss(task_id=task.id, finding=name, message=reason)) if reason else None


def _cancel(client: Client, task: Task) -> Task | None:
    is_sure = _ask(f"Close task {task.id} for good? [y/N]").lower() in ("y", "yes")
    return client.run(Cancel(task_id=task.id)) if is_sure else None


def _view(client: Client, task: Task) -> None:
    print_diff(client.run(Patch(task_id=task.id, head=task.head)).decode(errors="backslashreplace"))
    client.mark_diff_seen(task)


def _raise(exception: type[Exception]) -> None:
    raise exception


def _ask(question: str) -> str:
    """Raises EOFError once there is no more input."""
    answer = input(f"{question} ")
    if not sys.stdin.isatty():
        say()
    return answer.strip()
