"""Shell completion of tasks, an escalation's options and findings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, get_args

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.domain.errors import FlowError

if TYPE_CHECKING:
    from orchestrator.domain.tasks import Task

_PER_STATUS = 50
Completions = list[tuple[str, str]]


def tasks(context: typer.Context) -> Completions:
    """Recent tasks. A command that decides something is offered only the tasks to which it applies."""
    from orchestrator.core.state_machine import COMMANDS, commands

    name = context.info_name
    fitting = (task for task in _recent_tasks() if name not in (*COMMANDS.values(), "resume") or name in commands(task))
    return _completions((str(task.id), task.spec.title) for task in sorted(fitting, key=lambda task: task.id))


def options(context: typer.Context) -> Completions:
    from orchestrator.views.task import TaskView

    steps = (step for task in _named_task(context) for step in TaskView(task).options)
    return _completions((str(step.option), step.effect) for step in steps)


def findings(context: typer.Context) -> Completions:
    from orchestrator.views.task import TaskView

    views = map(TaskView, _named_task(context))
    return _completions((f.id, f.issue) for view in views for f in view.task.findings if f.id in view.dismissable)


def _named_task(context: typer.Context) -> Iterator[Task]:
    return (task for task in _recent_tasks() if str(task.id) == str(context.params.get("task_id")))


def _recent_tasks() -> Iterator[Task]:
    from orchestrator.domain.waiting import Status

    with suppress(FlowError, OSError):  # Offer nothing, since an error would garble the line being typed.
        listing = current_project().store.listing
        for status in get_args(Status):
            yield from listing.latest(status, _PER_STATUS)


def _completions(pairs: Iterable[tuple[str, str]]) -> Completions:
    """Pairs of a value and its hint. Zsh evaluates a hint as shell code, so only its plain words are kept."""
    return [(value, " ".join(re.findall(r"[\w.,/-]+", hint[:80]))) for value, hint in pairs]
