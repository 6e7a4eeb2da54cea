"""Runs the gates on a commit, and tells a failure of the change from a flaky gate or one that is red on the base."""

from collections.abc import Mapping, Sequence
from functools import partial

from orchestrator.config.gates import Gate
from orchestrator.core import red_base
from orchestrator.domain.changes import PASSES_ON_BASE, GateResult
from orchestrator.domain.tasks import Task
from orchestrator.execution.baseline import leave_for_experiments
from orchestrator.execution.gate_checkout import WHO, GateCheckout, GateServices
from orchestrator.project.service import service
from orchestrator.threads import blocking
from orchestrator.workspace import diffs
from orchestrator.workspace.private_git import PrivateGit

_SETUP = Gate(name="setup", run="true")
"""Fails exactly where the setup does."""


def gates_for_change(private_git: PrivateGit, gates: Sequence[Gate], base: str, treeish: str) -> list[Gate]:
    changed = diffs.paths(private_git, base, treeish) if any(gate.paths for gate in gates) else []
    return [gate for gate in gates if gate.applies_to(changed)]


@service
class GateRunner:
    services: GateServices
    task: Task | None
    """None for a standalone review."""

    def checkout(self, name: str, commit: str, base: str) -> GateCheckout:
        return GateCheckout(self.services, name, commit, base)

    def required(self, names: Sequence[str]) -> list[Gate]:
        return [gate for gate in (_SETUP, *self.services.config.gates) if gate.name in names and gate.required]

    async def run(self, name: str, commit: str, base: str, *, for_evidence: bool = False) -> tuple[GateResult, ...]:
        services = self.services
        if not services.config.gates:
            return ()
        gates = await blocking(gates_for_change, services.private_git, services.config.gates, base, commit)
        if not gates:
            return ()
        await blocking(services.context.log, WHO, "begins", f"checking {commit[:12]}")
        head, below = self.checkout(name, commit, base), self.checkout(f"{name}-base", base, base)
        if for_evidence and not head.is_furnished:  # A merge's own run is about to fill the cache.
            await self._fill_build_cache(gates, below)
        if setup := await head.failed_setup():
            results = {_SETUP: (await head.report_failure("setup", setup)).but(on_base=await below.is_red(_SETUP))}
        else:
            results = {gate: await self._run_one(gate, head, below) for gate in gates}
        if all(result.outcome != "failed" for result in results.values()):
            await blocking(self._pass_on, head, for_evidence)
        return await self._judge_fix(self._fix, results, below) if self._fix else tuple(results.values())

    async def _fill_build_cache(self, gates: Sequence[Gate], base: GateCheckout) -> None:
        """Run the gates on the base, if no merge has filled the cache. Tasks that ask together share one run."""
        context, builds, name = self.services.context, self.services.builds, f"fills-cache-{base.name}"
        is_needed = partial(builds.needs_run_on, base.commit)
        if not (builds.cache.is_in_use and (context.files.result_of(name) or await blocking(is_needed))):
            return
        async with context.holding(self.services.state / "filling-builds.lock"):
            if await blocking(context.files.once, name, lambda: "yes" * is_needed()):
                await blocking(context.log, WHO, "tool", f"filling the build cache from {base.commit[:12]}")
                for gate in gates:
                    await base.run(gate)
                await blocking(builds.share, base.folders, base.commit)

    def _pass_on(self, head: GateCheckout, for_evidence: bool) -> None:
        """The offer comes first, since the experiments build other trees in the same checkout."""
        services = self.services
        services.context.files.once(f"offered-{head.name}", lambda: services.builds.offer(head.folders, head.commit))
        if for_evidence:
            leave_for_experiments(services, head)

    @property
    def _fix(self) -> Task | None:
        return self.task if self.task and self.task.fixes_base else None

    async def _run_one(self, gate: Gate, head: GateCheckout, base: GateCheckout) -> GateResult:
        await blocking(self.services.context.log, WHO, "tool", f"{gate.name}: {gate.run}")
        first = await head.run(gate)
        if first.passed:
            return GateResult(name=gate.name, outcome="passed")
        if not gate.required:
            return (await head.report_failure(gate.name, first)).but(outcome="advisory")
        if gate.guessed and not self._fix and await self._is_excused(gate, base):
            detail = f"`{gate.run}` was detected, but fails on the base too. `agent-flow doctor` shows why."
            return GateResult(name=gate.name, outcome="skipped", detail=detail)
        is_flaky = await head.passes_again(gate, first)
        result = await head.report_failure(gate.name, first)
        if is_flaky:
            return result.but(outcome="flaky", detail="failed, then passed when run again")
        result = result.but(on_base=await base.is_red(gate))
        advice = "It cannot start: correct its command, or add workspace.setup or sandbox.read to agent-flow.toml."
        hints = [advice] if first.could_not_start else first.hints[:1]
        return result.but(detail=" ".join([result.detail, *hints])) if result.on_base else result

    async def _is_excused(self, gate: Gate, base: GateCheckout) -> bool:
        """This lets a failure through, so it never rests on what was remembered of the base."""
        may_be = self.task is None or red_base.may_be_excused(self.task, gate.name)
        return may_be and await base.is_red(gate, afresh=True)

    async def _judge_fix(
        self, task: Task, results: Mapping[Gate, GateResult], base: GateCheckout
    ) -> tuple[GateResult, ...]:
        """It must turn one red gate green. Other red ones may be another task's, which would wait for it in turn."""
        passing = [gate for gate, result in results.items() if result.outcome == "passed" and gate.required]
        has_mended = any(r.on_base for r in results.values()) and await any_is_red(base, passing, afresh=True)
        is_in_doubt = red_base.may_be_needless(task) and all(r.outcome != "failed" for r in results.values())
        is_needless = is_in_doubt and not await any_is_red(base, passing)
        judged = []
        for gate, result in results.items():
            if result.on_base and has_mended and await self._is_excused(gate, base):
                judged.append(result.but(outcome="advisory", detail=f"it fails on the base too: {result.detail}"))
            elif is_needless and gate in passing:
                judged.append(result.but(detail=PASSES_ON_BASE))
            else:  # In a round, a red gate is the task's to mend. At the merge it waits, as any task does.
                judged.append(result.but(on_base=result.on_base and has_mended and task.approval is not None))
        return tuple(judged)


async def any_is_red(checkout: GateCheckout, gates: Sequence[Gate], *, afresh: bool = False) -> bool:
    for gate in gates:
        if await checkout.is_red(gate, afresh=afresh):
            return True
    return False
