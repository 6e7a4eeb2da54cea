"""Issues: their labels, edits and comments."""

from orchestrator.forges.github import queries
from orchestrator.forges.github.api import GitHubApi, comment_of, login_of
from orchestrator.forges.models import (
    Comment,
    LabelEvent,
)


class Issues(GitHubApi):
    def last_label_event(self, number: int, label: str) -> LabelEvent | None:
        issue, editors = self._subject(queries.LABELLING, number), []
        for event in reversed(issue["timelineItems"]["nodes"]):
            if "label" not in event:
                editors.append(login_of(event["actor"]))
            elif event["label"]["name"].casefold() == label.casefold():
                editors += [login_of(issue["editor"])] if (issue["lastEditedAt"] or "") >= event["createdAt"] else []
                by = login_of(event["actor"])
                return LabelEvent(
                    id=event["id"], by=by, title=issue["title"], body=issue["body"], editors=tuple(editors)
                )
        return None

    def comments(self, number: int) -> list[Comment]:
        return [comment_of(node) for node in self._nodes(queries.COMMENTS, number)]
