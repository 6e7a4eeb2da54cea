"""GitHub's merge queue."""

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.base import MergeBlocked
from orchestrator.forges.client import Json
from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.models import QueueStanding

_STANDING = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { subject: pullRequest(number: $number) {
    id mergeQueueEntry { headCommit { oid } }
    timelineItems(last: 1, itemTypes: [ADDED_TO_MERGE_QUEUE_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT]) {
      nodes { ... on RemovedFromMergeQueueEvent { reason beforeCommit { oid } } }
    }
  } }
}"""
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"


class MergeQueue(GitHubApi):
    def queue_standing(self, number: int) -> QueueStanding:
        pull = self._subject(_STANDING, number)
        if entry := pull["mergeQueueEntry"]:
            return QueueStanding(is_queued=True, group=(entry["headCommit"] or {}).get("oid"))
        last: Json = next(iter(pull["timelineItems"]["nodes"]), {})
        reason = (last.get("reason") or "no reason was given").lower().replace("_", " ")
        if not last or reason in ("merge", "merged"):  # A merge is recorded as a removal too.
            return QueueStanding()
        return QueueStanding(group=(last["beforeCommit"] or {}).get("oid"), removed_for=reason)

    def enqueue(self, number: int, head: str) -> None:
        try:
            self._graphql(_ENQUEUE, id=self._subject(_STANDING, number)["id"], head=head)
        except ForgeRefused as error:
            if not self.queue_standing(number).is_queued:
                raise MergeBlocked(error.message) from None

    def dequeue(self, number: int) -> None:
        try:
            self._graphql(_DEQUEUE, id=self._subject(_STANDING, number)["id"])
        except ForgeRefused:
            if self.queue_standing(number).is_queued:
                raise
