"""What a task asks for: its text, acceptance criteria and deliverables."""

from orchestrator.domain.model import Model


class Criterion(Model):
    id: str
    text: str
    manual: bool = False
    """Only a person can check it."""


class Deliverable(Model):
    path: str
    command: str | None = None
    """The command that generates the file."""


class TaskSpec(Model):
    """What was asked for."""

    title: str
    text: str
    criteria: tuple[Criterion, ...]
    labels: tuple[str, ...] = ()
    deliverables: tuple[Deliverable, ...] = ()

    @property
    def judged(self) -> tuple[Criterion, ...]:
        """The criteria that reviewers answer."""
        return tuple(criterion for criterion in self.criteria if not criterion.manual)
