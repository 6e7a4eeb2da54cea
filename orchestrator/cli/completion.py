"""What the shell offers for a task, an option or a finding."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import typer

from orchestrator.domain.errors import FlowError

if TYPE_CHECKING:
    from orchestrator.domain.tasks import Task

_PER_STATUS = 50
Offers = list[tuple[str, str]]


def tasks(context: typer.Context) -> Offers:
    """For a command that decides something, only those to which it applies."""
    from orchestrator.core.state_machine import COMMANDS, commands

    name = context.info_name
    fitting = (task for task in _recent() if name not in (*COMMANDS.values(), "resume") or name in commands(task))
    return _offers((str(task.id), task.spec.title) for task in sorted(fitting, key=lambda task: task.id))


def options(context: typer.Context) -> Offers:
    from orchestrator.views.phrases import effect

    return _offers((o, effect(task, o)) for task in _named(context) if task.escalation for o in task.escalation.options)


def findings(context: typer.Context) -> Offers:
    return _offers(
        (finding.id, finding.issue) for task in _named(context) for finding in task.findings if finding.is_open
    )


def _named(context: typer.Context) -> Iterator[Task]:
    return (task for task in _recent() if str(task.id) == str(context.params.get("task_id")))


def _recent() -> Iterator[Task]:
    from orchestrator.bootstrap import open_project
    from orchestrator.domain.waiting import Status

    with suppress(FlowError, OSError):  # A tab is no place for an error.
        listing = open_project(Path.cwd()).store.listing
        for status in get_args(Status):
            yield from listing.latest(status, _PER_STATUS)


def _offers(pairs: Iterable[tuple[str, str]]) -> Offers:
    """Zsh evaluates what it is given, so a hint keeps only its words."""
    return [(value, " ".join(re.findall(r"[\w.,/-]+", hint[:80]))) for value, hint in pairs]
