"""An operator's comments on lines of a task's commit, in the form that a maintainer's have on a forge."""

from collections.abc import Sequence

from pydantic import ConfigDict

from orchestrator.domain.errors import SetupError
from orchestrator.domain.forge import Feedback
from orchestrator.domain.model import Model
from orchestrator.domain.reports import Line
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import is_blank, one_line, printable, unix_lines
from orchestrator.project.project import Project
from orchestrator.views.phrases import without_email

MAX_COMMENTS = 100
MAX_COMMENT_CHARACTERS = 16_000


class LineComment(Model):
    model_config = ConfigDict(extra="forbid")

    file: str
    text: str
    line: Line | None = None
    """In the commit's version of the file. With none, the comment is about the file, or about a `removed` line."""
    removed: str | None = None
    """The text of a line that the commit no longer has."""


def as_feedback(project: Project, task: Task, comments: Sequence[LineComment]) -> tuple[Feedback, ...]:
    """For comments on the task's present commit. Each insists, as one in a review that requests changes does."""
    if len(comments) > MAX_COMMENTS:
        raise SetupError("usage", f"At most {MAX_COMMENTS} comments can be sent at once.")
    project.host.fetch_branch(task)
    author, mask = without_email(project.operator), project.secrets().mask
    return tuple(
        Feedback(
            keys=(),
            author=author,
            text=mask(_text(comment)),
            where=mask(f"{author} wrote this on {_place(project, task, comment)}"),
            insists=True,
            file=comment.file,
            line=comment.line,
        )
        for comment in comments
    )


def _text(comment: LineComment) -> str:
    if is_blank(comment.text):
        raise SetupError("usage", f"The comment on {one_line(comment.file)} is empty.")
    if len(comment.text) > MAX_COMMENT_CHARACTERS:
        raise SetupError("usage", f"A comment may have {MAX_COMMENT_CHARACTERS:,} characters at most.")
    return printable(unix_lines(comment.text)).strip()


def _place(project: Project, task: Task, comment: LineComment) -> str:
    change, name = task.current_change, one_line(comment.file)
    content, commit = project.private_git.text(change.head, comment.file), change.head[:12]
    if comment.line is not None:
        lines = content.removesuffix("\n").split("\n") if content else []
        if comment.line > len(lines):
            raise SetupError("usage", f"Commit {commit} has no line {comment.line} in {name}.")
        return f"line {comment.line} of {commit}: {one_line(lines[comment.line - 1], 300)}"
    if comment.removed is not None:
        return f"a line that {commit} no longer has: {one_line(comment.removed, 300)}"
    if content is None and all(file.path != comment.file for file in change.classification.files):
        raise SetupError("usage", f"Commit {commit} has no file {name}.")
    return f"the whole file, in {commit}."
