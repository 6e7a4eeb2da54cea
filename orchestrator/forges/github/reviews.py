"""Reviews of a pull request, and their threads."""

from collections.abc import Iterator

from orchestrator.forges.client import Json
from orchestrator.forges.github import queries
from orchestrator.forges.github.api import GitHubApi, comment_of
from orchestrator.forges.models import (
    InlineComment,
    NewLineComment,
    PullReview,
    Thread,
)


class Reviews(GitHubApi):
    def reviews(self, number: int) -> list[PullReview]:
        return [
            PullReview(**dict(comment_of(node)), state=node["state"].lower(), commit=(node["commit"] or {}).get("oid"))
            for node in self._nodes(queries.REVIEWS, number)
            if node["state"] != "PENDING"
        ]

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
            )
            for node in self._nodes(queries.THREADS, number)
            if (comments := tuple(self._comments_of(node)))
        ]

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
    return InlineComment(
        **dict(comment_of(node)),
        review=(node["pullRequestReview"] or {}).get("fullDatabaseId"),
        original_commit=(node["originalCommit"] or {}).get("oid"),
        diff_hunk=node["diffHunk"],
    )
