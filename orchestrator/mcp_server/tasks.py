"""The tools that queue a task and follow it."""

import itertools
from hashlib import sha256

from mcp.types import ToolAnnotations

from orchestrator import clock
from orchestrator.domain.tasks import Task
from orchestrator.mcp_server.tool import Call, Seconds, Tool
from orchestrator.project.project import Project
from orchestrator.threads import blocking
from orchestrator.views.documents import Json, task_json

_POLL_SECONDS = 0.5
_NEEDS_A_PERSON = ("approval", "operator", "handback")


class AddTask(Tool):
    """Queue a task. Other agents implement and review it on a branch of its own, at the user's expense, and it then
    waits for the user's approval. It starts from the base branch, and sees neither your uncommitted work nor this
    conversation. The same text gives the same task while that is open, so a call is safe to repeat.
    """

    hints = ToolAnnotations(
        title="Queue a task", read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=True
    )
    text: str
    """Markdown: a title line, all that the implementer must know, and a list under "## Acceptance criteria"."""
    after: tuple[int, ...] = ()
    """The ids of tasks that must be done first."""

    async def run(self, call: Call) -> Json:
        project = await blocking(call.session.project_for, call.client)
        return await blocking(_document, project, await blocking(self._add, project))

    def _add(self, project: Project) -> Task:
        from orchestrator.actions import queue

        request = sha256(ascii((self.text, sorted(set(self.after)))).encode()).hexdigest()
        origins = (f"mcp request {request}, number {number}" for number in itertools.count(1))
        # It is held, or under the merge policy `auto` an agent's words would land with no person involved.
        tasks = (queue.add(project, self.text, after=self.after, origin=origin, held=True) for origin in origins)
        return next(task for task in tasks if not task.is_closed)


class Status(Tool):
    """List this repository's tasks, with the daemon that runs them, any pauses and today's spending."""

    hints = ToolAnnotations(title="List the tasks", read_only_hint=True, open_world_hint=False)
    include_closed: bool = True
    """False leaves out the tasks that are done or cancelled, which makes the answer much shorter."""

    async def run(self, call: Call) -> Json:
        from orchestrator.actions.status import overview

        project = await blocking(call.session.project)
        tasks = None if self.include_closed else [t for t in await blocking(project.store.tasks) if not t.is_closed]
        return (await blocking(overview, project, tasks)).as_json()


class ShowTask(Tool):
    """Show one task: its status, what it waits for, its gates and its findings. If `notice` is not null, the task
    will not move until the user acts, so tell them and stop waiting.
    """

    hints = ToolAnnotations(title="Show a task", read_only_hint=True, open_world_hint=False)
    id: int
    wait_seconds: Seconds = 0
    """First wait up to this long for the task to move on. Give at most 45, since a call may time out at 60."""

    async def run(self, call: Call) -> Json:
        from orchestrator.actions.commands.table import Show

        project = await blocking(call.session.project)
        first = task = await blocking(project.store.task, self.id)
        with clock.move_on_after(self.wait_seconds):
            while _stage(task) == _stage(first) and await blocking(_can_move, project, task):
                if task is first:
                    await call.report(f"Task {task.id} is {task.phase}, in round {task.round}.")
                await clock.sleep(_POLL_SECONDS)
                task = await blocking(project.store.task, self.id)
        return await blocking(_document, project, await blocking(Show(task_id=self.id).run_to_show, project))


def _stage(task: Task) -> object:
    return task.phase, task.round, task.waiting_for


def _can_move(project: Project, task: Task) -> bool:
    return not task.is_closed and _notice(project, task) is None


def _document(project: Project, task: Task) -> Json:
    return task_json(task) | {"notice": _notice(project, task)}


def _notice(project: Project, task: Task) -> str | None:
    """Why the task will stay as it is until a person acts."""
    if task.is_closed:
        return None
    if task.waiting_for in _NEEDS_A_PERSON:
        return f"Task {task.id} waits for a person. `agent-flow show {task.id}` gives the user their choices."
    if project.daemon.find() is None and not project.host.is_running(task.id):
        return (
            f"No daemon is running, so nothing works on task {task.id} yet. The user can start one with "
            f"`agent-flow serve`, or run this task alone with `agent-flow resume {task.id}`."
        )
    return None
