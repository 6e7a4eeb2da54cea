"""The publish step: push the reviewed commit, and see that one pull request shows it."""

from orchestrator.core.state_machine import Stale
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.events import Overtaken, Published
from orchestrator.domain.forge import PullRequestRef
from orchestrator.execution.context import Context, StepFailure
from orchestrator.execution.external_commits import was_rewound
from orchestrator.forge_sync import outbound, templates
from orchestrator.forge_sync.inbound import end_with
from orchestrator.forge_sync.permissions import forge_of
from orchestrator.forges.markup import safe_in_commit, with_marker
from orchestrator.forges.models import Pull

_TRIES_TO_OPEN = 20


def publish(context: Context) -> Published | Overtaken:
    task, project, head = context.task, context.project, context.task.frozen.head
    forge, remote = forge_of(project, task), project.remote()
    context.tell("publish", "begins", f"pushing {head[:12]} to {task.branch}")
    pull = open_pull_of(context) if task.pull else None
    theirs = remote.fetch(f"refs/heads/{task.branch}")
    if theirs and task.pull and was_rewound(project, task.pull.head, head, theirs):
        return Overtaken(step=context.step.key)
    if theirs and not project.repository.is_ancestor(theirs, head):
        if task.pull or project.repository.is_ancestor(head, theirs):
            return Overtaken(step=context.step.key)
        advice = "It is never overwritten: rename or delete it there."
        raise StepFailure.of("environment", f"the forge has a branch {task.branch} that is not this task's. {advice}")
    if theirs != head:
        context.check_stop()
        context.check_lease()
        remote.push(head, task.branch)

    draft = task.frozen.classification.risk_level == "critical"
    body = with_marker(f"task {task.id}", context.secrets.mask(templates.description(task)))
    earlier: tuple[int, ...] = ()
    if pull := pull or forge.find_pull(task.branch):
        forge.describe_pull(pull.number, body)
        # Only when the risk has changed: otherwise it is as a maintainer wants it.
        if task.pull and task.pull.draft != draft != pull.draft:
            forge.set_draft(pull, draft)
        earlier = tuple(review.id for review in forge.reviews(pull.number))
    else:
        pull = _open(context, body, draft)
    outbound.post_findings(project, task, pull.number)
    outbound.set_status(project, task, head, is_publishing=True)
    pull_request = PullRequestRef(number=pull.number, url=pull.url, head=head, draft=draft, earlier_reviews=earlier)
    return Published(step=context.step.key, repo=forge.address.repo, pull=pull_request)


def open_pull_of(context: Context) -> Pull:
    """If somebody has merged or closed it, that ends the task, and this step with it."""
    pull = forge_of(context.project, context.task).pull(context.task.pull_request.number)
    if pull.state != "open":
        end_with(context.project, context.task, pull)
        raise Stale(f"pull request {pull.number} is {pull.state}")
    return pull


def _open(context: Context, body: str, draft: bool) -> Pull:
    task, forge = context.task, context.project.forge()
    title, tries = context.secrets.mask(safe_in_commit(task.spec.title)), 0
    while True:
        context.check_stop()
        context.check_lease()
        try:
            return forge.open_pull(task.branch, task.base_branch, title, body, draft=draft)
        except ForgeRefused as error:
            if pull := forge.find_pull(task.branch):
                return pull
            if draft and "draft" in error.message.lower():  # Some of GitHub's plans have none.
                draft = False
            elif error.status != 404 or (tries := tries + 1) == _TRIES_TO_OPEN:
                raise
        context.stop.wait(0.5)  # Gitea learns of a new branch a moment after the push.
