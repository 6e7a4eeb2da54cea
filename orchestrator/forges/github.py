"""GitHub, and GitHub Enterprise."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, urlsplit

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.text import one_line
from orchestrator.forges import github_queries as queries
from orchestrator.forges.base import DELETED_USER, MAX_LOG_BYTES, Forge
from orchestrator.forges.client import ForgeClient, Json
from orchestrator.forges.models import (
    Address,
    BranchProtection,
    CheckState,
    CiCheck,
    Comment,
    InlineComment,
    LabelEvent,
    NewLineComment,
    Pull,
    PullReview,
    Thread,
)

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_CONCLUSIONS: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "action_required": "pending",
    None: "pending",
}


class GitHub(Forge):
    page_size = ("per_page", 100)

    def __init__(self, address: Address, find_token: Callable[[], str]) -> None:
        host = urlsplit(address.url).netloc
        hosted = host == "github.com" or host.endswith(".ghe.com")
        super().__init__(
            address, ForgeClient(f"https://api.{host}" if hosted else f"{address.url}/api/v3", find_token, _HEADERS)
        )
        self._graphql_url = self.client.api.removesuffix("/v3") + "/graphql"

    @cached_property
    def me(self) -> str:
        """Asked through GraphQL, because /user refuses an app's token, such as the one that a workflow gets."""
        return str(self._graphql("query { viewer { login } }")["viewer"]["login"])

    def can_write(self, account: str) -> bool:
        try:
            found = self.client.get(f"{self._repo}/collaborators/{quote(account, safe='')}/permission")
        except ForgeRefused as error:
            if error.status == 404:
                return False
            raise
        return found["permission"] in ("admin", "write")

    def protection(self, branch: str) -> BranchProtection:
        repository, name = self.client.get(self._repo), quote(branch, safe="")
        rights, found = repository.get("permissions", {}), self.client.get(f"{self._repo}/branches/{name}")
        checks = list(found["protection"].get("required_status_checks", {}).get("contexts", ()))
        approvals, can_merge = [], rights.get("push", False)
        with suppress(ForgeRefused):  # Some plans have no rulesets.
            for rule in self._list(f"/rules/branches/{name}"):
                terms = rule.get("parameters", {})
                checks += [check["context"] for check in terms.get("required_status_checks", ())]
                approvals += [terms["required_approving_review_count"]] if rule["type"] == "pull_request" else []
                can_merge = can_merge and rule["type"] != "merge_queue"
        if found["protection"].get("enabled"):
            with suppress(ForgeRefused):  # Only an administrator may read the older kind of protection.
                classic = self.client.get(f"{self._repo}/branches/{name}/protection")
                approvals.append(
                    classic.get("required_pull_request_reviews", {}).get("required_approving_review_count", 0)
                )
        methods = {"squash": "allow_squash_merge", "merge": "allow_merge_commit"}
        return BranchProtection(
            can_push=rights.get("push", False),
            can_merge=can_merge,
            is_admin=rights.get("admin", False),
            protected=found["protected"],
            approvals=max(approvals, default=None if found["protection"].get("enabled") else 0),
            checks=tuple(dict.fromkeys(checks)),
            methods=tuple(method for method, key in methods.items() if repository.get(key, True)),
        )

    def last_label_event(self, number: int, label: str) -> LabelEvent | None:
        issue, editors = self._subject(queries.LABELLING, number), []
        for event in reversed(issue["timelineItems"]["nodes"]):
            if "label" not in event:
                editors.append(_login(event["actor"]))
            elif event["label"]["name"].casefold() == label.casefold():
                editors += [_login(issue["editor"])] if (issue["lastEditedAt"] or "") >= event["createdAt"] else []
                by = _login(event["actor"])
                return LabelEvent(
                    id=event["id"], by=by, title=issue["title"], body=issue["body"], editors=tuple(editors)
                )
        return None

    def comments(self, number: int) -> list[Comment]:
        return [_comment(node) for node in self._nodes(queries.COMMENTS, number)]

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        wanted = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        return self._pull(self.client.send("POST", f"{self._repo}/pulls", wanted))

    def set_draft(self, pull: Pull, draft: bool) -> None:
        node = self.client.get(f"{self._repo}/pulls/{pull.number}")["node_id"]
        self._graphql(queries.TO_DRAFT if draft else queries.TO_READY, id=node)

    def merge(self, number: int, head: str, method: str, message: str) -> None:
        title, _, body = message.partition("\n")
        wanted = {"sha": head, "merge_method": method, "commit_title": title, "commit_message": body.strip()}
        try:
            self.client.send("PUT", f"{self._repo}/pulls/{number}/merge", wanted)
        except ForgeRefused as error:
            if "Base branch was modified" in error.message:
                raise ForgeUnavailable("transient", "the base moved during the merge") from None
            raise

    def reviews(self, number: int) -> list[PullReview]:
        return [
            PullReview(**dict(_comment(node)), state=node["state"].lower(), commit=(node["commit"] or {}).get("oid"))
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

    def checks(self, commit: str) -> list[CiCheck]:
        # Read suites before runs. Otherwise a suite that ends between the two requests would hide the runs that it
        # added.
        suites = list(self._list(f"/commits/{commit}/check-suites", "check_suites"))
        runs = sorted(self._list(f"/commits/{commit}/check-runs", "check_runs"), key=lambda run: run["id"])
        # A workflow that is started again gets a new suite, and the runs that it cancelled stay on the commit.
        latest = {run["name"]: run["id"] for run in runs}
        current = (run for run in runs if run["conclusion"] != "cancelled" or latest[run["name"]] == run["id"])
        return [*map(_run, current), *_unfinished_workflows(suites), *self._statuses(commit, "state")]

    def output(self, check: CiCheck) -> str:
        if check.run is None:
            return check.summary
        run = self.client.get(f"{self._repo}/check-runs/{check.run}")
        notes = self.client.get(f"{self._repo}/check-runs/{check.run}/annotations", per_page=100)
        parts = [run["output"][key] for key in ("title", "summary", "text")]
        parts += [f"{note['path']}:{note['start_line']}: {note['message']}" for note in notes]
        if _is_workflow(run):
            parts.append(self.client.tail(f"{self._repo}/actions/jobs/{check.run}/logs", MAX_LOG_BYTES))
        return "\n".join(filter(None, parts))

    def rerun_once(self, failed: Sequence[CiCheck]) -> bool:
        """This is safe to repeat, because GitHub's own count of attempts shows whether a rerun has happened."""
        if any(check.run is None for check in failed):
            return False
        try:  # GitHub refuses if a check is not an Actions job, or if the token may not rerun jobs.
            jobs = [self.client.get(f"{self._repo}/actions/jobs/{check.run}") for check in failed]
            runs = [self.client.get(f"{self._repo}/actions/runs/{n}") for n in sorted({job["run_id"] for job in jobs})]
            # A workflow cannot be started again before it has ended.
            ended = [run for run in runs if run["status"] == "completed"]
            if any(entry.get("run_attempt", 1) > 1 for entry in (*jobs, *ended)):
                return False
            for run in ended:
                self.client.send("POST", f"{self._repo}/actions/runs/{run['id']}/rerun-failed-jobs", {})
        except ForgeRefused:
            return False
        return True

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
            if kind.startswith("RATE_LIMIT"):
                raise self.client.back_off(self.client.limit({}))
            if message.startswith("Something went wrong"):
                raise self.client.back_off(ForgeUnavailable("transient", f"GitHub says: {message}"))
            raise ForgeRefused(f"GitHub says: {message}", 404 if kind == "NOT_FOUND" else 0)
        return answer["data"]


def _login(actor: Json) -> str:
    """A login as the REST API spells it. Without `[bot]`, an app could pass for the person of the same name."""
    if actor is None:
        return DELETED_USER
    return f"{actor['login'].removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else str(actor["login"])


def _comment(node: Json) -> Comment:
    return Comment(
        id=int(node["fullDatabaseId"]),
        author=_login(node["author"]),
        body=node["body"],
        created=node["createdAt"],
        url=node["url"],
        minimized=node["isMinimized"],
    )


def _inline(node: Json) -> InlineComment:
    return InlineComment(
        **dict(_comment(node)),
        review=(node["pullRequestReview"] or {}).get("fullDatabaseId"),
        original_commit=(node["originalCommit"] or {}).get("oid"),
        diff_hunk=node["diffHunk"],
    )


def _run(run: Json) -> CiCheck:
    return CiCheck(
        name=run["name"],
        state=_CONCLUSIONS.get(run["conclusion"], "failed"),
        summary=run["output"]["title"] or run["conclusion"] or run["status"],
        url=run["html_url"] or "",
        run=run["id"],
    )


def _unfinished_workflows(suites: list[Json]) -> Iterator[CiCheck]:
    """Checks for workflows that are still running or could not start, which check runs alone do not show.

    A job that waits for another has no run yet. Only Actions suites count, because other apps get a suite even if they
    never report.
    """
    for suite in filter(_is_workflow, suites):
        if suite["conclusion"] in ("startup_failure", "failure") and not suite["latest_check_runs_count"]:
            yield CiCheck(
                name="GitHub Actions", state="failed", summary="a workflow could not start; is its file valid?"
            )
        elif _CONCLUSIONS.get(suite["conclusion"]) == "pending":
            yield CiCheck(name="GitHub Actions", state="pending", summary="a workflow has not finished")


def _is_workflow(run_or_suite: Json) -> bool:
    return (run_or_suite["app"] or {}).get("slug") == "github-actions"
