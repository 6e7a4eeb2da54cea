"""The double's issues, labels and comments."""

from tests.forges.github_state import No, State, public, route


class Issues(State):
    def __init__(self, folder):
        super().__init__(folder)
        self.labels = ["agent-flow"]

    @route("GET", "/labels")
    def list_labels(self, who):
        return 200, [{"name": name} for name in self.labels]

    @route("GET", "/issues")
    def list_issues(self, who, state, labels=None, since=""):
        wanted = (
            i for i in reversed(self.issues.values()) if state in ("all", i["state"]) and i["updated_at"] >= since
        )
        return 200, [public(i) for i in wanted if labels is None or {"name": labels} in i["labels"]]

    @route("POST", "/issues")
    def open_issue(self, who, title, body=None):
        if not title:
            raise No(422, "Validation Failed")
        number = len(self.issues) + 1
        issue = self.record(who, number=number, title=title, body=body or None, state="open", updated_at=self.now())
        self.issues[number] = issue | {"labels": [], "_comments": [], "_events": [], "_edited": (None, None)}
        return 201, public(self.issues[number])

    @route("GET", "/issues/{issue_number}")
    def issue(self, who, number):
        if number not in self.issues:
            raise No(404, "Not Found")
        return 200, public(self.issues[number])

    @route("PATCH", "/issues/{issue_number}")
    def edit_issue(self, who, number, **fields):
        if "body" in fields:
            self.issues[number]["_edited"] = (self.now(), who)
        if "title" in fields:
            self.issues[number]["_events"].append(self.record(who))
        self.touch(number, **fields)
        return self.issue(who, number)

    @route("POST", "/issues/{issue_number}/labels")
    def label(self, who, number, labels):
        issue = self.issues[number]
        issue["_events"] += [self.record(who, label={"name": name}, created_at=self.now()) for name in labels]
        self.touch(number, labels=issue["labels"] + [{"name": name} for name in labels])
        return 200, issue["labels"]

    @route("DELETE", "/issues/{issue_number}/labels/{name}")
    def unlabel(self, who, number, name):
        self.touch(number, labels=[label for label in self.issues[number]["labels"] if label["name"] != name])
        return 200, self.issues[number]["labels"]

    @route("POST", "/issues/{issue_number}/comments")
    def comment(self, who, number, body):
        if len(body) > 65536:
            raise No(422, "Body is too long")
        self.issues[number]["_comments"].append(comment := self.record(who, body=body, created_at=self.now()))
        self.touch(number)
        return 201, comment

    @route("PATCH", "/issues/comments/{comment_id}")
    def edit_comment(self, who, wanted, body):
        number, comment = next((n, c) for n, i in self.issues.items() for c in i["_comments"] if c["id"] == wanted)
        assert comment["user"]["login"] == who, "that is somebody else's comment"
        comment["body"] = body
        self.touch(number)
        return 200, comment
