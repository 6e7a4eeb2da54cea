"""The controls of a daemon on another machine, through its console's API."""

import inspect
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Concatenate, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from orchestrator.actions.stats import Stats
from orchestrator.actions.status import Overview
from orchestrator.cli.clients.base import P
from orchestrator.cli.render.progress import progress
from orchestrator.domain.errors import FlowError, Refused, SetupError
from orchestrator.domain.runs import Pause
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.store.audit import Audit
from orchestrator.store.inbox import Waiting
from orchestrator.views.documents import Json

TOKEN_VARIABLE = "AGENT_FLOW_REMOTE_TOKEN"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LOOK_AGAIN_SECONDS = 0.5
_LOOKS_TO_BE_SURE = 3
"""A delay that was recorded earlier may be over, and the daemon about to say so."""
_TOKEN_ADVICE = f"`agent-flow operator add NAME` on the daemon's machine makes one. Put it in {TOKEN_VARIABLE}."
T = TypeVar("T")


class Remote:
    def __init__(self, address: str) -> None:
        url = _checked(address)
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

    def act(
        self, action: Callable[Concatenate[Project, int, P], Task], task_id: int, /, *args: P.args, **kwargs: P.kwargs
    ) -> Task:
        """An action's route has its name, and the route's fields have those of its parameters."""
        _, _, *fields = inspect.signature(action).bind(None, task_id, *args, **kwargs).arguments.items()
        self._send(f"tasks/{task_id}/{action.__name__}", dict(fields))
        return self.task(task_id)

    def finish(self, task_id: int, as_json: bool) -> Task:
        _, position = self._entries(task_id, 0)
        stalled = 0
        with progress(as_json) as show:
            while True:
                task = self.task(task_id)
                entries, position = self._entries(task_id, position)
                for entry in entries:
                    show(entry)
                stalled = stalled + 1 if task.delay or self._is_cut_off(task) else 0
                if stalled > _LOOKS_TO_BE_SURE or all(step.is_paid for step in task.pending):
                    return task
                time.sleep(_LOOK_AGAIN_SECONDS)

    def _is_cut_off(self, task: Task) -> bool:
        """A closed task records no delay, though its clean-up may be waiting for the forge."""
        return bool(
            task.is_closed and task.on_forge and (self._document("status")["daemon"] or {}).get("forge_problem")
        )

    def add(self, text: str, labels: Sequence[str], priority: int, after: Sequence[int]) -> Task:
        added = self._document("tasks", {"text": text, "labels": labels, "priority": priority, "after": after})
        return self.task(self._read(int, added.get("id")))

    def has_daemon(self) -> bool:
        return True

    def note_look(self, task: Task) -> None:
        """Only the console's own pages can tell it that."""

    def task(self, task_id: int) -> Task:
        return self._read(Task, self._document(f"tasks/{task_id}/state"))

    def overview(self) -> Overview:
        return self._read(Overview, self._document("state"))

    def waiting(self) -> list[Waiting]:
        return self._read(list[Waiting], self._document("inbox/state").get("waiting"))

    def compute_stats(self, days: int) -> Stats:
        return self._read(Stats, self._document(f"stats?days={days}"))

    def patch(self, task: Task) -> bytes:
        return self._send(f"tasks/{task.id}/patch" + (f"?head={task.head}" if task.head else "")).content

    def logs(self, task_id: int, follow: bool) -> Iterator[LogEntry]:
        position = 0
        while True:
            going_on = follow and self.task(task_id).has_work
            entries, position = self._entries(task_id, position)
            yield from entries
            if not going_on:
                return
            time.sleep(_LOOK_AGAIN_SECONDS)

    def _entries(self, task_id: int, position: int) -> tuple[list[LogEntry], int]:
        document = self._document(f"tasks/{task_id}/logs?position={position}")
        return self._read(tuple[list[LogEntry], int], (document.get("entries"), document.get("position")))

    def events(self, task_id: int | None) -> list[dict[str, object]]:
        document = self._document(f"tasks/{task_id}/events" if task_id else "events")
        return self._read(list[dict[str, object]], document.get("events"))

    def audit(self) -> Audit:
        return self._read(Audit, self._document("audit"))

    def pauses(self) -> list[Pause]:
        return self._read(list[Pause], self._document("status").get("pauses"))

    def pause(self, harness: str | None) -> None:
        self._send("pause", {"harness": harness})

    def unpause(self, harness: str | None) -> list[Pause]:
        return self._read(list[Pause], self._document("unpause", {"harness": harness}).get("ended"))

    def rules(self) -> list[Json]:
        return self._read(list[Json], self._document("rules").get("rules"))

    def remove_rule(self, name: str) -> Json:
        return self._read(Json, self._document("rules/remove", {"rule": name}).get("removed"))

    def artifacts(self, task_id: int) -> str:
        return f"{self.url}/api/tasks/{task_id}/artifacts"

    def raw_output(self, task_id: int) -> None:
        return None

    def _read(self, shape: type[T], document: object) -> T:
        try:
            return TypeAdapter(shape).validate_python(document)
        except ValidationError:
            raise self._stranger("with something that this version cannot read") from None

    def _document(self, route: str, body: Mapping[str, object] | None = None) -> dict[str, Any]:
        return self._read(dict[str, Any], self._send(route, body).json())

    def _send(self, route: str, body: Mapping[str, object] | None = None) -> httpx.Response:
        """Once only: an action that got no answer may have been done all the same."""
        try:
            response = httpx.request(
                "GET" if body is None else "POST", f"{self.url}/api/{route}", json=body, **self._options
            )
        except UnicodeEncodeError:
            raise SetupError("usage", "The text is not valid Unicode.") from None
        except httpx.HTTPError as error:
            unsure = body is not None and not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            advice = "It may have been done all the same, so look first." if unsure else "Is its daemon running?"
            reason = one_line(str(error) or type(error).__name__).rstrip(".")
            raise SetupError("unreachable", f"No answer from {self.url}: {reason}. {advice}") from None
        is_patch = "/patch" in route and response.headers.get("content-type", "").startswith("text/plain")
        if response.is_success and (is_patch or _json(response) is not None):
            return response
        raise self._failure(response)

    def _failure(self, response: httpx.Response) -> FlowError:
        match _json(response):
            case {"error": {"code": "unauthorized"}}:
                return SetupError("unauthorized", f"{self.url} does not know this token. {_TOKEN_ADVICE}")
            case {"error": {"code": str(code), "message": str(message)}} if code != "not_found":
                return (Refused if response.status_code == 409 else SetupError)(code, message)
        moved = f", for {one_line(response.headers['location'])}" if response.has_redirect_location else ""
        return self._stranger(f"with status {response.status_code}{moved}")

    def _stranger(self, how: str) -> FlowError:
        advice = "Check that this is its console's address, and that both machines have the same agent-flow."
        return SetupError("bad_remote", f"{self.url} did not answer as a daemon does, but {how}. {advice}")


def _json(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None


def _checked(address: str) -> httpx.URL:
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
