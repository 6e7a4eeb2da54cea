"""What only GitHub's GraphQL API tells: who edited an issue, what is minimized, and which threads are resolved."""

from collections.abc import Iterable

_AUTHOR = "author { __typename login }"
_COMMENT_FIELDS = f"fullDatabaseId {_AUTHOR} body createdAt url isMinimized"
_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_ITS_REVIEW = "pullRequestReview { fullDatabaseId submittedAt }"
_INLINE_FIELDS = f"{_COMMENT_FIELDS} state diffHunk originalCommit {{ oid }} {_ITS_REVIEW}"
_INLINE = f"{_PAGE_INFO} nodes {{ {_INLINE_FIELDS} }}"


def _issue_query(subject: str, fields: str, variables: str = ", $after: String") -> str:
    return f"""query($owner: String!, $name: String!, $number: Int!{variables}) {{
      repository(owner: $owner, name: $name) {{ subject: {subject}(number: $number) {{ {fields} }} }}
    }}"""


def _page_of(connection: str, fields: str) -> str:
    return f"page: {connection}(first: 100, after: $after) {{ {_PAGE_INFO} nodes {{ {fields} }} }}"


def review_counts(numbers: Iterable[int]) -> str:
    made = "made: reviews(first: 1, states: [APPROVED, CHANGES_REQUESTED, COMMENTED]) { totalCount }"
    dismissed = "dismissed: reviews(first: 1, states: [DISMISSED]) { totalCount }"
    pulls = " ".join(f"pull{number}: pullRequest(number: {number}) {{ {made} {dismissed} }}" for number in numbers)
    return f"query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {pulls} }} }}"


_COMMENTS_PAGE = _page_of("comments", _COMMENT_FIELDS)
COMMENTS = _issue_query(
    "issueOrPullRequest",
    f"... on Issue {{ {_COMMENTS_PAGE} }} ... on PullRequest {{ {_COMMENTS_PAGE} }}",
)
REVIEWS = _issue_query("pullRequest", _page_of("reviews", f"{_COMMENT_FIELDS} state submittedAt commit {{ oid }}"))
THREADS = _issue_query(
    "pullRequest",
    _page_of(
        "reviewThreads",
        "id path line startLine originalLine originalStartLine diffSide isResolved isOutdated "
        f"comments(first: 50) {{ {_INLINE} }}",
    ),
)
REST_OF_THREAD = f"""query($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{ comments(first: 100, after: $after) {{ {_INLINE} }} }} }}
}}"""
# This is one query, so that the text and its history are read at the same moment.
LABELLING = _issue_query(
    "issue",
    """title body lastEditedAt editor { __typename login }
    timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes {
      ... on LabeledEvent { id createdAt actor { __typename login } label { name } }
      ... on RenamedTitleEvent { actor { __typename login } }
    } }""",
    variables="",
)
RENDERED_BODY = _issue_query("issue", "bodyHTML", variables="")
TO_DRAFT = "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
TO_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
