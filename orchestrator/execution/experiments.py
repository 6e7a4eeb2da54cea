"""Runs the test gates on a commit with some of its files replaced, in the gates' sandbox."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import resources
from pathlib import Path
from shlex import quote
from typing import Literal

from orchestrator.config.gates import Gate
from orchestrator.evidence.file_kinds import Kind, kind_of
from orchestrator.evidence.imported_tests import imported_by_code
from orchestrator.evidence.narrowing import HOOKS, narrowed
from orchestrator.evidence.outline import Case
from orchestrator.evidence.output import RunnerName, did_not_build
from orchestrator.execution.baseline import Baseline, record_baseline, take_over
from orchestrator.execution.gate_checkout import GateCheckout, GateServices, base_results_folder
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import digest
from orchestrator.sandbox.backend import StepFolders
from orchestrator.threads import blocking
from orchestrator.workspace import diffs
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.populate import fill_large_files
from orchestrator.workspace.variants import Replacements, Variants, commit_variant

WHO = "evidence"
Outcome = Literal["passed", "failed", "timed_out", "did_not_build"]


@dataclass(frozen=True)
class Trial:
    """How an experiment ended. `timed_out` stands for any of the runner's limits, such as that on memory."""

    outcome: Outcome
    output: str = ""
    seconds: float = 0.0


def write_hooks(packet: Path) -> None:
    """The files that a narrowed command needs."""
    for name in HOOKS:
        write_atomically(packet / name, (resources.files("orchestrator.evidence") / "hooks" / name).read_bytes())
        (packet / name).chmod(0o700)


@dataclass
class Experiments:
    """All share one set-up checkout, and what was built in it. Call `prepare` first, and run one at a time.

    After a restart, the same calls in the same order get the same answers without running anything again. So choose
    the next experiment only from earlier results and their `seconds`, never from a clock or from the checkout's files.
    """

    services: GateServices
    head: str
    base: str
    gates: Sequence[Gate]
    """All that apply to the change, in their order."""
    baseline: Baseline = field(default=Baseline(), init=False)
    checkout: Checkout = field(init=False)
    """Until the first experiment it is as the gates left it, with any coverage report."""
    rebuilds: bool = field(default=False, init=False)
    """Set once the tests are known to run on what the setup or an earlier gate built. Those then run each time."""
    _folders: StepFolders = field(init=False)
    _count: int = field(default=0, init=False)

    @property
    def test_gates(self) -> list[Gate]:
        """Those that passed on the head at the first try. Any other proves nothing by failing."""
        return [gate for gate in self.gates if gate.name in self.baseline.passed]

    @property
    def why_no_test_gate(self) -> str:
        if any(gate.runs_tests for gate in self.gates):
            return "no test gate passed on this commit at the first try"
        return "no test gate has these files in its `paths`"

    def kind_of(self, path: str) -> Kind:
        """Which side of this change a file is on. It may call git."""
        commands = [gate.run for gate in self.services.config.gates if gate.runs_tests]
        return "code" if path in self._code_among_tests else kind_of(path, commands)

    @cached_property
    def _code_among_tests(self) -> frozenset[str]:
        git, head = self.services.private_git, self.head
        changed = (edit.path for edit in diffs.edits(git, self.base, head) if edit.status != "deleted")
        search = partial(git.lines_with, head)
        return imported_by_code(changed, lambda path: (git.text(head, path) or "").encode(), search)

    @property
    def gate_seconds(self) -> float:
        """What the test gates took on the head."""
        return sum(gate.seconds for gate in self.baseline.passed.values())

    @property
    def builders(self) -> list[Gate]:
        """The other gates that come before a test gate, and so may build what it tests."""
        return [gate for gate in self._up_to_the_last_tests if not gate.runs_tests]

    def may_have_built(self, paths: Collection[str]) -> bool:
        """Whether the tests may run on what was made from these files earlier. Go and Cargo rebuild by themselves."""
        has_build = bool(self.services.config.workspace.setup or self.builders)
        return has_build and not all(path.endswith((".go", ".rs")) for path in paths)

    @property
    def _up_to_the_last_tests(self) -> Sequence[Gate]:
        return self.gates[: max((number for number, gate in enumerate(self.gates, 1) if gate.runs_tests), default=0)]

    async def prepare(self) -> None:
        """Take over the check step's checkout, or else make one and run the gates in it, up to the last test gate."""
        services = self.services
        head = GateCheckout(services, "head", self.head, self.base)
        if baseline := await blocking(take_over, services, head):
            self.checkout, self._folders = services.checkouts.adopt(head.name)
        else:
            await head.failed_setup()
            for gate in self._up_to_the_last_tests:
                await head.run(gate)
            baseline = await blocking(record_baseline, head)
            self.checkout, self._folders = head.checkout, head.folders
        self.baseline = baseline

    async def afresh(self, files: Replacements) -> "Experiments | None":
        """Experiments in another checkout, which is set up with these files replaced. None if its setup fails."""
        services, name = self.services, f"variant-{digest(sorted(files.items()))}"
        make = partial(commit_variant, services.private_git, self.checkout.folder / "variant", self.head, files)
        variant = GateCheckout(services, name, await blocking(services.context.files.once, name, make), self.base)
        if await variant.failed_setup():
            return None
        for gate in self.builders:
            await variant.run(gate)
        fresh = Experiments(services, variant.commit, self.base, self.gates)
        fresh.baseline = (await blocking(record_baseline, variant)).but(passed=self.baseline.passed)
        fresh.checkout, fresh._folders = variant.checkout, variant.folders
        return fresh

    async def run(self, files: Replacements, *, timeout: float | None = None) -> Trial:
        """Run the test gates until one does not pass. `timeout` is for each."""
        trial, seconds = Trial("passed"), 0.0
        for gate in self.test_gates:
            trial = await self.run_gate(gate, files, timeout=timeout)
            seconds += trial.seconds
            if trial.outcome != "passed":
                break
        return replace(trial, seconds=seconds)

    async def run_tests(
        self,
        gate: Gate,
        files: Replacements,
        runners: Sequence[RunnerName],
        tests: Collection[Case],
        *,
        with_earlier: bool = False,
    ) -> Trial:
        """Run only these of a gate's tests, or with none all of them, and have its runners name each."""
        if not runners:
            return await self.run_gate(gate, files)
        command = await self.narrowed(gate.run, runners, tests, with_earlier=with_earlier)
        return await self.run_gate(gate, files, command=command)

    async def narrowed(
        self, command: str, runners: Sequence[RunnerName], tests: Collection[Case], *, with_earlier: bool = False
    ) -> str:
        inside = self.services.checkouts.sandbox.inside(self._folders)
        write = partial(write_hooks, self._folders.packet)
        await blocking(self.services.context.files.once, f"hooks-{self.baseline.name}", write)
        return narrowed(command, runners, tests, str(inside.packet), str(inside.checkout), with_earlier=with_earlier)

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
        if self.rebuilds:
            program = replace(self._after_building(program, gate, command or gate.run), timeout=timeout)
        self._count += 1
        name = f"try-{self._count:03}-{digest(self.baseline.name, gate, command, env, sorted(files.items()))}"
        result = await self.services.programs.run_command(WHO, name, program, partial(self._switch_to, files))
        outcome: Outcome = "passed" if result.passed else "timed_out" if result.overrun else "failed"
        if outcome == "failed" and (result.could_not_start or did_not_build(result.output)):
            outcome = "did_not_build"
        return Trial(outcome, result.output, result.seconds)

    def _after_building(self, program: Program, gate: Gate, command: str) -> Program:
        workspace = self.services.config.workspace
        steps = [(None, workspace.setup or ":"), *((builder.cwd, builder.run) for builder in self.builders)]
        script = "".join(
            f"(cd ./{quote(cwd or '.')} || exit 127\n{run}\n)\n" for cwd, run in [*steps, (gate.cwd, command)]
        )
        argv = Program.gate(gate.but(cwd=None), script, self._folders, workspace.services).argv
        return replace(program, argv=argv)

    def _switch_to(self, files: Replacements) -> None:
        Variants(self.checkout, self.head, self.baseline.tree, set(self.baseline.untracked)).switch_to(files)
        fill_large_files(self.checkout, self.head)

    def files_of_base(self) -> Replacements:
        """What turns the head into the base."""
        git = self.services.private_git
        return {path: git.entries(self.base).get(path) for path in diffs.paths(git, self.base, self.head)}

    def record_green(self, commit: str, gates: Sequence[Gate]) -> None:
        """It goes by the tree, so a merged head is known when it is the next task's base."""
        for gate in gates:
            write_atomically(self._green_record(commit, gate), "green")

    def is_known_green(self, commit: str, gate: Gate) -> bool:
        record = self._green_record(commit, gate)
        return self.services.context.files.once(f"green-{record.name}", lambda: "yes" * record.exists()) == "yes"

    def _green_record(self, commit: str, gate: Gate) -> Path:
        config, tree = self.services.config, self.services.private_git.tree_of(commit)
        return base_results_folder(self.services.state) / tree / digest(config.workspace, config.sandbox, gate)
