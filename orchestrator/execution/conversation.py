"""A conversation with one agent, in which a faulty reply is sent back, and which outlasts its provider's faults."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from typing import TypeVar

from orchestrator.domain.runs import Failure
from orchestrator.domain.text import one_line
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentRun, AgentServices
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.prompts import render
from orchestrator.execution.sessions import Session
from orchestrator.review.extraction import Malformed
from orchestrator.review.reading import ToolUse
from orchestrator.threads import blocking

REPAIRS = 2
"""How often a reply is sent back."""
T = TypeVar("T")


class Conversation:
    def __init__(self, agents: AgentServices, agent: Agent) -> None:
        self._agents, self._agent = agents, agent
        self._attempt = 0
        self._session = Session(agent.config.harness or "")
        self._exchanges: list[tuple[str, str]] = []
        """Each prompt and its reply, to be repeated to an agent that cannot resume a session."""
        self._runs: list[AgentRun] = []
        """Those that led to a reply. What any other read was lost with it."""
        self._interrupted: list[AgentRun] = []
        """Those of the present session since its last reply."""

    async def ask(
        self, prompt: str, read: Callable[[str, int], T], check: Callable[[T, int], Awaitable[None]] | None = None
    ) -> T:
        """`read` gets each reply, on a thread, with the number of repairs so far. To send it back, raise Malformed.

        `check` may do the same with what was read, and may run programs for that.
        """
        for repairs in range(REPAIRS + 1):
            reply = await self._send(prompt)
            try:
                result = await blocking(read, reply, repairs)
                if check:
                    await check(result, repairs)
                return result
            except Malformed as error:
                complaints = error.complaints
                notice = one_line(f"{'reply sent back' if repairs < REPAIRS else 'reply refused'}: {error}", 300)
                await blocking(self._agents.context.log, self._agent.label, "notice", notice)
                prompt = await blocking(render, "repair", complaints=complaints, writes=self._agent.writes)
        raise StepFailure.of("malformed", f"after {REPAIRS} repairs: {' '.join(complaints)}")

    def tool_uses(self) -> Iterator[ToolUse] | None:
        """All that its replies so far rest on. None if its harness does not tell us."""
        if not all(run.reports_tools for run in self._runs):
            return None
        return (use for run in self._runs for use in run.tool_uses())

    async def _send(self, prompt: str) -> str:
        is_under_way = False
        while True:
            self._attempt += 1
            run = AgentRun(self._agents, self._agent, self._attempt)
            async with AsyncExitStack() as locks:
                await run.admit(locks)
                session = self._session.on(run.admission.harness)
                if not session.id:
                    is_under_way, self._interrupted = False, []
                is_first = self._attempt == 1
                words = prompt if is_first else await blocking(self._words, prompt, session, is_under_way)
                result = await run.complete(words, session)
            self._session = run.session
            if result and isinstance(result.reply, str):
                self._exchanges.append((prompt, result.reply))
                self._runs += [*self._interrupted, run]
                self._interrupted = []
                return result.reply
            failure = result.reply if result else None
            if isinstance(failure, Failure) and not (session.id and failure.kind in ("crash", "context")):
                raise StepFailure(failure)
            # A run that failed before its first tool call may not have saved its prompt, which is then sent again.
            is_under_way = is_under_way or run.has_worked
            self._interrupted.append(run)

    def _words(self, prompt: str, session: Session, is_under_way: bool) -> str:
        if session.id:
            return render("resume") if is_under_way else prompt
        return "".join(render("transcript", prompt=asked, reply=reply) for asked, reply in self._exchanges) + prompt
