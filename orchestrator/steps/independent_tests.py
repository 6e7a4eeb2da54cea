"""Runs the tester's tests on the head's code, in such a way that the change's own tests have no say."""

from dataclasses import dataclass

from orchestrator.config.gates import Gate
from orchestrator.core.tester import usable_tests
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.independent_tests import OUTPUT, FailingGate, IndependentTests
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.evidence.find_tests import outline_of
from orchestrator.evidence.independent import WrittenTests, not_passing, outcomes
from orchestrator.evidence.output import can_run
from orchestrator.execution.experiments import Experiments
from orchestrator.project.independent_tests import as_replacements, read_tests
from orchestrator.project.service import service
from orchestrator.review.failing_tests import FailingTests
from orchestrator.steps.packet import Packet, Packets
from orchestrator.threads import blocking
from orchestrator.views.documents import dump, evidence_json
from orchestrator.workspace import diffs
from orchestrator.workspace.variants import Replacements


@dataclass(frozen=True)
class _Result:
    output: str
    problem: str | None
    """It names no test, since it is shown wherever the evidence is."""
    may_be_old_tests: bool = False
    """Whether the cause may be the base's own tests, which the change has rightly made obsolete."""


@service
class IndependentRun:
    """Make it the last experiment: what these tests leave in ignored files, the change's own could read and print."""

    experiments: Experiments
    subject: Subject

    async def add_to(self, evidence: Evidence) -> Evidence:
        subject, services = self.subject, self.experiments.services
        tests = subject.independent_tests if isinstance(subject, Task) else None
        if tests is None:
            return evidence
        if not tests.are_usable:
            return evidence.but(
                independent="discarded" if tests.is_discarded else None, independent_detail=tests.summary
            )
        gates = {gate.name: gate for gate in services.config.gates}
        if any(known.name not in gates for known in tests.gates):
            return evidence.but(independent=None, independent_detail="the gate that runs them is no longer configured")
        results = await self._run_all(tests, gates)
        await blocking(services.artifacts.save, subject.id, OUTPUT, "\n".join(result.output for result in results))
        if problems := [result.problem for result in results if result.problem]:
            return evidence.but(independent="failed", independent_detail="; ".join(problems))
        return evidence.but(independent="passed", independent_detail="the tester's tests pass")

    async def _run_all(self, tests: IndependentTests, gates: dict[str, Gate]) -> list[_Result]:
        experiments, results = self.experiments, []
        written = await blocking(read_tests, experiments.services.artifacts, self.subject.id, tests)
        old_tests, own_tests = await blocking(self._surroundings)
        for known in tests.gates:
            gate = gates[known.name]
            experiments.rebuilds |= known.rebuilds
            result = await self._run(gate, known, written, old_tests)
            if result.may_be_old_tests and old_tests != own_tests and await self._are_obsolete(gate, known, old_tests):
                result = await self._run(gate, known, written, own_tests)
            results.append(result)
        return results

    def _surroundings(self) -> tuple[Replacements, Replacements]:
        """What undoes all that the change did to tests; and what only takes out its new files of test cases.

        Either way, no test of the change's can clash with one of the tester's that has the same name.
        """
        experiments = self.experiments
        git, kind_of = experiments.services.private_git, experiments.kind_of
        undone = {p: old for p, old in experiments.files_of_base().items() if kind_of(p).startswith("test")}
        added = (path for path, old in undone.items() if old is None and kind_of(path) == "test")
        outlines = (outline_of(path, (git.text(experiments.head, path) or "").encode()) for path in added)
        return undone, {outline.file: None for outline in outlines if outline and outline.tests}

    async def _are_obsolete(self, gate: Gate, known: FailingGate, old_tests: Replacements) -> bool:
        """A runner that names tests has said so already. Any other is asked, without the tester's files."""
        return bool(known.tests) or (await self.experiments.run_gate(gate, old_tests)).outcome != "passed"

    async def _run(self, gate: Gate, known: FailingGate, written: WrittenTests, around: Replacements) -> _Result:
        files = {**around, **as_replacements(written)}
        if not known.tests:
            trial = await self.experiments.run_gate(gate, files)
            problem = None if trial.outcome == "passed" else f"{gate.name} fails with the tester's tests"
            return _Result(trial.output, problem, may_be_old_tests=bool(problem))
        cases = [case for case in await blocking(written.cases) if can_run(known.runners, case.file)]
        trial = await self.experiments.run_tests(gate, files, known.runners, cases)
        found = outcomes(cases, trial.output, known.runners)
        bad = not_passing(known.tests, found)
        problem = f"of the tester's {len(known.tests)} in {gate.name}, {len(bad)} did not pass" if bad else None
        did_not_load = trial.outcome == "did_not_build" and all(found[case] != "failed" for case in bad)
        return _Result(trial.output, problem, may_be_old_tests=bool(bad) and did_not_load)


def for_reviewers(packets: Packets) -> tuple[FailingTests | None, Packet]:
    """What only a reviewer's packet has: the whole of the evidence and, if they fail, the tests and their output."""
    subject, tests = packets.subject, usable_tests(packets.subject)
    evidence = subject.current_evidence
    packet: Packet = {"evidence.json": dump(evidence_json(evidence))} if evidence else {}
    if not (tests and evidence and evidence.independent == "failed"):
        return None, packet
    written, change = read_tests(packets.artifacts, subject.id, tests), subject.current_change
    public = (subject.spec.text, diffs.patch(packets.private_git, change.base, change.head).decode(errors="replace"))
    packet |= {"independent-tests.patch": written.patch(), **packets.artifact(OUTPUT)}
    return FailingTests(written.secret_lines(public)), packet
