"""The check step: the gates, on a commit. Also the probe, which tries them on a base that was red."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from orchestrator.config.gates import Gate
from orchestrator.core.state_machine import Stale
from orchestrator.domain.changes import GateResult
from orchestrator.domain.events import BaseMoved, Checked, Probed
from orchestrator.domain.steps import GatesStep
from orchestrator.domain.text import listing
from orchestrator.execution.context import Context
from orchestrator.execution.gate_checkout import WHO, GateCheckout
from orchestrator.steps import deliverables
from orchestrator.workspace import diffs

_SETUP = Gate(name="setup", run="true")
"""Fails exactly where the setup does."""


def check(context: Context, work: GatesStep) -> Checked:
    change = context.task.frozen
    gates: tuple[GateResult, ...]
    if change.unresolved:
        detail = f"conflict markers remain in {listing(change.unresolved)}"
        gates = (GateResult(name="conflicts", outcome="failed", detail=detail),)
    elif change.not_docs:
        detail = f"only documentation may change, so undo the edits to {listing(change.not_docs, 50)}"
        gates = (GateResult(name="docs-only", outcome="failed", detail=detail),)
    elif missing := deliverables.missing(context):
        detail = f"the task names these deliverables, and the commit lacks them: {listing(missing, 50)}"
        gates = (GateResult(name="deliverables", outcome="failed", detail=detail),)
    else:
        _try_the_base_again(context, work.afresh)
        gates = run_gates(context, "head", change.head, change.base)
        if all(gate.outcome != "failed" for gate in gates):
            gates += tuple(deliverables.differences(context))
    return Checked(step=context.step.key, gates=gates, rules=context.config.rules)


def probe(context: Context) -> Probed:
    red = context.task.red_base
    assert red is not None
    bench = GateCheckout(context, "base", red.commit, red.commit)
    return Probed(step=context.step.key, is_green=not any(map(bench.is_red, _named(context, red.gates))))


def _named(context: Context, names: Sequence[str]) -> list[Gate]:
    return [gate for gate in (_SETUP, *context.config.gates) if gate.name in names and gate.required]


def _try_the_base_again(context: Context, names: Sequence[str]) -> None:
    """If only the machine was at fault, that frees the other tasks which wait on this commit too."""
    project, commit = context.project, context.task.frozen.base
    bench = GateCheckout(context, "head-base", commit, commit)
    still_red = [gate.name for gate in _named(context, names) if bench.is_red(gate, afresh=True)]
    if len(still_red) < len(names):
        for other in map(project.store.task, project.store.with_work()):
            if other.red_base and other.red_base.commit == commit:
                with suppress(Stale):
                    project.advance(other.id, BaseMoved(commit=commit))


def applying(context: Context, gates: Sequence[Gate], base: str, treeish: str) -> list[Gate]:
    changed = diffs.paths(context.project.private_git, base, treeish) if any(gate.paths for gate in gates) else []
    return [gate for gate in gates if gate.applies_to(changed)]


def run_gates(context: Context, name: str, commit: str, base: str) -> tuple[GateResult, ...]:
    gates = applying(context, context.config.gates, base, commit)
    if not gates:
        return ()
    context.tell(WHO, "begins", f"checking {commit[:12]}")
    head, below = GateCheckout(context, name, commit, base), GateCheckout(context, f"{name}-base", base, base)
    if head.setup and not head.setup.passed:
        results = {_SETUP: head.failure("setup", head.setup).but(on_base=below.is_red(_SETUP))}
    else:
        results = {gate: _result(gate, head, below) for gate in gates}
    return tuple(_for_the_fix(results, below) if context.task.fixes_base else results.values())


def _result(gate: Gate, head: GateCheckout, base: GateCheckout) -> GateResult:
    head.context.tell(WHO, "tool", f"{gate.name}: {gate.run}")
    ran = head.run(gate)
    if ran.passed:
        return GateResult(name=gate.name, outcome="passed")
    if not gate.required:
        return head.failure(gate.name, ran).but(outcome="advisory")
    if gate.guessed and not head.context.task.fixes_base and base.is_red(gate):
        detail = f"`{gate.run}` was detected, but fails on the base too. Set a gate with `agent-flow init`."
        return GateResult(name=gate.name, outcome="skipped", detail=detail)
    if not (ran.overrun or ran.could_not_start) and head.run(gate, again=True).passed:
        return head.failure(gate.name, ran).but(outcome="flaky", detail="failed, then passed when run again")
    result = head.failure(gate.name, ran).but(on_base=base.is_red(gate))
    advice = "It cannot start: correct its command, or add workspace.setup or sandbox.read to agent-flow.toml."
    return result.but(detail=f"{result.detail} {advice}") if ran.could_not_start and result.on_base else result


def _for_the_fix(results: Mapping[Gate, GateResult], base: GateCheckout) -> Iterator[GateResult]:
    """It must turn one red gate green. Others that are red may be another task's, which would wait for it in turn."""
    passing = (gate for gate, result in results.items() if result.outcome == "passed")
    has_mended = any(result.on_base for result in results.values()) and any(map(base.is_red, passing))
    for result in results.values():
        if result.on_base and has_mended:
            yield result.but(outcome="advisory", detail=f"it fails on the base too: {result.detail}")
        else:
            yield result.but(on_base=False)
