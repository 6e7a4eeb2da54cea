"""`approve`, for one task or for several."""

from collections.abc import Sequence

import typer

from orchestrator.actions import tasks
from orchestrator.cli.clients.local import Controls
from orchestrator.cli.common import await_end, report
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import Refused
from orchestrator.domain.tasks import Task
from orchestrator.views.documents import task_view

_NO_COMMIT = "0" * 40


def approve_all(controls: Controls, task_ids: Sequence[int], heads: Sequence[str] | None, as_json: bool) -> None:
    """In the order given. One that is refused does not keep the others back."""
    # Every commit is named before the first merge, which may take long enough for another task to move on.
    present = [controls.task(number).head or _NO_COMMIT for number in task_ids]
    wanted = dict.fromkeys(zip(task_ids, map(tasks.commit_id, heads or present), strict=True))
    if len(task_ids) == 1:
        report(_approve(controls, *next(iter(wanted)), as_json), as_json)
        return
    refused = []
    for number, head in wanted:
        try:
            task = _approve(controls, number, head, as_json)
        except Refused as error:
            refused.append({"id": number, "code": error.code, "message": error.message})
            if not as_json:
                say(f"error: task {number}: {error.message}", error=True)
        else:
            if not as_json:
                report(task, as_json)
    if as_json:
        print_json({"tasks": [task_view(controls.task(number)) for number, _ in wanted], "refused": refused})
    elif refused:
        say(f"Not done: {', '.join(str(entry['id']) for entry in refused)}.", error=True)
    raise typer.Exit(int(bool(refused)))


def _approve(controls: Controls, task_id: int, head: str, as_json: bool) -> Task:
    controls.act(tasks.approve, task_id, head)
    return await_end(controls, task_id, as_json)
