"""The JSON API. Its documents are those of `--json`, and the pages act through it too."""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field
from pydantic_core import to_jsonable_python
from starlette.responses import PlainTextResponse, Response

from orchestrator.actions import pause as pausing
from orchestrator.actions import queue, rules, tasks
from orchestrator.actions.stats import compute_stats
from orchestrator.actions.status import overview, waiting_view
from orchestrator.console.routing import Call, Document, Fields, Routes
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.text import one_line
from orchestrator.domain.waiting import Status
from orchestrator.views.documents import Json, task_view

ROUTES = Routes()
Number = Annotated[int, Field(ge=0, lt=2**31)]
Limit = Annotated[int, Field(ge=1, le=1000)]


class Which(Fields):
    status: Status | None = None
    after: Number = 0
    limit: Limit = 500


class Slice(Fields):
    skip: Number = 0
    limit: Limit = 500


class From(Fields):
    position: Number = 0


class At(Fields):
    head: str | None = None


class Period(Fields):
    days: int = 30


class NewTask(Fields):
    text: str
    labels: tuple[str, ...] = ()
    priority: int = 0
    after: tuple[int, ...] = ()


class Approval(Fields):
    head: str


class Message(Fields):
    message: str


class Resolution(Fields):
    option: str
    message: str = ""
    head: str | None = None
    epoch: int | None = None


class Dismissal(Message):
    finding: str
    always: bool = False


class Edit(Fields):
    text: str | None = None
    manual: tuple[str, ...] = ()


class Removal(Fields):
    rule: str


class Place(Fields):
    priority: int | None = None
    after: tuple[int, ...] | None = None


class Harness(Fields):
    harness: str | None = None


@ROUTES.get("/api/status")
def status(call: Call) -> Json:
    store, document = call.project.store, overview(call.project, []).as_json()
    del document["tasks"]
    return document | {"counts": store.listing.counts(), "inbox": store.inbox.count(), "you": call.project.operator}


@ROUTES.get("/api/inbox")
def inbox(call: Call) -> Json:
    waits, wanted = call.project.store.inbox, call.query(Slice)
    return {"tasks": list(map(waiting_view, waits.oldest(wanted.limit, wanted.skip))), "total": waits.count()}


@ROUTES.get("/api/stats")
def stats(call: Call) -> Json:
    return compute_stats(call.project, call.query(Period).days).model_dump(mode="json")


@ROUTES.get("/api/events")
def all_events(call: Call) -> Json:
    return {"events": call.project.store.events()}


@ROUTES.get("/api/audit")
def audit(call: Call) -> Json:
    result = call.project.store.audit()
    return {"ok": not result.problems, **asdict(result)}


@ROUTES.get("/api/state")
def whole_state(call: Call) -> Response:
    return Document(to_jsonable_python(overview(call.project)))


@ROUTES.get("/api/inbox/state")
def inbox_state(call: Call) -> Json:
    return {"waiting": to_jsonable_python(call.project.store.inbox.oldest())}


@ROUTES.get("/api/tasks/{id}/state")
def task_state(call: Call) -> Json:
    return call.task.model_dump(mode="json")


@ROUTES.get("/api/tasks")
def listed(call: Call) -> Json:
    which = call.query(Which)
    found = call.project.store.listing.numbered(which.after, which.limit + 1, which.status)
    more = found[which.limit - 1].id if len(found) > which.limit else None
    return {"tasks": list(map(task_view, found[: which.limit])), "next": more}


@ROUTES.post("/api/tasks")
def add(call: Call) -> Response:
    new = call.body(NewTask)
    task = queue.add(call.project, new.text, new.labels, priority=new.priority, after=new.after)
    return Document(task_view(task), 201)


@ROUTES.get("/api/tasks/{id}")
def show(call: Call) -> Json:
    return task_view(call.task)


@ROUTES.get("/api/tasks/{id}/diff")
def diff(call: Call) -> Json:
    task, text = call.task, tasks.diff(call.project, call.task).decode(errors="replace")
    return {"id": task.id, "base": task.frozen.base, "head": task.head, "diff": text}


@ROUTES.get("/api/tasks/{id}/patch")
def patch(call: Call) -> Response:
    if call.query(At).head not in (None, call.task.head):
        raise Refused("stale_head", f"Task {call.task.id} has moved on to another commit. Look at it again.")
    return PlainTextResponse(tasks.diff(call.project, call.task))


@ROUTES.get("/api/tasks/{id}/logs")
def logs(call: Call) -> Json:
    journal = call.project.host.task_log(call.task.id)
    journal.position = call.query(From).position
    entries = [entry.model_dump() for entry in journal.unread()]
    return {"entries": entries, "position": journal.position}


@ROUTES.get("/api/tasks/{id}/events")
def events(call: Call) -> Json:
    return {"events": call.project.store.events(call.task.id)}


@ROUTES.get("/api/tasks/{id}/artifacts")
def artifacts(call: Call) -> Json:
    return {"artifacts": call.project.store.artifact_names(call.task.id)}


@ROUTES.get("/api/tasks/{id}/artifacts/{name:path}")
def artifact(call: Call) -> Response:
    name = call.request.path_params["name"]
    if (content := call.project.store.artifact(call.task.id, name)) is None:
        raise SetupError("not_found", f"Task {call.task.id} has no artifact {one_line(name)!r}.")
    return PlainTextResponse(content)


@ROUTES.post("/api/tasks/{id}/approve")
def approve(call: Call) -> Json:
    return task_view(tasks.approve(call.project, call.task.id, call.body(Approval).head))


@ROUTES.post("/api/tasks/{id}/rework")
def rework(call: Call) -> Json:
    return task_view(tasks.rework(call.project, call.task.id, call.body(Message).message))


@ROUTES.post("/api/tasks/{id}/resolve")
def resolve(call: Call) -> Json:
    answer = call.body(Resolution)
    return task_view(
        tasks.resolve(call.project, call.task.id, answer.option, answer.message, answer.head, answer.epoch)
    )


@ROUTES.post("/api/tasks/{id}/dismiss")
def dismiss(call: Call) -> Json:
    dismissal = call.body(Dismissal)
    return task_view(tasks.dismiss(call.project, call.task.id, dismissal.finding, dismissal.message, dismissal.always))


@ROUTES.post("/api/tasks/{id}/edit")
def edit(call: Call) -> Json:
    wanted = call.body(Edit)
    if wanted.text is None and not wanted.manual:
        raise SetupError("usage", "Give `text`, `manual` or both.")
    return task_view(tasks.edit(call.project, call.task.id, wanted.text, wanted.manual))


@ROUTES.post("/api/tasks/{id}/hold")
def hold(call: Call) -> Json:
    call.body(Fields)
    return task_view(tasks.hold(call.project, call.task.id))


@ROUTES.post("/api/tasks/{id}/cancel")
def cancel(call: Call) -> Json:
    call.body(Fields)
    return task_view(tasks.cancel(call.project, call.task.id))


@ROUTES.post("/api/tasks/{id}/schedule")
def schedule(call: Call) -> Json:
    place = call.body(Place)
    return task_view(queue.schedule(call.project, call.task.id, place.priority, place.after))


@ROUTES.get("/api/rules")
def list_rules(call: Call) -> Json:
    return {"rules": list(map(rules.rule_view, call.project.store.suppressions.all()))}


@ROUTES.post("/api/rules/remove")
def remove_rule(call: Call) -> Json:
    return {"removed": rules.rule_view(rules.remove(call.project, call.body(Removal).rule))}


@ROUTES.post("/api/pause")
def pause(call: Call) -> Json:
    pausing.pause(call.project, call.body(Harness).harness)
    return _pauses(call)


@ROUTES.post("/api/unpause")
def unpause(call: Call) -> Json:
    ended = pausing.unpause(call.project, call.body(Harness).harness)
    return _pauses(call) | {"ended": [pause.model_dump() for pause in ended]}


def _pauses(call: Call) -> Json:
    return {"pauses": [pause.model_dump() for pause in call.project.store.pauses.all().values()]}
