"""Runs the test gates on a commit with some of its files replaced, in the gates' sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from orchestrator.config.gates import Gate
from orchestrator.evidence.output import did_not_build
from orchestrator.execution.baseline import Baseline, record_baseline, take_over
from orchestrator.execution.gate_checkout import GateCheckout, GateServices
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import digest
from orchestrator.sandbox.backend import StepFolders
from orchestrator.threads import blocking
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.populate import fill_large_files
from orchestrator.workspace.variants import Replacements, Variants

WHO = "evidence"
Outcome = Literal["passed", "failed", "timed_out", "did_not_build"]


@dataclass(frozen=True)
class Trial:
    """How an experiment ended. `timed_out` stands for any of the runner's limits, such as that on memory."""

    outcome: Outcome
    output: str = ""
    seconds: float = 0.0
    gate: Gate | None = None
    """The last one that ran."""


@dataclass
class Experiments:
    """All share one set-up checkout, and what was built in it. Call `prepare` first, and run one at a time.

    After a restart, the same calls in the same order get the same answers without running anything again. So choose
    the next experiment only from earlier results and from `seconds`, never from a clock or from the checkout's files.
    """

    services: GateServices
    head: str
    base: str
    gates: Sequence[Gate]
    """All that apply to the change, in their order."""
    seconds: float = field(default=0.0, init=False)
    """What the experiments have taken so far."""
    baseline: Baseline = field(default=Baseline(), init=False)
    checkout: Checkout = field(init=False)
    """Until the first experiment it is as the gates left it, with any coverage report."""
    _folders: StepFolders = field(init=False)
    _count: int = field(default=0, init=False)

    @property
    def test_gates(self) -> list[Gate]:
        """Those that passed on the head at the first try. Any other proves nothing by failing."""
        return [gate for gate in self.gates if gate.name in self.baseline.passed]

    @property
    def gate_seconds(self) -> float:
        """What the test gates took on the head."""
        return sum(gate.seconds for gate in self.baseline.passed.values())

    async def prepare(self) -> None:
        """Take over the check step's checkout, or else make one and run the gates in it, up to the last test gate."""
        services = self.services
        head = GateCheckout(services, "head", self.head, self.base)
        if baseline := await blocking(take_over, services, head):
            self.checkout, self._folders = services.checkouts.adopt(head.name)
        else:
            await head.failed_setup()
            last = max((number for number, gate in enumerate(self.gates, 1) if gate.runs_tests), default=0)
            for gate in self.gates[:last]:
                await head.run(gate)
            baseline = await blocking(record_baseline, head)
            self.checkout, self._folders = head.checkout, head.folders
        self.baseline = baseline

    async def run(self, files: Replacements, *, timeout: float | None = None) -> Trial:
        """Run the test gates until one does not pass. `timeout` is for each."""
        trial, seconds = Trial("passed"), 0.0
        for gate in self.test_gates:
            trial = await self.run_gate(gate, files, timeout=timeout)
            seconds += trial.seconds
            if trial.outcome != "passed":
                break
        return replace(trial, seconds=seconds)

    async def run_gate(
        self,
        gate: Gate,
        files: Replacements,
        *,
        command: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Trial:
        """Run one gate or, with its folder and services, a narrower command. By default it gets ample time."""
        usual = self.baseline.passed[gate.name].seconds if gate.name in self.baseline.passed else self.gate_seconds
        program = Program.gate(gate, command or gate.run, self._folders, self.services.config.workspace.services)
        program = replace(
            program, env={**program.env, **(env or {})}, timeout=timeout or gate.timeout or 4 * usual + 30
        )
        self._count += 1
        name = f"try-{self._count:03}-{digest(self.baseline.name, gate, command, env, sorted(files.items()))}"
        result = await self.services.programs.run_command(WHO, name, program, partial(self._switch_to, files))
        self.seconds += result.seconds
        outcome: Outcome = "passed" if result.passed else "timed_out" if result.overrun else "failed"
        if outcome == "failed" and (result.could_not_start or did_not_build(result.output)):
            outcome = "did_not_build"
        return Trial(outcome, result.output, result.seconds, gate)

    def _switch_to(self, files: Replacements) -> None:
        Variants(self.checkout, self.head, self.baseline.tree, set(self.baseline.untracked)).switch_to(files)
        fill_large_files(self.checkout, self.head)
