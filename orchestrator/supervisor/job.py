"""A step together with its subject, as the scheduler hands it on."""

from dataclasses import dataclass

from orchestrator.domain.steps import Step
from orchestrator.domain.subjects import Subject, SubjectId

StepKey = tuple[SubjectId, str]


@dataclass(frozen=True)
class Job:
    subject: Subject
    step: Step

    @property
    def key(self) -> StepKey:
        return self.subject.id, self.step.key
