"""Putting tasks in the queue, and ordering it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from orchestrator.actions.attachments import freeze
from orchestrator.actions.chosen_base import checked_base
from orchestrator.domain import events
from orchestrator.domain.attachments import NewFile
from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.domain.forge import Source
from orchestrator.domain.links import left_links
from orchestrator.domain.plans import Part
from orchestrator.domain.rounds import Note
from orchestrator.domain.specs import Criterion, TaskSpec
from orchestrator.domain.subjects import Subject
from orchestrator.domain.task_text import MAX_CRITERIA, read_task, sections, written_criteria
from orchestrator.domain.tasks import Destination, Task
from orchestrator.domain.text import one_line, untrusted
from orchestrator.forges.markup import fenced
from orchestrator.project.forge_author import learn_forge_author
from orchestrator.project.project import Project
from orchestrator.store.store import CreatePart


def add(
    project: Project,
    text: str,
    labels: Sequence[str] = (),
    *,
    priority: int = 0,
    after: Sequence[int] = (),
    base: str | None = None,
    origin: str | None = None,
    actor: str | None = None,
    source: Source | None = None,
    files: Sequence[NewFile] = (),
    not_fetched: Mapping[str, str] | None = None,
    held: bool = False,
) -> Task:
    """With a forge, every task ends in a pull request, whether or not it comes from an issue.

    `not_fetched` has the links that could not be made into `files`, each with the reason. A task that is `held`
    never merges by itself.
    """
    spec, (attachments, contents) = read_task(text, labels), freeze(project, files)
    usual, has_forge = _base_and_forge(project)
    branch = project.base_branch(usual) if base is None else checked_base(project, base, has_forge=has_forge)
    if base is None and not has_forge:
        project.repository.tip(branch)
    for earlier in after:
        project.store.task(earlier)
    destination: Destination = "pull_request" if has_forge or source else "branch"
    event = events.Created(
        actor=actor or project.operator,
        spec=spec.but(left_links=left_links(spec.text, attachments, not_fetched or {})),
        attachments=attachments,
        base_branch=branch,
        base_is_chosen=base is not None,
        priority=priority,
        after=_distinct(after),
        source=source or _no_issue(destination),
        destination=destination,
        held=held,
        held_by=(actor or project.operator) if held else None,
    )
    return project.dependencies.update(_create(project, event, origin, contents))


def add_gardening(project: Project, merged: Task) -> Task:
    """Queue the follow-up task that corrects what a merged change made untrue in the docs."""
    title = f"Update the docs after: {merged.spec.title}"
    wanted = [
        one_line(f'{s.file} no longer says "{s.claim}", since now: {s.reality}', 1000) for s in merged.stale_claims
    ]
    if len(wanted) > MAX_CRITERIA:
        wanted[MAX_CRITERIA - 1 :] = ["; ".join(wanted[MAX_CRITERIA - 1 :])]
    criteria = tuple(Criterion(id=f"C{number}", text=text) for number, text in enumerate(wanted, 1))
    text = f"{title}\n\nReviewers found that commit {merged.merged} makes some of the documentation untrue."
    spec = TaskSpec(title=one_line(title, 120), text=text, criteria=criteria)
    event = events.Created(
        spec=spec,
        base_branch=merged.base_branch,
        base_is_chosen=merged.base_is_chosen,
        role="gardener",
        source=_no_issue(merged.destination),
        destination=merged.destination,
    )
    return _create(project, event, f"gardening after task {merged.id}")


def accept_split(project: Project, task: Task, answer: events.Resolved) -> Task:
    """Queue the parts that the planner proposed. The answer is refused if `task` has moved on since it was read."""
    answer = answer.but(epoch=task.epoch if answer.epoch is None else answer.epoch)
    above = _highest_branch(project, task.destination)
    whole = project.store.split(task.id, answer, partial(_add_parts, answer), above=above, once=project.once)
    for number in whole.parts:
        project.artifacts.save(number, "issue.md", issue_document(project.store.task(number)))
    project.daemon.wake()
    return whole


def _no_issue(destination: Destination) -> Source | None:
    """The source of a task that came from no issue. Readers of the audit log take null to mean a local merge."""
    return Source() if destination == "pull_request" else None


def _add_parts(answer: events.Resolved, whole: Task, create: CreatePart) -> tuple[int, ...]:
    numbers: list[int] = []
    parts = (whole.plan and whole.plan.parts) or ()
    notes = (*whole.notes, *[Note(round=0, by=answer.actor, text=answer.message)] * bool(answer.message))
    has_its_own = bool(written_criteria(whole.spec.text))
    duties = [criterion for criterion in whole.spec.criteria if has_its_own or criterion.manual]
    for index, part in enumerate(parts, 1):
        # The author's own criteria go to the last part, since only by then is all of the work there to judge.
        answers_for_all = index == len(parts) and bool(duties or whole.spec.deliverables)
        earlier = numbers if answers_for_all else [numbers[number - 1] for number in part.after or ()]
        event = events.Created(
            actor=answer.actor,
            spec=_spec_of_part(part, index, whole.spec, duties, answers_for_all),
            base_branch=whole.base_branch,
            base_is_chosen=whole.base_is_chosen,
            priority=whole.priority,
            after=_distinct([*whole.after, *earlier]),
            source=_no_issue(whole.destination),
            destination=whole.destination,
            part_of=whole.id,
            notes=notes,
            held=whole.held,
            held_by=whole.held_by,
            attachments=tuple(attachment.inherited_from(whole.id) for attachment in whole.attachments),
        )
        numbers.append(create(event, f"part {index} of task {whole.id}, step {whole.steps_issued}"))
    return tuple(numbers)


def _spec_of_part(
    part: Part, index: int, whole: TaskSpec, duties: Sequence[Criterion], answers_for_all: bool
) -> TaskSpec:
    """The criteria and deliverables are written into the text too, because `edit` reads them from there."""
    own = (Criterion(id="", text=one_line(text, 1000)) for text in part.criteria)
    criteria = tuple(c.but(id=f"C{n}") for n, c in enumerate((*own, *(duties if answers_for_all else ())), 1))
    deliverables = whole.deliverables if answers_for_all else ()
    context = f"This is part {index} of the task below. The other parts are tasks of their own.\n\n{fenced(whole.text)}"
    text = "\n\n".join((one_line(part.title), part.text, context, sections(criteria, deliverables)))
    return whole.but(
        title=one_line(part.title, 120), text=text, criteria=criteria, deliverables=deliverables, unread_section=None
    )


def schedule(project: Project, task_id: int, priority: int | None, after: Sequence[int] | None) -> Task:
    task = project.store.task(task_id)
    parts = [number for number in task.parts if project.store.task(number).phase != "cancelled"]
    others = [earlier for earlier in after or () if earlier not in task.parts]
    cycles = filter(None, (_path_to(project, earlier, {task_id, *parts}) for earlier in others))
    event = events.Scheduled(
        actor=project.operator,
        priority=task.priority if priority is None else priority,
        after=task.after if after is None else _distinct([*after, *parts]),
        now=after is not None and not after,
        cycle=tuple(next(cycles, ())),
    )
    return project.dependencies.update(project.advance(task_id, event))


def issue_document(task: Subject) -> str:
    criteria = "\n".join(f"{c.id}{' (a person will check this)' * c.manual}: {c.text}" for c in task.spec.for_agents)
    return untrusted(f"{task.spec.text}\n\n---\nCriteria by id:\n{criteria}", "issue") + "\n"


def _highest_branch(project: Project, destination: Destination) -> int:
    """Branches can outlive a store, and a new task must not take one of their names."""
    taken = [project.repository.highest_task_branch()]
    if destination == "pull_request":
        with suppress(ForgeUnavailable, SetupError):  # If this fails, a clash of names is still caught before the push.
            taken += project.remote().task_branches()
    return max(taken)


def _create(
    project: Project, event: events.Created, origin: str | None, files: Mapping[str, bytes] | None = None
) -> Task:
    if event.destination == "pull_request":
        learn_forge_author(project)
    task = project.store.create(event, above=_highest_branch(project, event.destination), origin=origin, files=files)
    project.artifacts.save(task.id, "issue.md", issue_document(task))
    project.daemon.wake()
    return task


def _base_and_forge(project: Project) -> tuple[str | None, bool]:
    """The configured base branch, and whether a forge is configured."""
    try:
        return project.config().base, project.config().forge is not None
    except SetupError:
        if daemon := project.daemon.find():  # It is keeping the last good config.
            return daemon.base, daemon.has_forge
        raise


def _distinct(numbers: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(set(numbers)))


def _path_to(project: Project, start: int, goals: set[int]) -> list[int] | None:
    paths, seen = [[start]], {start}
    for path in paths:
        if path[-1] in goals:
            return path
        for earlier in set(project.store.task(path[-1]).after) - seen:
            seen.add(earlier)
            paths.append([*path, earlier])
    return None
