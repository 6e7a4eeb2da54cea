"""Ends runs that no step will come back to, as when a task was edited or cancelled while no supervisor ran."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import count

from orchestrator.execution.admission import Admission
from orchestrator.execution.agent_run import STDERR_BYTES, conclude
from orchestrator.execution.implementer_checkout import ImplementerCheckout
from orchestrator.execution.locks import holding
from orchestrator.execution.sessions import Session
from orchestrator.execution.usage import UsageMeter, with_price
from orchestrator.harnesses.base import AgentResult
from orchestrator.project.service import service
from orchestrator.project.step_files import StepFiles, SubjectFiles
from orchestrator.sandbox.runs import RunResult
from orchestrator.threads import blocking
from orchestrator.workspace.files import remove


@service
class OtherSteps:
    """The steps of a task that are over, or have been dropped."""

    key: str
    pending: Callable[[], Collection[str]]
    """Reads the keys of those that are still wanted, such as the tester's."""
    files: SubjectFiles
    meter: UsageMeter
    checkout: ImplementerCheckout

    async def stop(self) -> None:
        """End all that they began, so that the implementer's checkout is this step's alone."""
        others = [step for step in self.files.steps() if step.key != self.key]
        pending = await blocking(self.pending) if others else ()  # After the listing, which a new step may be in.
        others = [step for step in others if step.key not in pending]
        await end_runs(self.meter, *others)
        for step in others:
            async with holding(step.lock):  # A git process of a dead supervisor's may still be at work.
                if step.scratch.exists():
                    await blocking(remove, step.scratch)
        self.checkout.clear_stale_locks()


async def stop_runs(*steps: StepFiles) -> None:
    runs = [run for step in steps for run in step.runs()]
    for run in runs:
        run.stop()
    for run in runs:
        await run.finished()


async def end_runs(meter: UsageMeter, *steps: StepFiles) -> None:
    """Stop them, and count what their agents have cost."""
    await stop_runs(*steps)
    for step in steps:
        if step.has_unaccounted_runs:
            await blocking(_account, meter, step)


def _account(meter: UsageMeter, step: StepFiles) -> None:
    """All the runs are read back, since a CLI that resumes a session may report running totals."""

    def record(admission: Admission, result: AgentResult, ending: RunResult) -> None:
        meter.record(admission, result, ending.seconds)

    session = Session("")
    for attempt in count(1):
        run = step.agent_run(attempt)
        if not run.started or (ending := run.result()) is None:
            return
        admission = Admission.of(run)
        admission = admission.but(key=admission.key or f"{step.key}/{attempt}")
        session = session.on(admission.harness)
        reader = admission.kind.reader(session.used)
        for line in run.new_lines(to_the_end=True):
            reader.feed(line)
        result = conclude(reader, ending, run.tail("stderr", STDERR_BYTES), None)
        session = session.after(result, has_worked=reader.has_worked)
        if run.reached_program:
            step.account_once(attempt, partial(record, admission, with_price(result, admission), ending))
