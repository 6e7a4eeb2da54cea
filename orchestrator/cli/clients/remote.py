"""The client for `--remote`. It sends each command to the console of a daemon on another machine."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any

import httpx
from pydantic import ValidationError

from orchestrator.actions.commands.base import OperatorCommand, R
from orchestrator.actions.commands.table import ReadLog, Show, Summary
from orchestrator.cli.render.progress import progress
from orchestrator.domain.errors import FlowError, Refused, SetupError
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.project.task_log import LogEntry

TOKEN_VARIABLE = "AGENT_FLOW_REMOTE_TOKEN"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_POLL_SECONDS = 0.5
_DELAYED_POLLS = 3
"""How many polls may find a task delayed before we stop waiting. The first may see an old delay that is now over."""
_TOKEN_ADVICE = f"`agent-flow operator add NAME` on the daemon's machine makes one. Put it in {TOKEN_VARIABLE}."


class RemoteClient:
    def __init__(self, address: str) -> None:
        url = _checked_url(address)
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise SetupError("unauthorized", f"--remote needs a token. {_TOKEN_ADVICE}")
        self.url = str(url).rstrip("/")
        self._options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {token}"},
            "timeout": httpx.Timeout(120, connect=10),
            "trust_env": url.host not in _LOOPBACK,  # The token must not reach a proxy in the clear.
            "verify": url.scheme == "https",  # Loading the certificates takes longer than a request.
        }

    def run(self, command: OperatorCommand[R]) -> R:
        response = self._send(command)
        match _json(response):
            case {"result": encoded} if response.is_success:
                try:
                    return command.decode_result(encoded)
                except ValidationError:
                    raise self._not_a_daemon("with something that this version cannot read") from None
        raise self._error(response)

    def finish_unpaid_steps(self, task_id: int, as_json: bool) -> Task:
        position = self.run(ReadLog(task_id=task_id)).position
        delayed_polls = 0
        with progress(as_json) as show:
            while True:
                task = self.run(Show(task_id=task_id))
                entries, position = self.run(ReadLog(task_id=task_id, position=position))
                for entry in entries:
                    show(entry)
                delayed_polls = delayed_polls + 1 if task.delay or self._clean_up_waits_for_forge(task) else 0
                if delayed_polls > _DELAYED_POLLS or all(step.is_paid for step in task.pending):
                    return task
                time.sleep(_POLL_SECONDS)

    def _clean_up_waits_for_forge(self, task: Task) -> bool:
        """A closed task records no delay, so the daemon is asked whether it can reach the forge."""
        if not (task.is_closed and task.on_forge):
            return False
        daemon = self.run(Summary()).overview.daemon
        return bool(daemon and daemon.forge_problem)

    def follow_log(self, task_id: int) -> Iterator[LogEntry]:
        position = 0
        while True:
            has_work = self.run(Show(task_id=task_id)).has_work  # Asked first, so that no last entry is missed.
            entries, position = self.run(ReadLog(task_id=task_id, position=position))
            yield from entries
            if not has_work:
                return
            time.sleep(_POLL_SECONDS)

    def has_daemon(self) -> bool:
        return True

    def mark_diff_seen(self, task: Task) -> None:
        """Does nothing: a daemon takes this only from the console's own pages."""

    def artifacts_location(self, task_id: int) -> str:
        return f"{self.url}/api/tasks/{task_id}/artifacts"

    def raw_output_location(self, task_id: int) -> None:
        return None

    def _send(self, command: OperatorCommand[Any]) -> httpx.Response:
        """Never retries, because a command that got no answer may have been done all the same."""
        try:
            url = f"{self.url}/api/commands/{command.entry.name}"
            # A daemon refuses an argument that it does not know, so an older one must see only those that are used.
            return httpx.post(url, json=command.model_dump(exclude_defaults=True), **self._options)
        except UnicodeEncodeError:
            raise SetupError("usage", "The text is not valid Unicode.") from None
        except httpx.HTTPError as error:
            unsure = command.entry.writes and not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            advice = "It may have been done all the same, so look first." if unsure else "Is its daemon running?"
            reason = one_line(str(error) or type(error).__name__).rstrip(".")
            raise SetupError("unreachable", f"No answer from {self.url}: {reason}. {advice}") from None

    def _error(self, response: httpx.Response) -> FlowError:
        match _json(response):
            case {"error": {"code": "unauthorized"}}:
                return SetupError("unauthorized", f"{self.url} does not know this token. {_TOKEN_ADVICE}")
            case {"error": {"code": str(code), "message": str(message)}} if code != "not_found":
                return (Refused if response.status_code == 409 else SetupError)(code, message)
        moved = f", for {one_line(response.headers['location'])}" if response.has_redirect_location else ""
        return self._not_a_daemon(f"with status {response.status_code}{moved}")

    def _not_a_daemon(self, how: str) -> FlowError:
        advice = "Check that this is its console's address, and that both machines have the same agent-flow."
        return SetupError("bad_remote", f"{self.url} did not answer as a daemon does, but {how}. {advice}")


def _json(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None


def _checked_url(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address.strip())
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    is_plain = url.host and not (url.userinfo or url.query or url.fragment) and 0 <= (url.port or 0) < 2**16
    if url.scheme not in ("http", "https") or not is_plain:
        raise SetupError("usage", "--remote takes the console's address, such as https://flow.example/shop.")
    if url.scheme == "http" and url.host not in _LOOPBACK:
        raise SetupError("usage", "Over http, anybody on the way could read your token. Use https, or a tunnel.")
    return url
