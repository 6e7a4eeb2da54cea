"""What the forge's CI says of a task's pull request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from orchestrator import clock
from orchestrator.config.forge import ForgeConfig
from orchestrator.domain.changes import GateResult
from orchestrator.domain.events import CiEnded, CiHeldUp, CiNeedsBase
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line, printable, unix_lines, without_colour
from orchestrator.forge_sync.tasks import forge_of, log_notice
from orchestrator.forges.models import OUR_CHECK, CheckState, CiCheck, ci_state
from orchestrator.project.project import Project
from orchestrator.review.risk.paths import starts_ci
from orchestrator.views.phrases import duration
from orchestrator.workspace.merges import merge_trees

_MAX_LOGS = 20
_ABSENT_CI = "CI that never started"
"""What is waived where there is no check to name."""
_GITEA_EVENT = re.compile(r" \((push|pull_request)\)$")


@dataclass(frozen=True)
class CiStatus:
    state: Literal["green", "red", "pending", "absent", "base_is_red"]
    """`absent` means that checks are due and have not started. A commit that is due none counts as green."""
    has_checks: bool
    awaited: str = ""
    failed: tuple[CiCheck, ...] = ()
    waivable: tuple[str, ...] = ()
    """The optional checks that keep it from being green."""
    excused: tuple[str, ...] = ()
    """A sentence for each check that has not been seen to pass, and is not waited for."""
    has_unseen: bool = False
    """The token cannot read some required check, so only the forge knows whether it has passed."""
    mended_in: str | None = None
    """A newer commit of the base, on which the required checks that failed on the base pass."""


class CiReader:
    """A snapshot: it asks the forge only for what it needs."""

    def __init__(self, project: Project, task: Task) -> None:
        self._project, self._task, self._pull = project, task, task.pull_request
        self._forge, self._config = forge_of(project, task), config_of(project, task)

    def read(self) -> CiStatus:
        every = self._counted_on(self._pull.tip)
        unpassed = [check for check in every if check.state != "passed" and not self._is_waived(check.name)]
        failed = [check for check in unpassed if check.state == "failed"]
        inherited = [check.name for check in failed if self.fails_on_base(check.name)]
        running = [check.name for check in unpassed if check.state == "pending"]
        excused = (f"{one_line(name, 80)} fails, as it does on {self._task.base_branch}" for name in inherited)
        status = CiStatus("green", has_checks=bool(every), excused=tuple(excused))
        if own := [check for check in failed if check.name not in inherited]:
            return replace(status, state="red", failed=tuple(own), waivable=self._optional([c.name for c in own]))
        if required := list(filter(self.is_required, inherited)):
            return self._on_red_base(required)
        if running:
            awaited = f"{_listed(running)} has not finished"
            return replace(status, state="pending", awaited=awaited, waivable=self._optional(running))
        # A quick check can be green before a slow one has so much as shown up.
        if clock.now() < self._pull.waiting_since + self._config.grace:
            return replace(status, state="pending", awaited="checks may still show up")
        return self._with_missing(status, [check.name for check in every])

    def is_required(self, name: str) -> bool:
        return any(_matches(name, required) for required in self._required)

    def fails_on_base(self, name: str) -> bool:
        """On the commit that the change builds on, or on the one that the forge merged it with for CI."""
        return not self._task.fixes_base and any(self._state_on(commit, name) == "failed" for commit in self._bases)

    @cached_property
    def _required(self) -> tuple[str, ...]:
        return self._forge.protection(self._task.base_branch).checks

    @cached_property
    def _bases(self) -> set[str]:
        built_on = self._pull.update.onto if self._pull.update else self._task.current_change.base
        merged_with, repository = self._forge.pull(self._pull.number).base, self._project.repository
        is_older = repository.resolve(merged_with) and repository.is_ancestor(merged_with, built_on)
        return {built_on} if is_older else {built_on, merged_with}

    def _counted_on(self, commit: str) -> list[CiCheck]:
        """An ignored check is no sign that CI has started, either."""
        checks = (check for check in self._forge.checks(commit) if check.name != OUR_CHECK)
        return [check for check in checks if not self._config.ignores(check.name) or self.is_required(check.name)]

    def _is_waived(self, name: str) -> bool:
        return name in self._pull.waived and not self.is_required(name)

    def _optional(self, names: list[str]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(names) if not self.is_required(name))

    def _state_on(self, commit: str, name: str) -> CheckState | None:
        """Gitea ends a job's name with its event, which on the base is another."""
        job = _GITEA_EVENT.sub("", name)
        return ci_state(check for check in self._forge.checks(commit) if _GITEA_EVENT.sub("", check.name) == job)

    def _on_red_base(self, names: list[str]) -> CiStatus:
        task = self._task
        tip = self._project.remote().tip(task.base_branch)
        is_mended = tip != task.current_change.base and all(self._state_on(tip, name) == "passed" for name in names)
        awaited = f"the required {_listed(names)} fails on {task.base_branch} too"
        return CiStatus("base_is_red", has_checks=True, awaited=awaited, mended_in=tip if is_mended else None)

    def _with_missing(self, status: CiStatus, names: list[str]) -> CiStatus:
        missing = [each for each in self._required if not any(_matches(name, each) for name in (OUR_CHECK, *names))]
        if missing and self._forge.hides_checks(self._pull.tip):
            unseen = f"the required {_listed(missing)} has not started, or the token cannot read it"
            return replace(status, has_unseen=True, excused=(*status.excused, f"{unseen}; it is left to the forge"))
        if missing:
            return replace(status, state="absent", awaited=f"the required {_listed(missing)} has not started")
        if not names and _ABSENT_CI not in self._pull.waived and (sign := self._sign_of_ci()):
            awaited = f"no check has started, though {sign}. If some commits get no checks, set forge.ci = false"
            return replace(status, state="absent", awaited=awaited, waivable=(_ABSENT_CI,))
        return status

    def _sign_of_ci(self) -> str | None:
        task = self._task
        if self._config.ci is not None:
            return "forge.ci is true" if self._config.ci else None
        if self._pull.has_ci:
            return "an earlier commit of this pull request had some"
        if path := next(filter(starts_ci, self._project.private_git.entries(self._pull.head)), None):
            return f"there is {one_line(path)}"
        return f"{task.base_branch} has some" if self._counted_on(task.current_change.base) else None


def config_of(project: Project, task: Task) -> ForgeConfig:
    """The task's own base says which checks count and how long to wait, whichever base the daemon's is."""
    return project.config_for(task.base_branch).forge or project.forge_config()


def _matches(name: str, required: str) -> bool:
    return name == required or fnmatchcase(name, required)


def _listed(names: Sequence[str]) -> str:
    return listing(one_line(name, 80) for name in dict.fromkeys(names))


def read(project: Project, task: Task) -> CiStatus:
    return CiReader(project, task).read()


def follow(project: Project, task: Task) -> Task:
    """Record CI's result if it has one or has timed out. Otherwise leave the task waiting."""
    reading, config, head = read(project, task), config_of(project, task), task.pull_request.head
    limit = config.ci_timeout
    has_time = clock.now() < task.pull_request.waiting_since + max(limit, config.grace)
    if needs_base := _needs_base(project, task, reading):
        log_notice(project, task, needs_base.reason)
        return project.advance(task.id, needs_base)
    event = CiEnded(head=head, has_checks=reading.has_checks, waivable=reading.waivable, excused=reading.excused)
    if reading.state == "red":
        if has_time and forge_of(project, task).rerun_once(reading.failed[:_MAX_LOGS]):
            return task
        event = event.but(failed=as_gate_results(project, task, reading.failed))
    elif reading.state != "green":
        if has_time:
            held_up = CiHeldUp(head=head, reason=f"{reading.awaited}. It goes on once that is mended.")
            is_news = reading.state == "base_is_red" and task.merge_problem != held_up.reason
            return project.advance(task.id, held_up) if is_news else task
        event = event.but(overdue=f"CI gave no result in {duration(limit)} (forge.ci_timeout): {reading.awaited}.")
    after = project.advance(task.id, event)
    log_notice(project, task, event.summary)
    return after


def _needs_base(project: Project, task: Task, reading: CiStatus) -> CiNeedsBase | None:
    head, branch = task.pull_request.head, task.base_branch
    if reading.mended_in:
        return CiNeedsBase(head=head, onto=reading.mended_in, reason=f"{branch} has been mended.", is_mended=True)
    # GitHub starts no `pull_request` workflow while a pull request conflicts.
    is_missing = reading.state == "absent" or reading.has_unseen
    if not is_missing or forge_of(project, task).pull(task.pull_request.number).merge_state != "conflict":
        return None
    tip, conflicts = conflicts_with_base(project, task)
    if tip == task.current_change.base:  # The forge has yet to notice the last push.
        return None
    reason = f"The forge finds a conflict with {branch}, so it starts no CI."
    return CiNeedsBase(head=head, onto=tip, conflicts=conflicts, reason=reason)


def conflicts_with_base(project: Project, task: Task) -> tuple[str, tuple[str, ...]]:
    """The tip of the base, and the paths where the change conflicts with it."""
    tip, change = project.remote().tip(task.base_branch), task.current_change
    return tip, merge_trees(project.private_git, change.base, change.head, tip).conflicts


def as_gate_results(project: Project, task: Task, failed: Sequence[CiCheck]) -> tuple[GateResult, ...]:
    return tuple(_as_gate_result(project, task, *entry) for entry in enumerate(failed[:_MAX_LOGS], 1))


def _as_gate_result(project: Project, task: Task, number: int, check: CiCheck) -> GateResult:
    """Save a failed check's output. Its name goes into prompts unquoted, so it is reduced to a plain word."""
    name = re.sub(r"[^\w.-]+", "_", check.name, flags=re.ASCII).strip("_")[:60]
    log = f"ci-r{task.round}-{number}-{name}.log"
    output = forge_of(project, task).output(check)
    project.artifacts.save(task.id, log, printable(without_colour(unix_lines(output))))
    detail = project.secrets().mask(one_line(f"{check.summary} {check.url}", 500))
    return GateResult(name=f"ci:{name}", outcome="failed", detail=detail, log=log)
