"""The `take` command."""

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json, TaskId
from orchestrator.cli.output import print_json, print_path, say
from orchestrator.domain.errors import Refused


def take(task_id: TaskId, as_json: Json = False) -> None:
    """Stop a task's agents, and get a checkout of their work. It prints the folder."""
    from orchestrator.actions import takeover
    from orchestrator.bootstrap import engine_of
    from orchestrator.domain.text import listing, one_line
    from orchestrator.forge_sync.dequeue import dequeue_after_command
    from orchestrator.supervisor.foreground import ForegroundRun
    from orchestrator.views.documents import task_json

    project = current_project()
    dequeue_after_command(project, takeover.take(project, task_id))
    task = ForegroundRun(engine_of(project), task_id, lambda entry: None, paid=False).attend()
    if task.phase != "taken":
        why = task.escalation.summary if task.escalation else f"It is {task.status} now."
        raise Refused("not_taken", f"Task {task.id} was not handed over. {why}")
    folder, work = takeover.check_out(project, task), task.current_takeover.work
    assert work is not None
    if as_json:
        print_json(task_json(task) | {"checkout": str(folder), **work.model_dump(include={"conflicts", "left_out"})})
        return
    say(f"Task {task.id} is yours, and its agents are stopped. Its work so far is on {task.branch}, in:", error=True)
    print_path(folder)
    for what, paths in (("There are conflicts in", work.conflicts), ("Left out of it", work.left_out)):
        if paths:
            say(f"{what}: {listing(map(one_line, paths), 20)}.", error=True)
    if work.needs_amending:
        say(f"Its last commit {work.needs_amending}. Mend that first, with `git commit --amend`.", error=True)
    say(f"Commit there. `agent-flow handback {task.id}` sends your commits through the gates and review.", error=True)
