"""Runs one of the thin client's commands in the daemon, as it would have run in the client's own process."""

import os
import re
import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import typer

from orchestrator.actions.commands.base import OperatorCommand, R
from orchestrator.actions.commands.table import Add, Approve
from orchestrator.cli import app
from orchestrator.cli.clients.connect import connected_to
from orchestrator.cli.clients.local import LocalClient
from orchestrator.cli.daemon_socket.completion import complete
from orchestrator.cli.daemon_socket.protocol import CHECK_THE_EFFECT, COMPLETION_VARIABLE, Answer, Request
from orchestrator.cli.terminal import CapturedStream, Terminal, printing_to
from orchestrator.config.loading import xdg_folder
from orchestrator.domain.tasks import Task
from orchestrator.logs import log
from orchestrator.project.project import Project
from orchestrator.project.secrets import Secrets

_SERVED_PARAMETERS = {
    "status": {"as_json"},
    "show": {"task_id", "as_json"},
    "add": {"text", "file", "attach", "labels", "priority", "after", "base", "fixes_base", "as_json"},
    "approve": {"task_ids", "heads", "as_json"},
}
"""A command with any other is declined. Those need the client's terminal, its tokens or a long time."""
_PATH_PARAMETERS = ("file", "attach")
_MUST_BE_EQUAL = re.compile(r"HOME|TZ|EMAIL|GIT_(AUTHOR|COMMITTER|CONFIG|CEILING)\w*")
"""Variables that change what a command records or prints."""


class _Declined(Exception):
    pass


class _Approved(Exception):
    """The approval is recorded. The merge may take minutes, and the client follows it on its own terminal."""


class _ServingClient(LocalClient):
    has_written = False
    log_position: int | None = None

    def __init__(self, project: Project, env: Mapping[str, str]) -> None:
        super().__init__(project)
        self._env = env

    def run(self, command: OperatorCommand[R]) -> R:
        if isinstance(command, Add) and _may_hold_a_secret(command, self._env):
            raise _Declined
        self.has_written |= command.entry.writes
        if isinstance(command, Approve):
            self.log_position = self.project.host.task_log(command.task_id).size
        return super().run(command)

    def finish_unpaid_steps(self, task_id: int, as_json: bool) -> Task:
        raise _Approved


def _may_hold_a_secret(command: Add, env: Mapping[str, str]) -> bool:
    """Whether it has the value of a variable that only the client has. Only the client would know to mask that."""
    unknown = Secrets(others=frozenset(value.strip() for name, value in env.items() if os.environ.get(name) != value))
    contents = (os.fsencode(command.text), *(upload.content for upload in command.attachments))
    return any(unknown.mask_bytes(content) != content for content in contents)


def carry_out(served: Project, request: Request) -> Answer | None:
    """None declines it. So does any failure before the first write, which the client then meets and reports itself."""
    stdout, stderr = CapturedStream(request.stdout_is_terminal), CapturedStream(request.stderr_is_terminal)
    client = None
    try:
        client = _ServingClient(_project_for(served, request), request.env)
        with connected_to(client), printing_to(Terminal(stdout, stderr, request.env)):
            if COMPLETION_VARIABLE in request.env:
                code = complete(request.env)
            else:
                code = app.exit_code_of(lambda: _invoke(request), request.args)
                if code and not client.has_written:
                    return None
    except _Approved:
        return Answer(0, stdout.getvalue(), stderr.getvalue(), client.log_position if client else None)
    except Exception as error:  # noqa: BLE001
        # No command may end the daemon.
        if not (client and client.has_written):
            return None
        log.error("a command met a fault in agent-flow", command=request.args[0], traceback=traceback.format_exc())
        problem = f"The daemon met a fault in agent-flow ({type(error).__name__}), and its log has the details."
        return Answer.failure(request.args, 1, "crash", f"{problem} {CHECK_THE_EFFECT}")
    return Answer(code, stdout.getvalue(), stderr.getvalue())


def _project_for(served: Project, request: Request) -> Project:
    """Only the store is the daemon's. The config, the base and the operator's name are read afresh, from `cwd`."""
    is_alike = _settings(request.env) == _settings(os.environ)
    project = Project(Path(request.cwd), lambda *_: served.host)
    if not is_alike or project.repository.git_dir != served.repository.git_dir:
        raise _Declined
    project.state = served.state
    return project


def _settings(env: Mapping[str, str]) -> tuple[dict[str, str], Path]:
    variables = {name: value for name, value in env.items() if _MUST_BE_EQUAL.fullmatch(name)}
    return variables, xdg_folder("XDG_CONFIG_HOME", ".config", env)


@cache
def _command(name: str) -> Any:
    group: Any = typer.main.get_command(app.build([name]))
    return group.commands[name]


def _invoke(request: Request) -> None:
    name, *args = request.args
    command = _command(name)
    # Typer would print `--help` in the daemon. As an unknown option, it fails here and so is left to the client.
    with command.make_context(name, args, help_option_names=[]) as context:
        given = {key for key, value in context.params.items() if value not in (None, (), [], False)}
        if not given <= _SERVED_PARAMETERS[name] or len(context.params.get("task_ids", ())) > 1:
            raise _Declined
        for key in given.intersection(_PATH_PARAMETERS):
            value = context.params[key]
            is_list = isinstance(value, list | tuple)
            context.params[key] = [_file(request.cwd, each) for each in value] if is_list else _file(request.cwd, value)
        command.invoke(context)


def _file(cwd: str, given: str | Path) -> Path:
    """Not stdin or a pipe, nor a link, since /dev/stdin and its like would lead to the daemon's own."""
    path = Path(cwd, given)
    if str(given) == "-" or not path.is_file() or path.resolve() != path or path.is_relative_to("/dev"):
        raise _Declined
    return path
