"""`/agent-flow` comments and approving reviews. Each calls the action that the command line calls, once."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from orchestrator.actions import tasks
from orchestrator.core.state_machine import Stale
from orchestrator.domain import markdown
from orchestrator.domain.approvals import Approval, Maintainer
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.events import Declined
from orchestrator.domain.forge import Reply
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.conversation import ForgeConversation, Said, follows, key_of, order
from orchestrator.forge_sync.issues import as_shown
from orchestrator.forge_sync.templates import question_key
from orchestrator.forges import posting
from orchestrator.forges.models import Comment, PullReview
from orchestrator.project.project import Project

_COMMAND = re.compile(r"(?is)\s*/agent-flow(?:\s+(?P<verb>\S+)(?P<rest>.*)|\s*)")
_USAGE = "The commands are `approve SHA`, `rework TEXT`, `resolve OPTION TEXT`, `dismiss F1 TEXT`, `hold`, `cancel`."
_ALWAYS = re.compile(r"\A(\S+\s+)??--always(?:\s+|\Z)")
"""Before the finding or just after it. Anywhere else it is part of the reason."""
_STOPS = ("rework", "hold", "cancel")
_BEFORE_THE_GATE = ("publishing", "ci", "triage")


@dataclass(frozen=True)
class Command:
    verb: str
    rest: str
    always: bool = False

    @property
    def word(self) -> str:
        """Its first argument."""
        words = self.rest.removeprefix("--head").split()
        return words[0].strip("`.,:") if words else ""

    def message(self, *, after_word: bool = False) -> str:
        """People who know the command line write `-m "…"` here too."""
        text = "".join(self.rest.split(maxsplit=1)[1:]) if after_word else self.rest
        flagged = re.fullmatch(r"""(?s)(?:-m|--message)\s+(["']?)(.*)\1""", text)
        return flagged[2] if flagged else text


def parse(body: str) -> Command | None:
    """The first line of plain prose that begins with it, and all that follows. Quotes and code give no commands."""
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


def _command(verb: str, rest: str) -> Command:
    plain, always = _ALWAYS.subn(r"\1", rest) if verb == "dismiss" else (rest, 0)
    return Command(verb, plain.strip(), bool(always))


def obey(project: Project, task: Task, conversation: ForgeConversation) -> Task:
    for said in sorted(conversation.everything(), key=lambda said: order(said.comment)):
        command = parse(said.comment.body)
        if command is None or task.is_closed or not conversation.is_news(said.comment):
            continue
        # Such an approval is neither refused nor recorded. It is read again when the task reaches the gate.
        if not (command.verb == "approve" and task.phase in _BEFORE_THE_GATE and _names_head(command, task)):
            task = _as_its_author(project, task, conversation, said, partial(_act, task, command, said, conversation))
    return task


def take_approval(project: Project, task: Task, conversation: ForgeConversation) -> Task:
    """For a task at the gate, whose pull request is still at the head that we recorded."""
    pull = task.pull_request
    approvals = [r for r in conversation.stances() if r.state == "approved" and r.commit == pull.head]
    for review in filter(conversation.is_news, approvals):
        task = _as_its_author(
            project, task, conversation, Said(review, pull.number), partial(_approve, task, review, conversation)
        )
        if task.phase == "merging":
            break
    return task


def still_stands(approval: Approval, conversation: ForgeConversation) -> bool:
    """One that was given on the forge may since have been dismissed or deleted there."""
    if not isinstance(approval.approver, Maintainer):
        return True
    spoken = (said.comment for said in conversation.everything() if _verb(said.comment) == "approve")
    given = (*spoken, *(review for review in conversation.stances() if review.state == "approved"))
    return any(comment.author == approval.approver.account for comment in given)


def is_told_to_stop(conversation: ForgeConversation) -> bool:
    """By a command that has yet to be obeyed."""
    return any(_verb(s.comment) in _STOPS and conversation.is_news(s.comment) for s in conversation.everything())


def _verb(comment: Comment) -> str | None:
    return command.verb if (command := parse(comment.body)) else None


def _refuse_if_overtaken(approval: Comment, conversation: ForgeConversation) -> None:
    for later in (said.comment for said in conversation.everything()):
        if (verb := _verb(later)) in _STOPS and follows(later, approval) and conversation.is_maintainers(later):
            raise Refused("not_applicable", f"{later.author} has said `{verb}` since. To go ahead, approve again.")


def _approve(task: Task, review: PullReview, conversation: ForgeConversation, operator: Project) -> Task:
    _refuse_if_overtaken(review, conversation)
    if review.id in task.pull_request.earlier_reviews:
        problem = f"This approval came before {task.pull_request.head[:12]} had been checked and recorded."
        raise Refused("stale_head", f"{problem} If that commit is what you want, approve again.")
    return tasks.approve(operator, task.id, task.pull_request.head, conversation.writers.maintainer(review.author))


def _as_its_author(
    project: Project, task: Task, conversation: ForgeConversation, said: Said, action: Callable[[Project], Task]
) -> Task:
    """A refusal is recorded like a success, or the words would take effect as soon as they happened to apply."""
    key = key_of(said.comment)
    operator = project.acting_as(conversation.writers.actor(said.comment.author), once=key)
    try:
        return action(operator)
    except (Refused, SetupError) as error:
        if isinstance(error, SetupError) and error.code != "usage":
            raise
        is_merging = error.code == tasks.PART_IS_MERGING or project.store.task(task.id).phase == "merging"
        if is_merging and _verb(said.comment) in _STOPS:
            raise Stale("it stays unanswered, so that the merge step finds it and gives way") from None
        reply = Reply(key=key, place=said.place, text=error.message)
        return operator.advance(task.id, Declined(actor=operator.operator, reply=reply))


def _act(task: Task, command: Command, said: Said, conversation: ForgeConversation, operator: Project) -> Task:
    match command.verb:
        case "approve":
            if not _names_head(command, task):
                at = f"The task is at {task.head[:12]}." if task.head else "There is no commit yet."
                raise Refused("stale_head", f"An approval names the current commit, by 7 digits or more. {at}")
            _refuse_if_overtaken(said.comment, conversation)
            return tasks.approve(operator, task.id, command.word, conversation.writers.maintainer(said.comment.author))
        case "rework":
            return tasks.rework(operator, task.id, command.message())
        case "resolve":
            if task.escalation and not _follows_the_question(task, said, conversation):
                raise Refused("not_applicable", "It was written before the present question. Answer that one.")
            return tasks.resolve(operator, task.id, command.word, command.message(after_word=True))
        case "dismiss":
            return tasks.dismiss(operator, task.id, command.word, command.message(after_word=True), command.always)
        case "hold":
            return tasks.hold(operator, task.id)
        case "cancel":
            return tasks.cancel(operator, task.id)
    raise SetupError("usage", _USAGE)


def _names_head(command: Command, task: Task) -> bool:
    return len(command.word) >= 7 and (task.head or "").startswith(command.word.lower())


def _follows_the_question(task: Task, said: Said, conversation: ForgeConversation) -> bool:
    """An `accept` that was meant for an earlier question must not waive what its author never saw."""
    question = posting.find_own_post(
        conversation.forge, (*conversation.on_issue, *conversation.on_pull), question_key(task)
    )
    return question is not None and order(question) < order(said.comment)
