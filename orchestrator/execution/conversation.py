"""A conversation with one agent, in which a faulty reply is sent back."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from typing import TypeVar

from orchestrator.domain.runs import Usage
from orchestrator.domain.text import one_line
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentRun, AgentServices
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.prompts import render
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
        self._sessions: dict[str, tuple[str | None, Usage]] = {}
        """For the harness that spoke last: its session, and what that has used."""
        self._exchanges: list[tuple[str, str]] = []
        """Each prompt and its reply, to be repeated to an agent that cannot resume a session."""
        self._runs: list[AgentRun] = []
        """Those that ended in a reply. What any other read was lost with it."""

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
        while True:
            self._attempt += 1
            run = AgentRun(self._agents, self._agent, self._attempt)
            async with AsyncExitStack() as locks:
                await run.admit(locks)
                session, used = self._sessions.get(run.admission.harness, (None, Usage()))
                earlier = await blocking(self._transcript) if self._exchanges and not session else ""
                result = await run.complete(earlier + prompt, session, used)
            self._sessions = {}  # After a run that went wrong, the session's contents and totals are unknown.
            if result is None:
                continue
            if isinstance(result.reply, str):
                self._sessions = {run.admission.harness: (result.session, used + result.usage)}
                self._exchanges.append((prompt, result.reply))
                self._runs.append(run)
                return result.reply
            if not (session and result.reply.kind in ("crash", "context")):
                raise StepFailure(result.reply)

    def _transcript(self) -> str:
        return "".join(render("transcript", prompt=prompt, reply=reply) for prompt, reply in self._exchanges)
