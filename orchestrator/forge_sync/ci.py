"""What the forge's CI says of a task's head."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from orchestrator import clock
from orchestrator.domain.changes import GateResult
from orchestrator.domain.events import CiEnded
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line, printable, unix_lines, without_colour
from orchestrator.forge_sync.permissions import forge_of, log_notice
from orchestrator.forges.models import OUR_CHECK, CiCheck
from orchestrator.project.project import Project
from orchestrator.review.risk.paths import starts_ci
from orchestrator.views.phrases import duration

_MAX_LOGS = 20


@dataclass(frozen=True)
class CiStatus:
    state: Literal["green", "red", "pending"]
    """A commit with no CI at all counts as green."""
    checks: tuple[CiCheck, ...]
    awaited: str = ""


def read(project: Project, task: Task) -> CiStatus:
    forge, config, pull = forge_of(project, task), project.forge_config(), task.pull_request
    checks = tuple(check for check in forge.checks(pull.head) if check.name != OUR_CHECK)
    if any(check.state == "failed" for check in checks):
        return CiStatus("red", checks)
    if running := [one_line(check.name, 80) for check in checks if check.state == "pending"]:
        return CiStatus("pending", checks, f"{listing(running)} has not finished")
    # A quick check can be green before a slow one has so much as shown up.
    if clock.now() < pull.waiting_since + config.grace:
        return CiStatus("pending", checks, "checks may still show up")
    names = [OUR_CHECK, *(check.name for check in checks)]
    required = forge.protection(task.base_branch).checks
    if missing := [one_line(r, 80) for r in required if not any(r == n or fnmatchcase(n, r) for n in names)]:
        return CiStatus("pending", checks, f"the required {listing(missing)} has not started")
    if not checks and (sign := _sign_of_ci(project, task)):
        advice = "If some commits get no checks, set forge.ci = false"
        return CiStatus("pending", checks, f"no check has started, though {sign}. {advice}")
    return CiStatus("green", checks)


def _sign_of_ci(project: Project, task: Task) -> str | None:
    if (stated := project.forge_config().ci) is not None:
        return "forge.ci is true" if stated else None
    if task.pull_request.has_ci:
        return "an earlier commit of this pull request had some"
    if path := next(filter(starts_ci, project.private_git.entries(task.pull_request.head)), None):
        return f"there is {one_line(path)}"
    on_base = forge_of(project, task).checks(task.current_change.base)
    return f"{task.base_branch} has some" if any(check.name != OUR_CHECK for check in on_base) else None


def follow(project: Project, task: Task) -> Task:
    """Record CI's result if it has one or has timed out. Otherwise leave the task waiting."""
    reading, limit = read(project, task), project.forge_config().ci_timeout
    has_time = clock.now() < task.pull_request.waiting_since + max(limit, project.forge_config().grace)
    event = CiEnded(head=task.pull_request.head, has_checks=bool(reading.checks))
    if reading.state == "red":
        failed = [check for check in reading.checks if check.state == "failed"][:_MAX_LOGS]
        if has_time and forge_of(project, task).rerun_once(failed):
            return task
        event = event.but(failed=tuple(_as_gate_result(project, task, *entry) for entry in enumerate(failed, 1)))
    elif reading.state == "pending":
        if has_time:
            return task
        event = event.but(overdue=f"CI gave no result in {duration(limit)} (forge.ci_timeout): {reading.awaited}.")
    after = project.advance(task.id, event)
    good_news = "CI passed" if reading.checks else "there is no CI"
    log_notice(
        project,
        task,
        f"CI failed: {listing(g.name for g in event.failed)}" if event.failed else event.overdue or good_news,
    )
    return after


def _as_gate_result(project: Project, task: Task, number: int, check: CiCheck) -> GateResult:
    """Save a failed check's output. Its name goes into prompts unquoted, so it is reduced to a plain word."""
    name = re.sub(r"[^\w.-]+", "_", check.name, flags=re.ASCII).strip("_")[:60]
    log = f"ci-r{task.round}-{number}-{name}.log"
    output = forge_of(project, task).output(check)
    project.artifacts.save(task.id, log, printable(without_colour(unix_lines(output))))
    detail = project.secrets().mask(one_line(f"{check.summary} {check.url}", 500))
    return GateResult(name=f"ci:{name}", outcome="failed", detail=detail, log=log)
