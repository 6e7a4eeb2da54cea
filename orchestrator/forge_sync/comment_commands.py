"""`/agent-flow` comments and approving reviews. Each runs the same command as the command line would, only once."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from orchestrator.actions import tasks
from orchestrator.actions.commands.base import CommentSyntax
from orchestrator.actions.commands.table import COMMANDS, Approve, Resolve
from orchestrator.core.guards import PART_IS_MERGING
from orchestrator.core.state_machine import Stale
from orchestrator.domain import markdown
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.events import Approved, Declined
from orchestrator.domain.facts import StopCommand
from orchestrator.domain.forge import Reply
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.conversation import ForgeConversation, PlacedComment, follows, key_of, order
from orchestrator.forge_sync.issues import as_shown
from orchestrator.forge_sync.templates import question_key
from orchestrator.forges import posting
from orchestrator.forges.models import Comment
from orchestrator.project.project import Project

_COMMAND = re.compile(r"(?is)\s*/agent-flow(?:\s+(?P<verb>\S+)(?P<rest>.*)|\s*)")
_SYNTAX = {name: command.entry.comment for name, command in COMMANDS.items() if command.entry.comment}
_STOPS = ("rework", "hold", "cancel")
_BEFORE_APPROVAL = ("publishing", "ci", "triage")
_SHORTEST_HEAD = 7


@dataclass(frozen=True)
class CommentCommand:
    verb: str
    rest: str
    has_flag: bool = False

    @property
    def word(self) -> str:
        """Its first argument."""
        words = self.rest.removeprefix("--head").split()
        return words[0].strip("`.,:") if words else ""

    def arguments(self, syntax: CommentSyntax) -> dict[str, object]:
        text = "".join(self.rest.split(maxsplit=1)[1:]) if syntax.word else self.rest
        # People who know the command line write `-m "…"` here too.
        if quoted := re.fullmatch(r"""(?s)(?:-m|--message)\s+(["']?)(.*)\1""", text):
            text = quoted[2]
        values = ((syntax.word, self.word), (syntax.text, text), (syntax.flag, self.has_flag))
        return {name: value for name, value in values if name}


def parse(body: str) -> CommentCommand | None:
    """The first line that begins with `/agent-flow`, and all that follows it. Quotes and code give no commands."""
    if "/agent-flow" not in body.lower():
        return None
    text = as_shown(body)
    lines = text.split("\n")
    for token in markdown.blocks(text):
        if token.type == "paragraph_open" and token.level == 0 and token.map:
            for number in range(*token.map):
                if _COMMAND.fullmatch(lines[number]) and (found := _COMMAND.fullmatch("\n".join(lines[number:]))):
                    return _command((found["verb"] or "").lower().rstrip(".:,"), (found["rest"] or "").strip())
    return None


def _command(verb: str, rest: str) -> CommentCommand:
    """A flag counts before the first word or just after it. Anywhere else it is part of the text."""
    flag = _SYNTAX[verb].flag if verb in _SYNTAX else None
    plain, flags = re.subn(rf"\A(\S+\s+)??--{flag}(?:\s+|\Z)", r"\1", rest) if flag else (rest, 0)
    return CommentCommand(verb, plain.strip(), bool(flags))


def run_commands(project: Project, task: Task, conversation: ForgeConversation) -> Task:
    """Run each new command from a maintainer, oldest first."""
    for said in sorted(conversation.everything(), key=lambda said: order(said.comment)):
        command = parse(said.comment.body)
        if command is None or task.is_closed or not conversation.is_unhandled(said.comment):
            continue
        if command.verb == "approve" and task.phase in _BEFORE_APPROVAL and _names_head(command.word, task):
            continue  # It is early, not wrong. It is read again once the task waits for approval.
        task = _as_its_author(project, task, conversation, said, partial(_run, task, command, said, conversation))
    return task


def take_approval(project: Project, task: Task, conversation: ForgeConversation) -> Task:
    """Act on a new approving review of the recorded head, for a task that waits for approval."""
    pull = task.pull_request
    approvals = [
        r for r in conversation.latest_reviews() if r.state == "approved" and r.commit in (pull.head, pull.tip)
    ]
    for review in filter(conversation.is_unhandled, approvals):
        approve = partial(_approve, task, Approved(head=pull.head, review=review.id), review, conversation)
        task = _as_its_author(project, task, conversation, PlacedComment(review, pull.number), approve)
        if task.phase == "merging":
            break
    return task


def approvers(conversation: ForgeConversation) -> tuple[str, ...]:
    """The accounts with an `approve` comment that has not been deleted, or a review that has not been dismissed."""
    comments = (said.comment for said in conversation.everything() if _verb(said.comment) == "approve")
    reviews = (review for review in conversation.latest_reviews() if review.state == "approved")
    return tuple(dict.fromkeys(comment.author for comment in (*comments, *reviews)))


def is_told_to_stop(conversation: ForgeConversation) -> bool:
    """Whether a maintainer's `rework`, `hold` or `cancel` has yet to be run."""
    return any(_verb(s.comment) in _STOPS and conversation.is_unhandled(s.comment) for s in conversation.everything())


def _verb(comment: Comment) -> str | None:
    return command.verb if (command := parse(comment.body)) else None


def _as_its_author(
    project: Project,
    task: Task,
    conversation: ForgeConversation,
    said: PlacedComment,
    action: Callable[[Project], Task],
) -> Task:
    """A refusal is recorded too. Otherwise the comment would take effect later, as soon as it happened to apply."""
    key = key_of(said.comment)
    operator = project.acting_as(conversation.writers.actor(said.comment.author), once=key)
    try:
        return action(operator)
    except (Refused, SetupError) as error:
        if isinstance(error, SetupError) and error.code != "usage":
            raise
        is_merging = error.code == PART_IS_MERGING or project.store.task(task.id).merge_has_begun
        if is_merging and _verb(said.comment) in _STOPS:
            raise Stale("the command stays unanswered, so that the merge step finds it and stops") from None
        reply = Reply(key=key, place=said.place, text=error.message)
        return operator.advance(task.id, Declined(actor=operator.operator, reply=reply))


def _run(
    task: Task, written: CommentCommand, said: PlacedComment, conversation: ForgeConversation, operator: Project
) -> Task:
    """Two commands need more than their arguments: `decide` must know where they come in the conversation."""
    if written.verb not in _SYNTAX:
        usages = (f"`{f'{name} {syntax.usage}'.strip()}`" for name, syntax in _SYNTAX.items())
        raise SetupError("usage", f"The commands are {', '.join(usages)}.")
    command = COMMANDS[written.verb].model_validate({"task_id": task.id} | written.arguments(_SYNTAX[written.verb]))
    if isinstance(command, Approve):
        head = task.head if _names_head(command.head, task) else command.head
        return _approve(task, Approved(head=head), said.comment, conversation, operator)
    if isinstance(command, Resolve):
        is_early = not _follows_the_question(task, said, conversation)
        return tasks.resolve(
            operator, task.id, command.option, command.message, epoch=task.epoch, predates_question=is_early
        )
    after: Task = command.run(operator)
    return after


def _approve(task: Task, event: Approved, comment: Comment, conversation: ForgeConversation, operator: Project) -> Task:
    maintainer = conversation.writers.maintainer(comment.author)
    event = event.but(maintainer=maintainer, later_stop=_stop_after(comment, conversation))
    return tasks.record_approval(operator, task, event)


def _stop_after(approval: Comment, conversation: ForgeConversation) -> StopCommand | None:
    for later in (said.comment for said in conversation.everything()):
        verb = _verb(later)
        if verb and verb in _STOPS and follows(later, approval) and conversation.is_maintainers(later):
            return StopCommand(by=later.author, verb=verb)
    return None


def _names_head(word: str, task: Task) -> bool:
    return len(word) >= _SHORTEST_HEAD and (task.head or "").startswith(word.lower())


def _follows_the_question(task: Task, said: PlacedComment, conversation: ForgeConversation) -> bool:
    question = posting.find_own_post(
        conversation.forge, (*conversation.on_issue, *conversation.on_pull), question_key(task)
    )
    return question is not None and order(question) < order(said.comment)
