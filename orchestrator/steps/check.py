"""The check step: the gates, on a commit, in a checkout that no agent has been in."""

import re
from collections.abc import Iterator
from functools import cached_property

from orchestrator.actions.provisioning import Provisions, downloads
from orchestrator.actions.ran import Ran
from orchestrator.config.settings import Gate
from orchestrator.domain.changes import GateResult
from orchestrator.domain.events import Checked
from orchestrator.domain.text import listing
from orchestrator.steps.context import Context, StepFailure
from orchestrator.steps.shell import digest, run_shell
from orchestrator.workspace.furnishing import fill_large_files

WHO = "gates"


def check(context: Context) -> Checked:
    change = context.task.frozen
    gates: tuple[GateResult, ...]
    if change.unresolved:
        detail = f"conflict markers remain in {listing(change.unresolved)}"
        gates = (GateResult(name="conflicts", outcome="failed", detail=detail),)
    elif change.not_docs:
        detail = f"only documentation may change, so undo the edits to {listing(change.not_docs, 50)}"
        gates = (GateResult(name="docs-only", outcome="failed", detail=detail),)
    else:
        gates = run_gates(context, "head", change.head, change.base)
    return Checked(step=context.step.key, gates=gates, rules=context.config.rules)


def run_gates(context: Context, name: str, commit: str, base: str) -> tuple[GateResult, ...]:
    """Raises StepFailure where the machine is at fault and not the commit."""
    if not context.config.gates:
        return ()
    context.tell(WHO, "begins", f"checking {commit[:12]}")
    # The config may have been edited since this step was first tried. Old results must not answer for new gates.
    name = f"{name}-{digest(context.config.workspace.setup, *(gate.run for gate in context.config.gates))}"
    return tuple(_results(_Bench(context, name, commit, base), _Bench(context, f"{name}-base", base, base)))


class _Bench:
    """One commit, checked out and set up when it is first needed."""

    def __init__(self, context: Context, name: str, commit: str, base: str) -> None:
        self.context, self.name, self.commit, self.base = context, name, commit, base

    @cached_property
    def setup(self) -> Ran | None:
        self.checkout, self.places = self.context.fresh_checkout(self.name, self.commit, self.base)
        self.context.once(f"furnished-{self.name}", self._furnish)
        command = self.context.config.workspace.setup
        if command is None:
            return None
        self.context.tell(WHO, "tool", f"setup: {command}")
        return run_shell(self.context, WHO, f"{self.name}-setup", command, self.places)

    def _furnish(self) -> None:
        Provisions(self.context.project, self.context.config).furnish(self.checkout, self.commit)
        downloads(self.context.project).lend(self.places.home)

    def _put_back(self, tree: str) -> None:
        self.checkout.reset(tree)
        fill_large_files(self.checkout, self.commit)

    def run(self, number: int, gate: Gate, *, again: bool = False) -> Ran:
        if self.setup and not self.setup.passed:
            return self.setup
        name = f"{self.name}-gate{number}"
        # A gate that edits files, as a formatter does, must not pass the second time on its own edits.
        before = self.context.once(f"before-{name}", self.checkout.tracked_tree)
        run = f"{name}-again" if again else name
        return run_shell(self.context, WHO, run, gate.run, self.places, lambda: self._put_back(before))


def _results(head: _Bench, base: _Bench) -> Iterator[GateResult]:
    context = head.context
    if head.setup and not head.setup.passed:
        result = _failed(head, "setup", head.setup)
        if base.setup and not base.setup.passed:
            raise StepFailure.of("environment", f"workspace.setup fails, on the base too: {head.setup.detail}")
        yield result
        return
    for number, gate in enumerate(context.config.gates, 1):
        context.tell(WHO, "tool", f"{gate.name}: {gate.run}")
        ran = head.run(number, gate)
        if ran.passed:
            yield GateResult(name=gate.name, outcome="passed")
        elif gate.guessed and not base.run(number, gate).passed:
            detail = f"`{gate.run}` was detected, but fails on the base too. Set a gate with `agent-flow init`."
            yield GateResult(name=gate.name, outcome="skipped", detail=detail)
        elif ran.could_not_start and base.run(number, gate).could_not_start:
            raise StepFailure.of(
                "environment",
                f"the gate {gate.name} cannot start, on the base either: {ran.detail} "
                "Correct its command, or add workspace.setup or sandbox.read to agent-flow.toml.",
            )
        elif not ran.overrun and head.run(number, gate, again=True).passed:
            yield _failed(head, gate.name, ran).but(outcome="flaky", detail="failed, then passed when run again")
        else:
            yield _failed(head, gate.name, ran)


def _failed(bench: _Bench, name: str, ran: Ran) -> GateResult:
    context = bench.context
    stage = "gate" if bench.name.startswith("head") else "merge-gate"
    log = f"{stage}-r{context.task.round}-{re.sub(r'[ :+]', '_', name)}.log"
    context.project.keep(context.task.id, log, ran.output)
    context.tell(WHO, "output", ran.output[-4000:])
    return GateResult(name=name, outcome="failed", detail=ran.detail, log=log)
