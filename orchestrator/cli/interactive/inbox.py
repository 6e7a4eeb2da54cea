"""`inbox`: one waiting task after another, each with the answers that apply to it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from orchestrator import clock
from orchestrator.actions.all_repositories import oldest_first
from orchestrator.actions.commands.table import Approve, Cancel, Dismiss, Hold, ListInbox, Patch, Resolve, Rework, Show
from orchestrator.cli.clients.base import Client
from orchestrator.cli.outcome import wait_until_closed
from orchestrator.cli.output import say
from orchestrator.cli.render.task import print_details
from orchestrator.cli.render.text import print_diff, print_section
from orchestrator.domain.errors import FlowError
from orchestrator.domain.tasks import Task
from orchestrator.views.next_steps import NextStep
from orchestrator.views.phrases import counted, duration
from orchestrator.views.task import TaskView


@dataclass(frozen=True)
class _Choice:
    word: str
    meaning: str
    act: Callable[[], Task | None]
    """Returns the task as it then stands, or None if nothing was decided."""


class _Skip(Exception):
    """The operator leaves this task for later."""


def walk_inbox(clients: Mapping[str, Client], unread: Iterable[str] = ()) -> None:
    """Each client is given by its repository's name, which is empty if there is only the one here."""
    left_out = list(unread)

    @contextmanager
    def leaving_out_on_error(name: str) -> Iterator[None]:
        try:
            yield
        except FlowError as error:
            if not name:
                raise
            say(f"{name} is left out: {error.message}", error=True)
            left_out.append(name)

    waiting = oldest_first({name: client.run(ListInbox(limit=None)).waiting for name, client in clients.items()})
    with suppress(EOFError):
        for number, (name, entry) in enumerate(waiting, 1):
            if name not in left_out:
                with leaving_out_on_error(name), suppress(_Skip):
                    place = f"{number} of {len(waiting)}{name and f', in {name}'}"
                    _decide(clients[name], entry.task.id, entry.since, place)
    left = 0
    for name in [name for name in clients if name not in left_out]:
        with leaving_out_on_error(name):
            left += clients[name].run(ListInbox(limit=1)).total
    if left_out:
        say(f"\n{counted(left, 'task')} left in the inbox, not counting any in {', '.join(left_out)}.")
    else:
        say(f"\n{counted(left, 'task')} left in the inbox." if left else "Nothing needs you.")


def _decide(client: Client, task_id: int, since: float, place: str) -> None:
    """Ask until the task needs nobody. One answer may lead to another question, as `accept` leads to approval."""
    while (view := TaskView(client.run(Show(task_id=task_id)))).need:
        waited = duration(clock.now() - since)
        say(f"\n--- {place}, waiting for {waited} ---")
        print_details(view)
        try:
            task = _answer(client, view)
            if task.phase == "merging" or task.is_closed:
                task = wait_until_closed(client, task_id, as_json=False)
        except FlowError as error:
            say(f"error: {error.message}", error=True)
            _ask("Press Enter to go on.")
        else:
            since, idle = clock.now(), task.has_work and not client.has_daemon()
            state = f"waiting for {task.waiting_for}" if task.waiting_for else task.status.replace("_", " ")
            say(f"Task {task.id} is {state}." + (f" `agent-flow resume {task.id}` runs it." if idle else ""))


def _answer(client: Client, view: TaskView) -> Task:
    choices = _choices(client, view)
    while True:
        print_section("Answer", (f"{key}  {choice.word:8} {choice.meaning}" for key, choice in choices.items()))
        typed = _ask(f"Task {view.task.id} [{'/'.join(choices)}]:").lower()
        choice = next((choice for key, choice in choices.items() if typed in (key, choice.word)), None)
        if choice is None:
            say(f"Type one of {', '.join(choices)}.")
        elif decided := choice.act():
            return decided


def _choices(client: Client, view: TaskView) -> dict[str, _Choice]:
    """The answers that apply, under the console's shortcut keys. An approval pins the commit and its message."""
    task = view.task
    offered: dict[str, _Choice] = {}
    if (step := view.step("approve")) and step.head:
        shown = view.commit_message.text if view.commit_message else None
        approve = Approve(task_id=task.id, head=step.head, message=shown)
        offered["a"] = _Choice("approve", step.effect, partial(client.run, approve))
        offered["m"] = _Choice("message", "Approve it with another commit message.", partial(_reword, client, task))
    if (step := view.step("rework")) and step.is_suggested:
        offered["r"] = _Choice("rework", step.effect, partial(_rework, client, task))
    for step in view.options:
        if step.option and step.option != "cancel":
            offered[step.option[0]] = _Choice(step.option, step.effect, partial(_resolve, client, task, step))
    if step := view.step("dismiss"):
        offered["d"] = _Choice("dismiss", step.effect, partial(_dismiss, client, view))
    if (step := view.step("hold")) and step.is_suggested:
        left = view.merges_at and f"Or it merges by itself in {duration(max(view.merges_at - clock.now(), 0))}."
        offered["h"] = _Choice("hold", left or step.effect, partial(client.run, Hold(task_id=task.id)))
    if view.resolution:
        offered["s"] = _Choice("since", f"Read only {view.resolution}.", partial(_show_diff, client, task, True))
    if task.change:
        offered["v"] = _Choice("view", "Read the diff.", partial(_show_diff, client, task))
    if step := view.step("cancel"):
        offered["x"] = _Choice("cancel", step.effect, partial(_cancel, client, task))
    return offered | {
        "n": _Choice("next", "Leave it for now.", partial(_raise, _Skip)),
        "q": _Choice("quit", "Leave the rest too.", partial(_raise, EOFError)),
    }


def _reword(client: Client, task: Task) -> Task | None:
    if not (subject := _ask("The commit's subject? (Empty to go back.)")):
        return None
    proposed = task.commit_message.text.partition("\n")[2] if task.commit_message else ""
    body = _ask("Its body? (Empty keeps the one above.)") or proposed
    return client.run(Approve(task_id=task.id, head=task.current_change.head, message=f"{subject}\n{body}"))


def _rework(client: Client, task: Task) -> Task | None:
    message = _ask("What should change? (Empty to go back.)")
    return client.run(Rework(task_id=task.id, message=message, head=task.head)) if message else None


def _resolve(client: Client, task: Task, step: NextStep) -> Task | None:
    needs_words = step.message == "required"
    message = _ask("Your answer? (Empty to go back.)" if needs_words else "A note for the agents? (Optional.)")
    if needs_words and not message:
        return None
    return client.run(
        Resolve(task_id=task.id, option=str(step.option), message=message, head=task.head, epoch=task.epoch)
    )


def _dismiss(client: Client, view: TaskView) -> Task | None:
    task, names = view.task, view.dismissable
    name = names[0] if len(names) == 1 else _ask(f"Which of {', '.join(names)}?")
    reason = name and _ask(f"Why is {name} wrong? (Empty to go back.)")
    return client.run(Dismiss(task_id=task.id, finding=name, message=reason, head=task.head)) if reason else None


def _cancel(client: Client, task: Task) -> Task | None:
    is_sure = _ask(f"Close task {task.id} for good? [y/N]").lower() in ("y", "yes")
    return client.run(Cancel(task_id=task.id)) if is_sure else None


def _show_diff(client: Client, task: Task, resolution: bool = False) -> None:
    patch = client.run(Patch(task_id=task.id, head=task.head, resolution=resolution))
    print_diff(patch.decode(errors="backslashreplace"))
    if not resolution:
        client.mark_diff_seen(task)


def _raise(exception: type[Exception]) -> None:
    raise exception


def _ask(question: str) -> str:
    """Raises EOFError once there is no more input."""
    answer = input(f"{question} ")
    if not sys.stdin.isatty():
        say()
    return answer.strip()
