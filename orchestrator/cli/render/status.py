"""The output of `status`: the table of tasks, the daemon and any pauses."""

from collections.abc import Iterable, Sequence

from orchestrator.actions.status import Overview
from orchestrator.cli.render.task import STATUS_COLOURS
from orchestrator.cli.render.text import local_time, print_line, print_section
from orchestrator.domain.runs import Pause
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.views.landing import queue_line
from orchestrator.views.phrases import cost, counted
from orchestrator.views.task import TaskView

_MAX_OVERLAPPING = 20


def print_overview(overview: Overview) -> None:
    daemon, today = overview.daemon, overview.today
    if overview.tasks:
        _print_table(overview.tasks)
    else:
        print_line('No tasks yet. Start one with `agent-flow run "..."`.')
    print_section("Overlapping", map(_overlaps, (task for task in overview.tasks if task.overlaps)), _MAX_OVERLAPPING)
    console = f", console at {daemon.console}" if daemon and daemon.console else ""
    serving = f"The daemon is serving (pid {daemon.pid}{console})." if daemon else "No daemon is running."
    if daemon and overview.workers:
        serving = f"The fleet is serving{console}."
    print_line(f"\n{serving} Today: cost {cost(today)}, {today.tokens:,} tokens.", "dim")
    print_section("Merge queue", _merge_queue(overview.tasks))
    print_section("Workers", (f"{worker.name} (pid {worker.pid}): {worker.summary}" for worker in overview.workers))
    if daemon and daemon.config_problem:
        print_section("The daemon is keeping its last good config", [daemon.config_problem])
    if daemon and daemon.forge_problem:
        print_section("Trouble with the forge; it is tried again", [daemon.forge_problem])
    print_section("Nothing starts until there is more space", [overview.low_disk] if overview.low_disk else [])
    print_section("No agent starts until tomorrow", filter(None, [overview.budget_spent]))
    print_section("Tasks wait for a slot", filter(None, [overview.no_slot]))
    print_pauses(overview.pauses)
    unsent = (f"{counted(t.undelivered, 'notification')} to {t.target}: {t.error}" for t in overview.undelivered)
    print_section("Not sent", unsent)


def print_pauses(pauses: Iterable[Pause]) -> None:
    def line(pause: Pause) -> str:
        retry = f"\n  It is tried again from {local_time(pause.until)}." if pause.until else ""
        return f"{pause.harness or 'everything'} ({pause.kind}): {one_line(pause.reason, 400)}{retry}"

    print_section("Paused (`agent-flow unpause` ends that now)", map(line, pauses))


def _merge_queue(tasks: Sequence[Task]) -> list[str]:
    queued = sorted((t.base_branch, t.queue_position.number, t.id, queue_line(t)) for t in tasks if t.queue_position)
    return [f"task {number}: {line}" for _, _, number, line in queued]


def _overlaps(task: Task) -> str:
    return one_line(f"task {task.id} with {'; '.join(TaskView(task).overlaps)}", 200)


def _print_table(tasks: Sequence[Task]) -> None:
    rows: list[tuple[str, ...]] = [
        (str(t.id), TaskView(t).status, str(t.round), cost(t.usage), one_line(t.spec.title, 70)) for t in tasks
    ]
    rows.insert(0, ("ID", "STATUS", "ROUND", "COST", "TITLE"))
    if len({task.base_branch for task in tasks}) > 1:
        bases = ["BASE", *(one_line(task.base_branch, 30) for task in tasks)]
        rows = [(*row[:-1], base, row[-1]) for row, base in zip(rows, bases, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row, style in zip(rows, ["bold", *(STATUS_COLOURS.get(task.status, "") for task in tasks)], strict=True):
        print_line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), style)
