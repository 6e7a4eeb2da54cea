"""The publish step: push the reviewed commit, and see that one pull request shows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from orchestrator import clock
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.events import Overtaken, Published
from orchestrator.domain.forge import PullRequestRef
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import StepFailure
from orchestrator.forges.markup import safe_in_commit, with_marker
from orchestrator.project.service import service
from orchestrator.steps.round_start import was_rewound
from orchestrator.threads import NETWORK, shielded
from orchestrator.workspace.repository import Repository
from orchestrator.workspace.task_refs import PUSHED, TaskRefs

if TYPE_CHECKING:
    from orchestrator.forge_sync.task_forge import TaskForge
    from orchestrator.forges.models import Pull

_TRIES_TO_OPEN = 20
_RETRY_SECONDS = 0.5


@service
class Publish:
    context: StepContext
    task: Task
    forge: TaskForge
    repository: Repository
    check_lease: Callable[[], None]

    async def run(self) -> Published | Overtaken:
        pull, theirs = await NETWORK.run(self._read_forge)
        last, head = self.task.pull, self.task.current_change.head
        is_there = theirs == (last.tip if last and last.head == head else head)
        if theirs is not None and not is_there and await NETWORK.run(self._is_overtaken, theirs):
            return Overtaken(step=self.context.key)
        if not is_there and theirs != head:
            await NETWORK.run(self._push)
        earlier_reviews: tuple[int, ...] = ()
        if pull := pull or await NETWORK.run(lambda: self.forge.api.find_pull(self.task.branch)):
            earlier_reviews = await NETWORK.run(self._update, pull)
        else:
            pull = await self._open()
        with shielded():  # The pull request is there, so it should be recorded.
            return await NETWORK.run(self._post_review, pull, earlier_reviews)

    @property
    def _is_draft(self) -> bool:
        return self.task.current_change.classification.risk_level == "critical"

    @property
    def _title(self) -> str:
        """CI often holds it to the rules for a subject, since a squash by hand would make it one."""
        message = self.task.commit_message
        if message and (message.on_branch or message.is_proposed):
            return (message.on_branch or message.text).partition("\n")[0]
        return safe_in_commit(self.task.spec.title)

    @property
    def _body(self) -> str:
        return with_marker(f"task {self.task.id}", self.context.secrets.mask(self.forge.description()))

    def _read_forge(self) -> tuple[Pull | None, str | None]:
        """The task's pull request, and the tip of its branch there."""
        task, api = self.task, self.forge.api
        self.context.log("publish", "begins", f"pushing {task.current_change.head[:12]} to {task.branch}")
        pull = self.forge.require_open(api.pull(task.pull.number)) if task.pull else None
        return pull, self.forge.remote.fetch(f"refs/heads/{task.branch}")

    def _is_overtaken(self, theirs: str) -> bool:
        """Whether somebody has changed the branch in a way that a push would undo."""
        task, repository, head = self.task, self.repository, self.task.current_change.head
        if task.pull and was_rewound(repository, task.pull.head, head, theirs):
            return True
        if repository.is_ancestor(theirs, head):
            return False
        if TaskRefs(repository, task).last_pushed(theirs) or repository.is_ancestor(head, theirs):
            return True
        advice = "It is never overwritten: rename or delete it there."
        raise StepFailure.of("environment", f"the forge has a branch {task.branch} that is not this task's. {advice}")

    def _push(self) -> None:
        self.check_lease()
        if self.task.pull is None:
            TaskRefs(self.repository, self.task).pin(PUSHED, self.task.current_change.head)
        self.forge.remote.push(self.task.current_change.head, self.task.branch)

    def _update(self, pull: Pull) -> tuple[int, ...]:
        """Returns the reviews that it has had so far, which were of earlier commits."""
        api = self.forge.api
        api.describe_pull(pull.number, self._body)
        # Only when the risk has changed: otherwise it is as a maintainer wants it.
        if self.task.pull and self.task.pull.draft != self._is_draft != pull.draft:
            api.set_draft(pull, self._is_draft)
        return tuple(review.id for review in api.reviews(pull.number))

    async def _open(self) -> Pull:
        draft, tries = self._is_draft, 0
        while True:
            try:
                return await NETWORK.run(self._try_to_open, draft)
            except ForgeRefused as error:
                if draft and "draft" in error.message.lower():  # Some of GitHub's plans have no drafts.
                    draft = False
                elif error.status != 404 or (tries := tries + 1) == _TRIES_TO_OPEN:
                    raise
            await clock.sleep(_RETRY_SECONDS)  # Gitea learns of a new branch a moment after the push.

    def _try_to_open(self, draft: bool) -> Pull:
        task, api = self.task, self.forge.api
        title = self.context.secrets.mask(self._title)
        self.check_lease()
        try:
            return api.open_pull(task.branch, task.base_branch, title, self._body, draft=draft)
        except ForgeRefused:
            if pull := api.find_pull(task.branch):
                return pull
            raise

    def _post_review(self, pull: Pull, earlier_reviews: tuple[int, ...]) -> Published:
        head = self.task.current_change.head
        self.forge.post_review(pull.number, head)
        ref = PullRequestRef(
            number=pull.number, url=pull.url, head=head, draft=self._is_draft, earlier_reviews=earlier_reviews
        )
        return Published(step=self.context.key, repo=self.forge.api.address.repo, pull=ref)
