"""An issue becomes a task: by its label, or by hand."""

import re
import zlib
from collections.abc import Sequence

from orchestrator.actions import queue
from orchestrator.domain.attachments import NewFile
from orchestrator.domain.errors import ForgeRefused, Refused, SetupError
from orchestrator.domain.forge import Source
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import unix_lines
from orchestrator.forge_sync.permissions import Writers
from orchestrator.forge_sync.uploads import fetch_uploads
from orchestrator.forges import posting
from orchestrator.forges.markup import safe_line
from orchestrator.forges.models import Issue, LabelEvent
from orchestrator.logs import log
from orchestrator.project.project import Project

_CODE = r"(?ms:^ {0,3}(?P<fence>```+|~~~+).*?(?:^ {0,3}(?P=fence)|\Z))|`[^`\n]*`"
_CODE_OR_COMMENT = re.compile(rf"{_CODE}|(?ms:^ {{0,3}}<!--.*?(?:-->|\Z)|<!--(?:(?!<!--).)*?-->)")
_DEPENDS = re.compile(r"(?i)\b(?:depends\s+on|blocked\s+by)((?:(?:[\s,:&*_-]|and\b|\[[ x]\]){1,20}#\d{1,9}\b)+)")
_ABOUT_THE_TEXT = ("empty_task", "task_too_large")
_MAX_DEPENDENCIES = 50


def as_shown(markdown: str) -> str:
    """The text without HTML comments, which the maintainer who labels or reads it does not see."""
    return _CODE_OR_COMMENT.sub(
        lambda found: "" if found[0].lstrip().startswith("<!--") else found[0], unix_lines(markdown)
    )


def text_of(issue: Issue | LabelEvent) -> str:
    # As a heading, a title cannot open a list or a code block that swallows the criteria.
    return f"# {issue.title}\n\n{as_shown(issue.body)}".strip()


def dependencies(body: str) -> list[int]:
    lists = _DEPENDS.findall(_CODE_OR_COMMENT.sub("…", body))
    return sorted({int(number) for numbers in lists for number in re.findall(r"\d+", numbers)})


def tasks_of(project: Project, number: int) -> list[Task]:
    """Every task that an issue has had, oldest first, also under the repository's earlier names."""
    found = project.store.from_origin("issue ", containing=f"#{number}/")
    return [task for task in found if project.forge().is_named(task.source.repo or "")]


def is_done_or_closing(project: Project, number: int) -> bool:
    """Whether work that depends on this issue may start."""
    if any(task.landed_in and task.pending for task in tasks_of(project, number)[-1:]):  # Its clean-up will close it.
        return True
    try:
        issue = project.forge().issue(number)
    except ForgeRefused as error:
        if error.status in (404, 410):
            return True
        raise
    return not (issue.is_open or issue.is_not_planned)


def add_issue(
    project: Project,
    number: int,
    labels: Sequence[str] = (),
    *,
    priority: int = 0,
    after: Sequence[int] = (),
    base: str | None = None,
    files: Sequence[NewFile] = (),
) -> Task:
    """Queue an issue at an operator's command. They take responsibility for its text, so it needs no label."""
    forge, label = project.forge(), project.forge_config().label
    try:
        issue = forge.issue(number)
    except ForgeRefused as error:
        if error.status not in (404, 410):
            raise
        raise SetupError(
            "no_such_issue", f"{forge.address.repo} has no issue {number} that the token can see."
        ) from None
    if issue.is_pull or not issue.is_open:
        raise Refused("not_an_open_issue", f"#{number} is {'a pull request' if issue.is_pull else 'closed'}.")
    earlier = tasks_of(project, number)
    if earlier and not earlier[-1].is_closed:
        known = earlier[-1].id
        raise Refused("issue_taken", f"Issue {number} is task {known} already. `agent-flow resume {known}` drives it.")
    labelling = forge.last_label_event(number, label) if issue.has_label(label) else None
    issue = issue.but(labels=(*issue.labels, *labels))
    return _add(project, issue, labelling, len(earlier), priority=priority, after=after, base=base, files=files)


def take_labelled(project: Project, issue: Issue, writers: Writers) -> None:
    """Queue a labelled issue, unless this labelling has already had its task or was not a maintainer's."""
    forge, label, earlier = project.forge(), project.forge_config().label, tasks_of(project, issue.number)
    if earlier and not earlier[-1].is_closed:
        return
    labelling = forge.last_label_event(issue.number, label)
    if labelling is None or any(task.source.labelling == labelling.id for task in earlier):
        return
    if labelling.by not in writers:
        problem = "The label counts only from someone with write access."
    elif any(editor not in writers for editor in labelling.editors):
        problem = "Its text may have been changed after it was labelled, by someone without write access."
    else:
        try:
            seen = issue.but(title=labelling.title, body=labelling.body)
            task = _add(project.acting_as(writers.actor(labelling.by)), seen, labelling, len(earlier))
        except SetupError as error:
            if error.code not in _ABOUT_THE_TEXT:
                raise
            problem = error.message
        else:
            log.info("issue taken", issue=issue.number, task=task.id)
            return
    log.warning("issue not taken", issue=issue.number, problem=problem)
    advice = f"To start it, a maintainer can read it, remove the label `{safe_line(label)}` and put it on again."
    key = f"not taken {zlib.crc32(labelling.id.encode())}"
    posting.upsert_comment(forge, issue.number, key, f"agent-flow has not taken this issue. {problem} {advice}")


def _add(
    project: Project,
    issue: Issue,
    labelling: LabelEvent | None,
    earlier: int,
    *,
    priority: int = 0,
    after: Sequence[int] = (),
    base: str | None = None,
    files: Sequence[NewFile] = (),
) -> Task:
    forge, others = project.forge(), [number for number in dependencies(issue.body) if number != issue.number]
    if len(others) > _MAX_DEPENDENCIES:
        raise SetupError("task_too_large", f"An issue may depend on {_MAX_DEPENDENCIES} others at most.")
    source = Source(
        repo=forge.address.repo,
        issue=issue.number,
        url=issue.url,
        label=project.forge_config().label if labelling else None,
        labelling=labelling.id if labelling else None,
        last_comment=max((comment.id for comment in forge.comments(issue.number)), default=0),
        depends_on=tuple(number for number in others if not is_done_or_closing(project, number)),
    )
    # If a daemon and a command take it at once, they arrive at the same origin, and so at one task.
    origin = f"{_origin(project, issue.number)}{earlier + 1}"
    files, not_fetched = fetch_uploads(forge, issue.number, text_of(issue), files)
    return queue.add(
        project,
        text_of(issue),
        issue.labels,
        priority=priority,
        after=after,
        base=base,
        origin=origin,
        source=source,
        files=files,
        not_fetched=not_fetched,
    )


def _origin(project: Project, number: int) -> str:
    return f"issue {project.forge().address.repo.lower()}#{number}/"
