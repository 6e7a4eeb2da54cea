"""The forge as one task's steps use it."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from orchestrator.core.state_machine import Stale
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync import outbound, templates
from orchestrator.forge_sync.inbound import end_with
from orchestrator.forge_sync.permissions import Writers
from orchestrator.forge_sync.tasks import forge_of
from orchestrator.forges.markup import marker_of
from orchestrator.forges.models import Comment, Pull
from orchestrator.forges.pulls import discussion
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.workspace.remotes import Remote

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge


@service
class TaskForge:
    """Making one needs no forge. Using it does."""

    _project: Project
    _task: Task

    @property
    def api(self) -> Forge:
        return forge_of(self._project, self._task)

    @property
    def remote(self) -> Remote:
        return self._project.remote()

    def require_open(self, pull: Pull) -> Pull:
        """If somebody has merged or closed it, that ends the task, and the calling step with it."""
        if pull.state != "open":
            end_with(self._project, self._task, pull)
            raise Stale(f"pull request {pull.number} is {pull.state}")
        return pull

    def description(self) -> str:
        """For its pull request."""
        return templates.description(self._task, self.api.address)

    def post_review(self, number: int, head: str) -> None:
        """The open findings, and a status that says that this commit has passed its review."""
        outbound.post_findings(self._project, self._task, number)
        outbound.set_status(self._project, self._task, head, is_publishing=True)

    def issue_comments(self) -> list[Comment]:
        """What people with write access have said on the issue that the task came from, if it came from one."""
        if self._task.source.issue is None:
            return []
        writers, comments = Writers(self.api), self.api.comments(self._task.source.issue)
        return [each for each in comments if not (each.minimized or marker_of(each.body)) and each.author in writers]

    def pull_discussion(self) -> str:
        """A task may merge by itself, so only what is said by those who could merge it reaches its reviewers."""
        if self._task.pull:
            with suppress(ForgeUnavailable, ForgeRefused):  # It only saves a repetition, and is not worth a wait.
                return discussion(self.api, self._task.pull.number, Writers(self.api).__contains__)
        return ""
