"""The check step: the gates, on a commit. Also the probe, which tries them on a base that was red."""

from collections.abc import Iterator, Sequence

from orchestrator.config.gates import Gate
from orchestrator.domain.changes import GateResult
from orchestrator.domain.events import Checked, Probed
from orchestrator.domain.steps import Check
from orchestrator.domain.text import listing
from orchestrator.steps import deliverables
from orchestrator.steps.benches import WHO, Bench
from orchestrator.steps.context import Context, StepFailure
from orchestrator.workspace import diffs


def check(context: Context, work: Check) -> Checked:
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
        gates = run_gates(context, "head", change.head, change.base, afresh=work.afresh)
        if all(gate.outcome != "failed" for gate in gates):
            gates += tuple(deliverables.differences(context))
    return Checked(step=context.step.key, gates=gates, rules=context.config.rules)


def probe(context: Context) -> Probed:
    red = context.task.red_base
    assert red is not None
    bench = Bench(context, "base", red.commit, red.commit)
    gates = (gate for gate in context.config.gates if gate.name in red.gates and gate.required)
    return Probed(step=context.step.key, is_green=not any(map(bench.is_red, gates)))


def applying(context: Context, gates: Sequence[Gate], base: str, treeish: str) -> list[Gate]:
    changed = diffs.paths(context.project.vault, base, treeish) if any(gate.paths for gate in gates) else []
    return [gate for gate in gates if gate.applies_to(changed)]


def run_gates(context: Context, name: str, commit: str, base: str, *, afresh: bool = False) -> tuple[GateResult, ...]:
    """Raises StepFailure where the machine is at fault and not the commit."""
    gates = applying(context, context.config.gates, base, commit)
    if not gates:
        return ()
    context.tell(WHO, "begins", f"checking {commit[:12]}")
    return tuple(
        _results(gates, Bench(context, name, commit, base), Bench(context, f"{name}-base", base, base), afresh)
    )


def _results(gates: Sequence[Gate], head: Bench, base: Bench, afresh: bool) -> Iterator[GateResult]:
    context = head.context
    if head.setup and not head.setup.passed:
        result = head.failure("setup", head.setup)
        if not context.task.fixes_base and base.setup and not base.setup.passed:
            raise StepFailure.of("environment", f"workspace.setup fails, on the base too: {head.setup.detail}")
        yield result
        return
    for gate in gates:
        context.tell(WHO, "tool", f"{gate.name}: {gate.run}")
        ran = head.run(gate)
        if ran.passed:
            yield GateResult(name=gate.name, outcome="passed")
        elif not gate.required:
            yield head.failure(gate.name, ran).but(outcome="advisory")
        elif gate.guessed and not context.task.fixes_base and base.is_red(gate):
            detail = f"`{gate.run}` was detected, but fails on the base too. Set a gate with `agent-flow init`."
            yield GateResult(name=gate.name, outcome="skipped", detail=detail)
        elif ran.could_not_start and not context.task.fixes_base and base.run(gate).could_not_start:
            raise StepFailure.of(
                "environment",
                f"the gate {gate.name} cannot start, on the base either: {ran.detail} "
                "Correct its command, or add workspace.setup or sandbox.read to agent-flow.toml.",
            )
        elif not ran.overrun and head.run(gate, again=True).passed:
            yield head.failure(gate.name, ran).but(outcome="flaky", detail="failed, then passed when run again")
        else:
            on_base = not context.task.fixes_base and base.is_red(gate, afresh=afresh)
            yield head.failure(gate.name, ran).but(on_base=on_base)
