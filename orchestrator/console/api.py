"""The JSON API, made from the table of operator commands. The console's pages act through it too.

A GET only reads and a POST acts, except under `/api/commands`, where the command's `entry.writes` says which.
"""

from functools import partial
from typing import Any

from starlette.responses import PlainTextResponse, Response

from orchestrator.actions.commands.base import OperatorCommand
from orchestrator.actions.commands.table import COMMANDS, ListInbox, Status
from orchestrator.console import state_format
from orchestrator.console.routing import Call, Document, Routes
from orchestrator.domain.errors import SetupError
from orchestrator.views.documents import Json

ROUTES = Routes()


def _public_route(command: type[OperatorCommand[Any]], call: Call) -> Response:
    from_path: dict[str, object] = dict(call.request.path_params)
    if from_path.pop("id", None) is not None:
        from_path["task_id"] = call.task.id
    read_arguments = call.body if command.entry.writes else call.query
    document = command.document(read_arguments(command, **from_path).run_to_show(call.project))
    return PlainTextResponse(document) if isinstance(document, bytes) else Document(document, command.entry.http_status)


def _add_public_routes() -> None:
    for command in COMMANDS.values():
        if command.entry.route is not None:
            add = ROUTES.post if command.entry.writes else ROUTES.get
            add(f"/api/{command.entry.route}")(partial(_public_route, command))


_add_public_routes()


@ROUTES.post("/api/commands/{name}")
def run_for_remote_client(call: Call) -> Json:
    """For `--remote`, which needs a command's whole result to print what it would print locally."""
    command = COMMANDS.get(call.request.path_params["name"])
    if command is None:
        raise SetupError("not_found", f"There is no command at {call.request.scope['path']}.")
    return {"result": command.encode_result(call.body(command).run_to_show(call.project))}


@ROUTES.get("/api/state")
def overview_state(call: Call) -> Json:
    return state_format.overview_state(Status().run(call.project))


@ROUTES.get("/api/inbox/state")
def inbox_state(call: Call) -> Json:
    return state_format.inbox_state(ListInbox(limit=None).run(call.project).waiting)


@ROUTES.get("/api/tasks/{id}/state")
def task_state(call: Call) -> Json:
    return state_format.task_state(call.task)
