"""The double's state as GitHub's GraphQL schema shows it."""

import zlib

from tests.forges.github_state import No


def root(state, who):
    def subject(known):
        def find(info, number):
            if number not in known:
                raise No(404, f"Could not resolve to an issue or pull request with the number of {number}.")
            return _pull(state, number) if number in state.pulls else _issue(state, number)

        return find

    def threads():
        return {thread["id"]: (pull, thread) for pull in state.pulls.values() for thread in pull["_threads"]}

    def drafting(draft):
        def mutate(info, input):
            number = int(input["pullRequestId"].removeprefix("PR_"))
            state.pulls[number]["draft"] = draft
            state.touch(number)
            return {}

        return mutate

    def resolve(info, input):
        threads()[input["threadId"]][1]["resolved"] = True
        return {}

    def enqueue(info, input):
        state.enqueue(who, int(input["pullRequestId"].removeprefix("PR_")), input.get("expectedHeadOid"))
        return {}

    def dequeue(info, input):
        state.dequeue(int(input["id"].removeprefix("PR_")), "manual")
        return {}

    subjects = {"issue": state.issues, "issueOrPullRequest": state.issues, "pullRequest": state.pulls}
    return {
        "viewer": {"login": who, "databaseId": zlib.crc32(who.encode()) % 10**8},
        "repository": {name: subject(known) for name, known in subjects.items()} | _branch_rules(state, who),
        "node": lambda info, id: _thread(state, *threads()[id]),
        "resolveReviewThread": resolve,
        "enqueuePullRequest": enqueue,
        "dequeuePullRequest": dequeue,
        "convertPullRequestToDraft": drafting(True),
        "markPullRequestReadyForReview": drafting(False),
    }


def _branch_rules(state, who):
    """Schemas `Ref` and `RefUpdateRule`: non-admins can read it, and it holds only the rules that bind the viewer."""
    classic = {rule["type"]: rule.get("parameters", {}) for rule in state.classic if who != "maintainer"}
    reviews = classic.get("pull_request", {})
    rule = {
        "requiredApprovingReviewCount": reviews.get("required_approving_review_count"),
        "requiresConversationResolution": reviews.get("required_review_thread_resolution", False),
        "requiresLinearHistory": "required_linear_history" in classic,
        "requiresSignatures": "required_signatures" in classic,
    }
    queues = (
        {"configuration": {"mergeMethod": terms["merge_method"], "mergingStrategy": terms["grouping_strategy"]}}
        for terms in state.terms("merge_queue")
    )
    return {"ref": {"refUpdateRule": rule if classic else None}, "mergeQueue": next(queues, None)}


def _connection(make_nodes):
    def page(info, first=None, last=None, after=None, **filters):
        assert 1 <= (first or last or 0) <= 100, "a connection needs `first` or `last`, of at most 100"
        nodes, start = make_nodes(), int(after or 0)
        if last:
            return {"nodes": nodes[-last:]}
        more = {"hasNextPage": len(nodes) > start + first, "endCursor": str(start + first)}
        return {"nodes": nodes[start : start + first], "pageInfo": more, "totalCount": len(nodes)}

    return page


def _actor(login):
    kind = "Bot" if login and login.endswith("[bot]") else "User"
    return login and {"__typename": kind, "login": login.removesuffix("[bot]")}


def _said(record):
    return {
        "fullDatabaseId": str(record["id"]),
        "author": _actor(record["user"]["login"]),
        "body": record["body"],
        "createdAt": record.get("created_at") or record.get("_begun_at") or record["submitted_at"],
        "url": record["html_url"],
        "isMinimized": record.get("_minimized", False),
    }


def _event(event):
    kind = "LabeledEvent" if "label" in event else "RenamedTitleEvent"
    known = {"id": f"LE_{event['id']}", "createdAt": event.get("created_at"), "label": event.get("label")}
    return {"__typename": kind, "actor": _actor(event["user"]["login"]), **known}


def _issue(state, number):
    issue = state.issues[number]
    return {
        "__typename": "Issue",
        "title": issue["title"],
        "body": issue["body"] or "",
        "bodyHTML": lambda info: state.rendered(issue["body"] or ""),
        "lastEditedAt": issue["_edited"][0],
        "editor": _actor(issue["_edited"][1]),
        "comments": _connection(lambda: [_said(comment) for comment in issue["_comments"]]),
        "timelineItems": _connection(lambda: [_event(event) for event in issue["_events"]]),
    }


def _pull(state, number):
    pull = state.pulls[number]
    # A review is begun at `createdAt`, which orders the list, and made at `submittedAt` (schema `PullRequestReview`).
    reviews = [
        _said(r) | {"state": r["state"], "commit": {"oid": r["commit_id"]}, "submittedAt": r["submitted_at"]}
        for r in pull["_reviews"]
    ]
    reviews.sort(key=lambda review: review["createdAt"])
    entry = pull.get("_entry")
    return _issue(state, number) | {
        "__typename": "PullRequest",
        "id": pull["node_id"],
        "mergeQueueEntry": entry and {"headCommit": entry["group"] and {"oid": entry["group"]}},
        "timelineItems": _connection(lambda: pull.get("_queue_events", [])),
        "reviews": lambda info, states=None, **paging: _connection(
            lambda: [review for review in reviews if review["state"] in (states or [review["state"]])]
        )(info, **paging),
        "reviewThreads": _connection(lambda: [_thread(state, pull, thread) for thread in pull["_threads"]]),
    }


def _thread(state, pull, thread):
    commits = (thread["commit"], pull["head"]["sha"])
    outdated = len(set(commits)) > 1 and bool(state.git("diff", *commits, "--", thread["path"]))
    place = {"state": "SUBMITTED", "diffHunk": thread["hunk"], "originalCommit": {"oid": thread["commit"]}}
    reviews = {r["id"]: {"fullDatabaseId": str(r["id"]), "submittedAt": r["submitted_at"]} for r in pull["_reviews"]}
    comments = [_said(c) | place | {"pullRequestReview": reviews[c["review"]]} for c in thread["comments"]]
    return {
        "__typename": "PullRequestReviewThread",
        "id": thread["id"],
        "path": thread["path"],
        "line": None if outdated else thread["line"],
        "startLine": None if outdated else thread.get("start_line"),
        "originalLine": thread["line"],
        "originalStartLine": thread.get("start_line"),
        "diffSide": thread.get("side", "RIGHT"),
        "isResolved": thread["resolved"],
        "isOutdated": outdated,
        "comments": _connection(lambda: comments),
    }
