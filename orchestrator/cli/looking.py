"""Commands that only look."""

import sys
import time
from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.common import Json, TaskId, Url, here, reach
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import SetupError

app = typer.Typer()
audit = typer.Typer(help="The event log.")
_PANEL = "Look"
app.add_typer(audit, name="audit", rich_help_panel=_PANEL)


@app.command(rich_help_panel=_PANEL)
def status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Stay live, until Ctrl-C.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """List the tasks, with any pauses and today's spending."""
    from orchestrator.cli.render.status_watch import keep_showing
    from orchestrator.cli.render.task import print_overview

    if watch and as_json:
        raise SetupError("usage", "--json prints one document, so it cannot go with --watch.")
    if watch and remote is not None:
        raise SetupError("usage", "--watch is not available with --remote. The console's pages stay live.")
    if watch:
        keep_showing(here())
    elif as_json:
        print_json(reach(remote).overview().as_json())
    else:
        print_overview(reach(remote).overview())


@app.command(rich_help_panel=_PANEL)
def stats(
    days: Annotated[int, typer.Option(help="How many days to cover, today included.")] = 30,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Show what a merge costs, how long people take, and whose findings hold."""
    from orchestrator.cli.render.stats import print_figures

    found = reach(remote).compute_stats(days)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        print_figures(found)


@app.command(rich_help_panel=_PANEL)
def show(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Show a task: criteria, gates, findings and what it waits for."""
    from orchestrator.cli.render.task import print_task
    from orchestrator.views.documents import task_view

    controls = reach(remote)
    task, artifacts = controls.task(task_id), controls.artifacts(task_id)
    if as_json:
        print_json(task_view(task))
    else:
        print_task(task, artifacts)


@app.command(rich_help_panel=_PANEL)
def diff(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Print a task's change, from its base to its head."""
    from orchestrator.cli.render.task import print_diff

    controls = reach(remote)
    task = controls.task(task_id)
    patch = controls.patch(task)
    if as_json:
        print_json(
            {
                "id": task.id,
                "base": task.frozen.base,
                "head": task.head,
                "diff": patch.decode(errors="replace"),
            }
        )
    elif sys.stdout.isatty():
        print_diff(patch.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(patch)


@app.command(rich_help_panel=_PANEL)
def logs(
    task_id: TaskId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the task stops working.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Print what a task's agents and gates have done."""
    controls = reach(remote)
    entries = controls.logs(task_id, follow)
    if as_json:
        print_json(
            {"entries": [entry.model_dump(exclude={"usage"}) for entry in entries], "raw": controls.raw_output(task_id)}
        )
        return
    entry = None
    for entry in entries:
        stamp = time.strftime("%b %d %H:%M:%S", time.localtime(entry.at))
        text = "\n    ".join(["output", *entry.text.rstrip().split("\n")]) if entry.kind == "output" else entry.text
        say(f"{stamp} round {entry.round} {entry.who}: {text}")
    if raw := controls.raw_output(task_id):
        say(f"Prompts and raw output are under {raw}")
    elif entry is None:
        say("There are no logs.")


@audit.command()
def verify(remote: Url = None, as_json: Json = False) -> None:
    """Check that no event was altered or removed."""
    result = reach(remote).audit()
    if as_json:
        print_json({"ok": not result.problems, **asdict(result)})
    else:
        say("\n".join(result.problems) or f"The chain holds: {result.events} events.")
    raise typer.Exit(int(bool(result.problems)))


@audit.command()
def log(
    task_id: Annotated[int | None, typer.Argument(metavar="ID", help="Only this task's.")] = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """List the events, each with its time and actor."""
    events = reach(remote).events(task_id)
    if as_json:
        print_json({"events": events})
    else:
        for event in events:
            say("{at}  {subject}  {kind}  {actor}".format(**event))
