"""The tester step: an agent writes acceptance tests from the task and the base, and they are tried on the base."""

from dataclasses import replace

from orchestrator.config.gates import Gate
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.destinations.base import Destination
from orchestrator.domain.events import TestsWritten
from orchestrator.domain.independent_tests import OUTPUT, FailingGate, IndependentTests
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.evidence.independent import WrittenFile, WrittenTests, is_test_or_data, outcomes
from orchestrator.evidence.output import can_run, runners_in
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.experiments import Experiments
from orchestrator.execution.gate_checkout import GateCheckout, GateServices
from orchestrator.execution.prompts import render
from orchestrator.project.independent_tests import as_replacements, save_tests
from orchestrator.project.service import service
from orchestrator.review import schemas
from orchestrator.review.replies import read_implementer
from orchestrator.review.risk.protected_paths import Protection
from orchestrator.steps.packet import Packets, write_packet
from orchestrator.threads import blocking
from orchestrator.workspace.checkouts import Checkout, exclusion_reason

WHO = "tester"
_MAX_FILES = 200
_MAX_BYTES = 4 * 2**20


@service
class WriteTests:
    context: StepContext
    task: Task
    config: Config
    destination: Destination
    services: GateServices
    packets: Packets
    agents: AgentServices

    async def run(self) -> TestsWritten:
        return TestsWritten(step=self.context.key, tests=await self._tests())

    async def _tests(self) -> IndependentTests:
        if (tester := self.config.tester) is None:
            return IndependentTests(problem="the config no longer has a tester")
        base = await self.destination.pool.run(self.context.files.once, "base", self._base)
        await blocking(self.context.log, WHO, "begins", f"writing tests from the task alone, on {tester.harness}")
        experiments = Experiments(self.services, base, base, self.config.gates)
        await experiments.prepare()
        if not experiments.test_gates:
            problem = "no test gate passes on the base, so a failure would prove nothing, and the tester was not paid"
            return IndependentTests(problem=problem, is_discarded=True, red_base=base)

        checkout = GateCheckout(self.services, WHO, base, base)
        checkout.name = WHO  # A later round may have another config, and the agent's work must still be found.
        if setup := await checkout.failed_setup():
            raise StepFailure.of("environment", f"workspace.setup failed: {setup.detail}")
        _, made_by_setup = await blocking(checkout.before_tests)
        agent, prompt = await blocking(self._prepare, tester, checkout)
        report = await Conversation(self.agents, agent).ask(prompt, lambda reply, _: read_implementer(reply))
        if report.status == "needs_human":
            question = one_line(report.question or report.summary, 500)
            return IndependentTests(problem=f"the tester could not write tests, and asks: {question}")
        written, left_out = await blocking(self._collect, checkout.checkout, base, set(made_by_setup))
        if left_out:
            await blocking(self.context.log, WHO, "notice", f"not kept: {listing(map(one_line, left_out))}")
        tests = IndependentTests(files=tuple(file.path for file in written.files), left_out=left_out[:_MAX_FILES])
        if not written.files:
            return tests.but(problem="the tester wrote no file of tests", is_discarded=True)
        tests = tests.but(artifact=await blocking(save_tests, self.services.artifacts, self.task.id, written))
        if gates := await self._failing_gates(experiments, written):
            return tests.but(gates=gates)
        return tests.but(problem="the tests that the tester wrote do not fail on the base", is_discarded=True)

    def _base(self) -> str:
        return self.task.change.base if self.task.change else self.destination.base_tip()

    def _prepare(self, tester: AgentConfig, checkout: GateCheckout) -> tuple[Agent, str]:
        instructions, schema = self.packets.role_prompt(WHO), schemas.plain("implementer")
        agent = Agent(
            "tester", WHO, tester, checkout.checkout, checkout.folders, instructions, schema, base=checkout.commit
        )
        # After an edit there is a change already, and nothing may tell the tester of it.
        task = self.task.but(change=None, plan=None, findings=(), round=1)
        packet = replace(self.packets, subject=task).common(checkout.commit, checkout.commit, [], [])
        write_packet(agent.folders.packet, packet)
        path = self.agents.packet_path(agent)
        return agent, render(WHO, task=task, config=self.config, packet=path, contents=packet)

    def _collect(self, checkout: Checkout, base: str, made_by_setup: set[str]) -> tuple[WrittenTests, tuple[str, ...]]:
        """It reads the files itself. A snapshot would write them to the object store that the implementer reads."""
        git = self.services.private_git
        protection = Protection(self.config.paths.protected, git.links(base), (), ci=self.task.on_forge)
        files, left_out, room = list[WrittenFile](), list[str](), _MAX_BYTES
        for path in sorted(set(checkout.touched()) - made_by_setup):
            file, entry = checkout.path / path, git.entries(base).get(path)
            reasons = {
                "not a test or its data": not is_test_or_data(path),
                "a name that cannot be printed": not path.isprintable(),
                "not a plain file": file.is_symlink() or not file.is_file(),
                "there is too much": len(files) == _MAX_FILES or file.lstat().st_size > room,
            }
            reason = protection.reason(path) or next((text for text, applies in reasons.items() if applies), None)
            if reason := reason or exclusion_reason(file):
                left_out.append(f"{path if path.isprintable() else ascii(path)} ({reason})")
                continue
            content, before = self.context.secrets.mask_bytes(file.read_bytes()), entry and git.blob(entry.blob)
            if content != before:
                is_executable = bool(file.stat().st_mode & 0o100)
                files.append(WrittenFile(path=path, content=content, before=before, is_executable=is_executable))
                room -= len(content)
        return WrittenTests(files=tuple(files)), tuple(left_out)

    async def _failing_gates(self, experiments: Experiments, written: WrittenTests) -> tuple[FailingGate, ...]:
        """In a checkout that the tester has not been in, so only the files that are kept can count."""
        is_built = bool(experiments.builders or self.config.workspace.setup)
        for rebuilds in (False, True) if is_built else (False,):
            experiments.rebuilds, failing = rebuilds, []
            for gate in experiments.test_gates:
                first = await self._try(experiments, gate, written)
                if first and await self._try(experiments, gate, written):  # A failure by chance proves nothing.
                    failing.append(first)
            if failing:
                return tuple(failing)
        return ()

    async def _try(self, experiments: Experiments, gate: Gate, written: WrittenTests) -> FailingGate | None:
        runners = runners_in(experiments.baseline.passed[gate.name].output)
        cases = [case for case in await blocking(written.cases) if can_run(runners, case.file)]
        trial = await experiments.run_tests(gate, as_replacements(written), runners if cases else (), cases)
        await blocking(self.services.artifacts.save, self.task.id, OUTPUT, trial.output)
        results = [case.result(outcome) for case, outcome in outcomes(cases, trial.output, runners).items() if outcome]
        has_failed = any(result.before in ("failed", "error") for result in results) or not cases
        if trial.outcome in ("passed", "timed_out") or not has_failed:
            return None
        return FailingGate(name=gate.name, tests=tuple(results), runners=tuple(runners), rebuilds=experiments.rebuilds)
