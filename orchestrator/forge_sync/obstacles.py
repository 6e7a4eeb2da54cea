"""What keeps the forge from merging an approved pull request, such as an unresolved thread. The approval waits."""

import hashlib

from orchestrator.domain.events import MergeResumed
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.conversation import ForgeConversation
from orchestrator.forge_sync.tasks import forge_of
from orchestrator.forges import posting
from orchestrator.forges.models import OUR_CHECK, Pull, Thread
from orchestrator.project.project import Project


def resolve_own_threads(project: Project, task: Task) -> list[Thread]:
    """Resolve those in which nobody else has spoken, since the approver has seen our findings. Returns the others."""
    forge, others = forge_of(project, task), []
    for thread in forge.threads(task.pull_request.number):
        if not thread.resolved and all(posting.is_own_post(forge, comment) for comment in thread.comments):
            forge.resolve_thread(thread)
        elif not thread.resolved:
            others.append(thread)
    return others


def fingerprint(task: Task, pull: Pull, conversation: ForgeConversation) -> str:
    """A digest of all that the forge's consent is known to depend on. Until it changes, asking again is pointless."""
    forge = conversation.forge
    facts = (
        "blocked" if pull.merge_state == "unknown" else pull.merge_state,
        forge.protection(task.base_branch).model_dump_json(),
        [(review.id, review.state) for review in conversation.reviews if review.state != "commented"],
        sum(not thread.resolved for thread in conversation.threads),
        sorted((check.name, check.state) for check in forge.checks(pull.head) if check.name != OUR_CHECK),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def follow(project: Project, task: Task, pull: Pull, conversation: ForgeConversation) -> Task:
    assert task.obstacle is not None
    if fingerprint(task, pull, conversation) == task.obstacle.fingerprint:
        return task
    reason = "what kept the forge from merging may have been cleared"
    return project.advance(task.id, MergeResumed(head=task.pull_request.head, reason=reason))
