"""A conversation with one agent: launch it, read its stream, and send a faulty reply back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.events import AgentRan
from orchestrator.domain.runs import Failure, Role, Usage
from orchestrator.domain.text import one_line
from orchestrator.harnesses.base import Json, Outcome, Reader, Request
from orchestrator.harnesses.failures import limit_notice
from orchestrator.harnesses.installed import locate
from orchestrator.review.extraction import Malformed
from orchestrator.sandbox.backend import Access, Places
from orchestrator.sandbox.runs import Result, Run
from orchestrator.steps.context import Context, Program, StepFailure
from orchestrator.steps.prompts import render
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import plant, remove

REPAIRS = 2
"""How often a reply is sent back."""
_MOST_ACTIVITIES = 5000
_SHORTEST_SECRET = 12
T = TypeVar("T")


@dataclass(frozen=True)
class Agent:
    role: Role
    name: str
    config: AgentConfig
    checkout: Checkout
    places: Places
    schema: Json
    seat: str = ""
    """Tells it from others of its role."""

    @property
    def writes(self) -> bool:
        return self.role == "implementer"

    @property
    def label(self) -> str:
        return f"{self.role} {self.seat}".strip()


class Conversation:
    def __init__(self, context: Context, agent: Agent) -> None:
        self.context, self.agent = context, agent
        self.installed = locate(context.config, agent.config, context.project.root)
        self._attempt = 0
        self._session: str | None = None
        self._used = Usage()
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
            run = Run(self.context.folder / f"agent-{self._attempt}")
            result, outcome = self._turn(run, prompt)
            if result.cut_short:
                self.context.check_interruption(run, result)
            elif isinstance(outcome.reply, str):
                self._session, self._used = outcome.session, self._used + outcome.usage
                self._transcript += render("transcript", prompt=prompt, reply=outcome.reply)
                return outcome.reply
            elif self._session and outcome.reply.kind in ("crash", "context"):
                self._session, self._used = None, Usage()  # It cannot resume, so it is told everything again.
            else:
                raise StepFailure(outcome.reply)

    def _turn(self, run: Run, prompt: str) -> tuple[Result, Outcome]:
        context, agent = self.context, self.agent
        reader = self.installed.harness.reader(self._used)
        key = self.installed.key()
        secret = key[1] if key and len(key[1]) >= _SHORTEST_SECRET else "\0" * _SHORTEST_SECRET
        checkout = f"{context.sandbox.inside(agent.places).checkout}/"
        shown = 0

        def on_line(line: bytes, live: bool) -> None:
            nonlocal shown
            for activity in reader.feed(line.replace(secret.encode(), b"[key]")):
                if live and (shown := shown + 1) <= _MOST_ACTIVITIES:
                    context.tell(agent.label, activity.kind, activity.text.replace(checkout, ""))

        result = context.follow(run, lambda: self._program(prompt), on_line)
        outcome = conclude(reader, result, run.tail("stderr", 16384).replace(secret, "[key]"), context.overrun(result))
        ran = AgentRan(
            role=agent.role,
            name=agent.name,
            harness=self.installed.name,
            round=context.task.round,
            attempt=self._attempt,
            seconds=result.seconds,
            usage=outcome.usage,
            failure=outcome.reply if isinstance(outcome.reply, Failure) else None,
        )
        after = context.project.advance(context.task.id, ran, once=f"{context.step.key}/{self._attempt}")
        context.task = context.task.but(usage=after.usage)
        return result, outcome

    def _program(self, prompt: str) -> Program:
        context, agent, installed = self.context, self.agent, self.installed
        inside = context.sandbox.inside(agent.places)
        request = Request(
            prompt=prompt if self._session else self._transcript + prompt,
            schema=agent.schema,
            writable=agent.writes,
            inside=inside,
            config=installed.config,
            model=installed.model,
            key=installed.key(),
            session=self._session,
        )
        launch = installed.harness.launch(request)
        for name, content in launch.home_files.items():
            plant(agent.places.home, name, content)
        access = Access(agent.places, agent.writes, installed.files, self._hide_repository_config())
        program = [str(path) for path in installed.program]
        if launch.probe:
            self._probe(Program([*program, *launch.probe], access))
        env = {
            "AGENT_FLOW_ROLE": agent.role,
            "AGENT_FLOW_NAME": agent.name,
            "AGENT_FLOW_TASK": str(context.task.id),
            "AGENT_FLOW_ROUND": str(context.task.round),
            "AGENT_FLOW_ATTEMPT": str(self._attempt),
            "AGENT_FLOW_PACKET": str(inside.packet),
            **launch.env,
        }
        return Program([*program, *launch.args], access, env, launch.stdin, installed.harness.final_events)

    def _hide_repository_config(self) -> Sequence[str]:
        """A judge's checkout is ours to prune. The implementer's is its work, so folders are masked instead."""
        names, checkout = self.installed.harness.repository_config, self.agent.checkout
        if not self.agent.writes:
            for path in list(checkout.find(names)) if names else ():
                remove(path)
            return ()
        root = checkout.path.resolve()
        folders: list[Path] = [(root / name).resolve() for name in names if (root / name).is_dir()]
        return [str(folder.relative_to(root)) for folder in folders if root in folder.parents]

    def _probe(self, program: Program) -> None:
        run = Run(self.context.folder / "probe")
        if run.started:
            run.stop()
            run.wait()
            remove(run.folder)
        result = self.context.follow(run, lambda: program)
        if result.cut_short:
            self.context.check_interruption(run, result)
        if result.exit_code != 0:
            reason = one_line(run.tail("stderr", 500) or result.error, 500)
            raise StepFailure.of("environment", f"{self.installed.name}'s own sandbox does not start here. {reason}")


def conclude(reader: Reader, result: Result, stderr: str, overrun: str | None) -> Outcome:
    """What the stream says, unless the way that the process ended says more."""
    outcome = reader.finish(0 if result.ending == "lingered" else result.exit_code or 0, stderr)
    failure: Failure | None = None
    if result.ending == "unstarted" or (result.exit_code and stderr.startswith("bwrap: ")):
        failure = Failure(kind="environment", message=result.error or one_line(stderr, 500))
    elif result.cut_short:
        failure = Failure(kind="crash", message="it was stopped.")
    elif overrun:
        failure = Failure(kind="crash" if result.ending == "flooded" else "timeout", message=overrun)
    elif isinstance(outcome.reply, str):
        failure = limit_notice(outcome.reply)
    return Outcome(failure or outcome.reply, outcome.usage, outcome.session)
