"""Runs each route's handler, a plain function, on a thread, and turns its errors into responses."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from anyio import to_thread
from pydantic import ConfigDict, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from orchestrator.console.advice import for_browser
from orchestrator.console.templating import render
from orchestrator.console.urls import route_path
from orchestrator.console.visitors import access_of
from orchestrator.domain.attachments import MAX_TOTAL_BYTES, TOO_MUCH
from orchestrator.domain.errors import FlowError, Refused, SetupError, StoreError
from orchestrator.domain.model import Model
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import decode, one_line
from orchestrator.project.project import Project

MAX_BODY_BYTES = 1024 * 1024
MAX_UPLOAD_BYTES = MAX_BODY_BYTES + MAX_TOTAL_BYTES * 7 // 5
"""For a body with attachments, which base64 and its line ends make larger."""
_TAKES_FILES = re.compile(r"/api/(tasks|commands/add|.*/attach|.*/edit)$")
_JSON_OBJECT = TypeAdapter(dict[str, object])
_STATUS_BY_CODE = {
    "foreign_host": 400,
    "unauthorized": 401,
    "cross_site": 403,
    "read_only": 403,
    "not_found": 404,
    "no_such_repository": 404,
    "no_such_task": 404,
    "no_such_rule": 404,
    "wrong_method": 405,
    "request_too_large": 413,
    "task_too_large": 413,
    TOO_MUCH: 413,
    "fault": 500,
    "not_served": 503,
    "repository_moved": 503,
}


class Fields(Model):
    """The fields of a body or a query. An unknown one is refused, so that a misspelling is not silently ignored."""

    model_config = ConfigDict(extra="forbid")


F = TypeVar("F", bound=Model)


class Document(JSONResponse):
    """JSON in ASCII, as `--json` prints it. Unlike UTF-8, that can carry a file name which is not valid Unicode."""

    def render(self, content: object) -> bytes:
        return json.dumps(content).encode()


@dataclass
class Call:
    """One request, with its body already read."""

    request: Request
    content: bytes

    @cached_property
    def project(self) -> Project:
        """The project, acting as the operator whose token came with the request."""
        project: Project = self.request.app.state.project
        project.repository.require_in_place()
        # A page may stay open while its repository's name, and so its address, is given to another.
        if self.request.headers.get("x-repository") not in (None, "", project.repository.id):
            raise Refused("other_repository", "Another repository has this address now. Reload the page to see it.")
        access = access_of(self.request)
        return project.acting_as(project.operator if access.is_owner else access.operator)

    @property
    def task_id(self) -> int:
        number = self.request.path_params["id"]
        if not (number.isascii() and number.isdecimal() and len(number) < 16):
            raise SetupError("no_such_task", f"A task's id is a number, not {one_line(number, 40)!r}.")
        return int(number)

    @cached_property
    def task(self) -> Task:
        return self.project.store.task(self.task_id)

    def body(self, fields: type[F], **from_path: object) -> F:
        """The JSON body as a model. The route's path may give some of its fields, which the body then may not."""
        try:
            text = decode(self.content).strip() or "{}"
            if from_path:
                text = json.dumps(_joined(_JSON_OBJECT.validate_json(text), from_path))
            return fields.model_validate_json(text, strict=True)
        except ValidationError as error:
            raise _usage_error(error) from None
        except ValueError as error:
            raise SetupError("usage", f"The body cannot be read: {error}.") from None

    def query(self, fields: type[F], **from_path: object) -> F:
        """The query string as a model, like `body`. A route that takes no parameters there ignores any that come."""
        given = dict(self.request.query_params) if fields.model_fields.keys() - from_path.keys() else {}
        try:
            return fields.model_validate(_joined(given, from_path))
        except ValidationError as error:
            raise _usage_error(error) from None


def _joined(given: Mapping[str, object], from_path: Mapping[str, object]) -> dict[str, object]:
    if repeated := given.keys() & from_path.keys():
        raise SetupError("usage", f"{min(repeated)}: Extra inputs are not permitted.")
    return {**given, **from_path}


def _usage_error(error: ValidationError) -> SetupError:
    faults = (f"{'.'.join(map(str, fault['loc'])) or 'the body'}: {fault['msg']}" for fault in error.errors()[:5])
    return SetupError("usage", one_line("; ".join(faults), 500) + ".")


Handler = Callable[[Call], Response | Mapping[str, object]]


class Routes(list[Route]):
    """A list of routes, with decorators that add to it."""

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self._add("GET", path, handler)

    def post(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self._add("POST", path, handler)

    def _add(self, method: str, path: str, handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            try:
                call = Call(request, await _read_body(request))
                return await to_thread.run_sync(answer, call, limiter=request.app.state.threads)
            except FlowError as error:
                return failure(request, error)

        def answer(call: Call) -> Response:
            result = handler(call)
            return result if isinstance(result, Response) else Document(result)

        self.append(Route(path, endpoint, methods=[method]))
        return handler


async def _read_body(request: Request) -> bytes:
    """Stops at the size limit, whether or not the request declares its length."""
    limit = MAX_UPLOAD_BYTES if _TAKES_FILES.search(request.scope["path"]) else MAX_BODY_BYTES
    too_large = SetupError("request_too_large", f"This request may have {limit // 1024} KiB at most.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > limit:
                raise too_large
    except ClientDisconnect:
        raise SetupError("usage", "The request was cut short.") from None
    return bytes(content)


def failure(request: Request, error: FlowError) -> Response:
    """A page for a browser that asked for one, and otherwise the error that `--json` would print."""
    status = _STATUS_BY_CODE.get(error.code) or (
        503 if isinstance(error, StoreError) else 409 if isinstance(error, Refused) else 400
    )
    message = for_browser(error.message) if "x-console" in request.headers else error.message
    response: Response = Document({"error": {"code": error.code, "message": message}}, status)
    if "text/html" in request.headers.get("accept", "") and not route_path(request.scope).startswith("/api/"):
        response = render(request, "sign_in.html" if status == 401 else "error.html", status, error=error)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
