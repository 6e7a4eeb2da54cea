"""Reviews of a pull request, and their threads."""

from collections.abc import Iterator, Sequence

from orchestrator.forges.client import Json
from orchestrator.forges.github import queries
from orchestrator.forges.github.api import GitHubApi, comment_of
from orchestrator.forges.models import (
    InlineComment,
    NewLineComment,
    PullReview,
    Thread,
)

_PULLS_IN_A_QUERY = 100


class Reviews(GitHubApi):
    def reviews(self, number: int) -> list[PullReview]:
        """GitHub lists them as they were begun, which may be days before anybody else could read them."""
        reviews = (
            PullReview(
                **dict(comment_of(node).but(created=node["submittedAt"] or node["createdAt"])),
                state=node["state"].lower(),
                commit=(node["commit"] or {}).get("oid"),
            )
            for node in self._nodes(queries.REVIEWS, number)
            if node["state"] != "PENDING"
        )
        return sorted(reviews, key=lambda review: (review.created, review.id))

    def review_stamps(self, numbers: Sequence[int]) -> dict[int, object]:
        owner, _, name = self.address.repo.partition("/")
        stamps: dict[int, object] = {}
        for start in range(0, len(numbers), _PULLS_IN_A_QUERY):
            some = numbers[start : start + _PULLS_IN_A_QUERY]
            found = self._graphql(queries.review_counts(some), owner=owner, name=name)["repository"]
            stamps |= {number: found[f"pull{number}"] for number in some}
        return stamps

    def threads(self, number: int) -> list[Thread]:
        return [
            Thread(
                path=node["path"],
                line=node["line"],
                start_line=node["startLine"],
                original_line=node["originalLine"],
                original_start_line=node["originalStartLine"],
                on_old_side=node["diffSide"] == "LEFT",
                resolved=node["isResolved"],
                outdated=node["isOutdated"],
                comments=comments,
                id=node["id"],
            )
            for node in self._nodes(queries.THREADS, number)
            if (comments := tuple(self._comments_of(node)))
        ]

    def resolve_thread(self, thread: Thread) -> None:
        self._graphql(queries.RESOLVE, id=thread.id)

    def _comments_of(self, thread: Json) -> Iterator[InlineComment]:
        page = thread["comments"]
        while True:
            yield from (_inline(node) for node in page["nodes"] if node["state"] != "PENDING")
            if not page["pageInfo"]["hasNextPage"]:
                return
            rest = self._graphql(queries.REST_OF_THREAD, id=thread["id"], after=page["pageInfo"]["endCursor"])
            page = rest["node"]["comments"]

    def _line_comment_json(self, note: NewLineComment) -> Json:
        span = (
            {"start_line": note.start_line, "start_side": "RIGHT"} if (note.start_line or note.line) < note.line else {}
        )
        return {"path": note.path, "body": note.body, "line": note.line, "side": "RIGHT", **span}


def _inline(node: Json) -> InlineComment:
    review = node["pullRequestReview"] or {}
    return InlineComment(
        **dict(comment_of(node).but(created=max(node["createdAt"], review.get("submittedAt") or ""))),
        review=review.get("fullDatabaseId"),
        original_commit=(node["originalCommit"] or {}).get("oid"),
        diff_hunk=node["diffHunk"],
    )
