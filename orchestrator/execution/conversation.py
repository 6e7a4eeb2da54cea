"""A conversation with one agent, in which a faulty reply is sent back."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from orchestrator.domain.runs import Usage
from orchestrator.domain.text import one_line
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentRun
from orchestrator.execution.context import Context, StepFailure
from orchestrator.execution.prompts import render
from orchestrator.review.extraction import Malformed

REPAIRS = 2
"""How often a reply is sent back."""
T = TypeVar("T")


class Conversation:
    def __init__(self, context: Context, agent: Agent) -> None:
        self.context, self.agent = context, agent
        self._attempt = 0
        self._sessions: dict[str, tuple[str | None, Usage]] = {}
        """For the harness that spoke last: its session, and what that has used."""
        self._transcript = ""
        """All that was said, for an agent that cannot resume."""

    def ask(self, prompt: str, read: Callable[[str, int], T]) -> T:
        """`read` gets each reply and the number of repairs so far. It raises Malformed to send it back."""
        for repairs in range(REPAIRS + 1):
            reply = self._say(prompt)
            try:
                return read(reply, repairs)
            except Malformed as error:
                complaints = error.complaints
                verdict = "reply sent back" if repairs < REPAIRS else "reply refused"
                self.context.tell(self.agent.label, "notice", one_line(f"{verdict}: {error}", 300))
                prompt = render("repair", complaints=complaints, writes=self.agent.writes)
        raise StepFailure.of("malformed", f"after {REPAIRS} repairs: {' '.join(complaints)}")

    def _say(self, prompt: str) -> str:
        while True:
            self._attempt += 1
            with ExitStack() as locks:
                turn = AgentRun(self.context, self.agent, self._attempt, locks)
                session, used = self._sessions.get(turn.harness, (None, Usage()))
                outcome = turn.play(prompt if session else self._transcript + prompt, session, used)
            # After a turn that went wrong, the session's contents and running totals are unknown.
            self._sessions = {}
            if outcome is None:
                continue
            if isinstance(outcome.reply, str):
                self._sessions = {turn.harness: (outcome.session, used + outcome.usage)}
                self._transcript += render("transcript", prompt=prompt, reply=outcome.reply)
                return outcome.reply
            if not (session and outcome.reply.kind in ("crash", "context")):
                raise StepFailure(outcome.reply)
