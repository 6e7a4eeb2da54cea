"""Where GitHub's REST and GraphQL APIs are, and how to ask the second."""

from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.text import one_line
from orchestrator.forges.base import DELETED_USER, Forge
from orchestrator.forges.client import ForgeClient, Json
from orchestrator.forges.models import (
    Address,
    Comment,
)

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class GitHubApi(Forge):
    page_size = ("per_page", 100)

    def __init__(self, address: Address, find_token: Callable[[], str]) -> None:
        api = f"https://api.{urlsplit(address.url).netloc}" if address.is_hosted_by_github else f"{address.url}/api/v3"
        super().__init__(address, ForgeClient(api, find_token, _HEADERS))
        self._graphql_url = self.client.api.removesuffix("/v3") + "/graphql"

    def _nodes(self, query: str, number: int) -> Iterator[Json]:
        page = self._subject(query, number)["page"]
        yield from page["nodes"]
        while page["pageInfo"]["hasNextPage"]:
            page = self._subject(query, number, after=page["pageInfo"]["endCursor"])["page"]
            yield from page["nodes"]

    def _subject(self, query: str, number: int, **more: str) -> Json:
        owner, _, name = self.address.repo.partition("/")
        return self._graphql(query, owner=owner, name=name, number=number, **more)["repository"]["subject"]

    def _graphql(self, query: str, **variables: str | int) -> Json:
        """Run a query. GraphQL reports errors in the body, with HTTP status 200."""
        answer = self.client.send("POST", self._graphql_url, {"query": query, "variables": variables})
        for error in answer.get("errors") or ():
            kind, message = error.get("type", ""), one_line(error["message"], 500)
            if message.startswith("Something went wrong"):
                raise self.client.back_off(ForgeUnavailable("transient", f"GitHub says: {message}"))
            raise ForgeRefused(f"GitHub says: {message}", 404 if kind == "NOT_FOUND" else 0)
        return answer["data"]


def login_of(actor: Json) -> str:
    """A login as the REST API spells it. Without `[bot]`, an app could pass for the person of the same name."""
    if actor is None:
        return DELETED_USER
    return f"{actor['login'].removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else str(actor["login"])


def comment_of(node: Json) -> Comment:
    return Comment(
        id=int(node["fullDatabaseId"]),
        author=login_of(node["author"]),
        body=node["body"],
        created=node["createdAt"],
        url=node["url"],
        minimized=node["isMinimized"],
    )
