"""Freezing files with a task. They are artifacts in the store, so every machine and every restart finds them."""

from collections.abc import Sequence

from orchestrator.domain import events
from orchestrator.domain.attachments import Attachment, NewFile, with_added
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project


def freeze(project: Project, files: Sequence[NewFile]) -> tuple[tuple[Attachment, ...], dict[str, bytes]]:
    """The attachments, and the artifacts to store by key. Known secrets are masked, since a log may well hold one."""
    masked = [file._replace(content=project.secrets().mask_bytes(file.content)) for file in files]
    attachments = [Attachment.of(file) for file in masked]
    return with_added((), attachments), {a.key: file.content for a, file in zip(attachments, masked, strict=True)}


def attach(project: Project, task_id: int, files: Sequence[NewFile]) -> Task:
    """Agents that start from now on get them, and so do those of its parts. No round is started."""
    task = project.store.task(task_id)
    if not files:
        raise SetupError("usage", "Give a file to attach.")
    if task.is_closed:
        raise Refused("not_applicable", f"Cannot attach to task {task.id}: it is {task.status}.")
    attachments, contents = freeze(project, files)
    parts = _open_parts(project, task)
    for each in (task, *parts):
        with_added(each.attachments, attachments)  # Refuse before anything is stored.
    for key, content in contents.items():
        project.artifacts.save(task.id, key, content)
    inherited = tuple(attachment.inherited_from(task.id) for attachment in attachments)
    for part in parts:
        project.advance(part.id, events.Attached(actor=project.operator, attachments=inherited))
    return project.advance(task.id, events.Attached(actor=project.operator, attachments=attachments))


def _open_parts(project: Project, task: Task) -> list[Task]:
    parts = (part for part in map(project.store.task, task.parts) if not part.is_closed)
    return [each for part in parts for each in (part, *_open_parts(project, part))]
