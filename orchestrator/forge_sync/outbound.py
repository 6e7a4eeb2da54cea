"""Keeps the forge up to date with a task. Any of it can be repeated, and nothing is posted twice."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from orchestrator.core.guards import unwaived
from orchestrator.core.panel import unfinished
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.findings import Finding
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync import templates
from orchestrator.forge_sync.dequeue import dequeue_if_stopped
from orchestrator.forge_sync.tasks import forge_of
from orchestrator.forges import posting
from orchestrator.forges.base import Forge
from orchestrator.forges.markup import marker_of, with_marker
from orchestrator.forges.models import OUR_CHECK, NewLineComment
from orchestrator.project.project import Project
from orchestrator.sandbox.runner.masking import MASK
from orchestrator.workspace import diffs
from orchestrator.workspace.line_anchors import shown_lines

Posted = dict[tuple[int, str], object]
"""What each post said when we last wrote it, so that an unchanged one needs no request."""


def report(project: Project, task_id: int, posted: Posted) -> None:
    # Read the task under the lock, or a slower writer could overwrite a newer status with an older one.
    with project.host.lock(f"tasks/{task_id}/forge.lock", seconds=60):
        task = dequeue_if_stopped(project, project.store.task(task_id))
        forge, mask = forge_of(project, task), project.secrets().mask
        comments = cache(forge.comments)

        def ensure(key: tuple[int, str], content: object, post: Callable[[], None]) -> None:
            if posted.get(key) != content:
                posted.pop(key, None)
                post()
                posted[key] = content

        def upsert_comment(place: int, key: str, body: str) -> None:
            ensure((place, key), body, lambda: posting.upsert_comment(forge, place, key, mask(body), comments(place)))

        if task.pull and not task.landed_in:
            status = (task.pull.tip, *templates.commit_status(task))
            ensure((0, "status"), status, partial(set_status, project, task, task.pull.tip))
        if place := task.pull.number if task.pull else task.source.issue:
            upsert_comment(place, templates.status_key(task), templates.status(task))
            if task.escalation:
                upsert_comment(
                    place, templates.question_key(task), templates.question(task, _protected_edits(project, task))
                )
        elif task.escalation and (whole := task.part_of and project.store.task(task.part_of).source.issue):
            upsert_comment(whole, templates.question_key(task), templates.question_of_a_part(task))
        if task.pull and task.source.issue:
            upsert_comment(task.source.issue, templates.status_key(task), templates.pointer(task))
        for reply in task.replies:
            upsert_comment(reply.place, f"reply to {reply.key}", templates.reply(reply))


def set_status(project: Project, task: Task, commit: str, *, is_publishing: bool = False) -> None:
    """While the task `is_publishing`, the commit has passed its review though the task does not say so yet."""
    forge, (state, summary) = forge_of(project, task), templates.commit_status(task, is_reviewed=is_publishing)
    if not any((c.name, c.state, c.summary) == (OUR_CHECK, state, summary) for c in forge.statuses(commit)):
        forge.set_status(commit, state, summary)


def conclude(project: Project, task: Task) -> None:
    """Update the forge for a task that has ended: close its pull request or issue, and write the final status."""
    forge, number = forge_of(project, task), task.source.issue
    dequeue_if_stopped(project, project.store.task(task.id))
    if task.phase == "cancelled" and task.change:
        # It may have been cancelled between the opening of its pull request and the record of that.
        pull = forge.pull(task.pull.number) if task.pull else forge.find_pull(task.branch)
        if pull and pull.state == "open" and (task.pull or pull.head == task.head):
            forge.close(pull.number)
    # A forge closes the issue itself only for a merge into the default branch.
    if number and _is_on_the_base(project, task) and forge.issue(number).is_open:
        forge.close(number)
    report(project, task.id, {})


def _is_on_the_base(project: Project, task: Task) -> bool:
    """Whether its work was merged or was there already. Under the policy `never`, a task is done without either."""
    if task.phase != "done" or task.change:
        return bool(task.landed_in)
    parts = [part for part in map(project.store.task, task.parts) if part.phase != "cancelled"]
    return bool(parts or not task.parts) and all(part.landed_in for part in parts)


def post_findings(project: Project, task: Task, number: int) -> None:
    """Post the open findings that have not been posted yet, as a review that only comments."""
    panel = task.panel
    if panel is None or panel.head != task.head or task.verdict == "incomplete" or unfinished(panel) or panel.has_gaps:
        return
    theirs = {item.finding for item in task.feedback}
    findings = {f"task {task.id} {f.id}": f for f in task.findings if f.is_open and f.id not in theirs}
    if not findings:
        return
    forge = forge_of(project, task)
    for thread in forge.threads(number):
        if posting.is_own_post(forge, thread.comments[0]):
            findings.pop(marker_of(thread.comments[0].body) or "", None)
    if findings:
        key = f"task {task.id} review {panel.head}"
        post_review(project, forge, task, number, key, findings, partial(templates.review, task))


def post_review(
    project: Project,
    forge: Forge,
    task: Subject,
    number: int,
    key: str,
    findings: Mapping[str, Finding],
    body: Callable[[list[Finding]], str],
) -> bool:
    """Each finding on its line, marked with its key. `body` gets those that have no line in the diff.

    Returns False if a review with this key is there already.
    """
    change, mask = task.current_change, project.secrets().mask
    hunks = {edit.path: shown_lines(edit) for edit in diffs.edits(project.private_git, change.base, change.head)}
    notes = {name: note for name, f in findings.items() if (note := _note(task, f, hunks.get(f.file or "", [])))}
    post = partial(posting.review_once, forge, number, change.head, key)
    try:
        unplaced = [finding for name, finding in findings.items() if name not in notes]
        return post(mask(body(unplaced)), [n.but(body=with_marker(name, mask(n.body))) for name, n in notes.items()])
    except ForgeRefused as error:
        if error.status != 422:  # The forge's diff may differ from ours, and one stray line fails the whole review.
            raise
        return post(mask(body(list(findings.values()))))


def _note(task: Subject, finding: Finding, hunks: list[range]) -> NewLineComment | None:
    lead, first = finding.lead, finding.line
    hunk = next((hunk for hunk in hunks if first in hunk), None)
    if finding.file is None or first is None or hunk is None:
        return None
    # A replacement is for the lines of the commit that its reviewer read.
    exact = (lead.round, lead.file, lead.line) == (task.round, finding.file, first) and (lead.end_line or first) in hunk
    body = templates.finding_note(finding, with_suggestion=exact and MASK.decode() not in (lead.replacement or ""))
    return NewLineComment(
        path=finding.file, start_line=first, line=(lead.end_line or first) if exact else first, body=body
    )


def _protected_edits(project: Project, task: Task) -> str:
    if task.escalation is None or task.escalation.kind != "protected_path":
        return ""
    paths = {file.path for file in unwaived(task, task.current_change)}
    edits = diffs.edits(project.private_git, task.current_change.base, task.current_change.head)
    return b"".join(edit.patch for edit in edits if edit.path in paths).decode(errors="replace")
