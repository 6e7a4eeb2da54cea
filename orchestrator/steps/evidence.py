"""The evidence step: experiments on a commit that has passed its gates, before any reviewer is paid."""

from orchestrator.config.settings import Config
from orchestrator.core.evidence import reason_to_send_back
from orchestrator.core.tester import usable_tests
from orchestrator.domain.events import EvidenceGathered
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.subjects import Subject
from orchestrator.execution.context import StepContext
from orchestrator.execution.experiments import WHO, Experiments
from orchestrator.execution.gate_checkout import GateServices
from orchestrator.project.service import service
from orchestrator.steps.gates import gates_for_change
from orchestrator.steps.independent_tests import IndependentRun
from orchestrator.steps.unchecked_lines import UncheckedLinesSearch
from orchestrator.steps.without_change import WithoutChange
from orchestrator.threads import blocking
from orchestrator.views.documents import dump, evidence_json


@service
class GatherEvidence:
    """Each kind of experiment takes the evidence so far and returns more."""

    context: StepContext
    subject: Subject
    config: Config
    services: GateServices

    async def run(self) -> EvidenceGathered:
        subject, services, change = self.subject, self.services, self.subject.current_change
        await blocking(self.context.log, WHO, "begins", f"experiments on {change.head[:12]}")
        gates = await blocking(gates_for_change, services.private_git, self.config.gates, change.base, change.head)
        experiments = Experiments(services, change.head, change.base, gates)
        lines = UncheckedLinesSearch(services, experiments, change)
        evidence = subject.current_evidence or Evidence(head=change.head)

        if any(gate.runs_tests for gate in gates) or usable_tests(subject):
            await experiments.prepare()
            await blocking(lines.note_coverage)
        evidence = await WithoutChange(experiments, subject).run(evidence)
        if not reason_to_send_back(subject, evidence):  # Otherwise the rest would be about a commit that is replaced.
            evidence = await lines.add_to(evidence)
            evidence = await IndependentRun(experiments, subject).add_to(evidence)

        await blocking(services.artifacts.save, subject.id, "evidence.json", dump(evidence_json(evidence)))
        return EvidenceGathered(step=self.context.key, evidence=evidence)
