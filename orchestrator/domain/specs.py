"""What a task asks for: its text, acceptance criteria and deliverables."""

from hashlib import sha256

from orchestrator.domain.attachments import LeftLink
from orchestrator.domain.model import Model
from orchestrator.domain.text import one_line

MAX_TEXT_BYTES = 256 * 1024
TITLE_LENGTH = 120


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
    unread_section: str | None = None
    """The heading of a section that seems to hold criteria, of which none was understood."""
    left_links: tuple[LeftLink, ...] = ()
    """The addresses and images in its text that were not fetched."""

    @property
    def revision(self) -> str:
        """Names this text, so that an edit can say which one it replaces."""
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]

    @property
    def has_only_its_title(self) -> bool:
        """Whether its title stands in for criteria that nobody wrote."""
        return len(self.criteria) == 1 and one_line(self.criteria[0].text, TITLE_LENGTH) == self.title

    @property
    def for_agents(self) -> tuple[Criterion, ...]:
        """The criteria as prompts word them. A bug's title names the fault, so "met" would read as "still broken"."""
        if not self.has_only_its_title:
            return self.criteria
        meaning = "what it asks for is done, and any fault that it reports is gone"
        (only,) = self.criteria
        return (only.but(text=f'The task as described is resolved ("{only.text}"): {meaning}.'),)

    @property
    def judged(self) -> tuple[Criterion, ...]:
        """The criteria that reviewers answer, as they are put to them."""
        return tuple(criterion for criterion in self.for_agents if not criterion.manual)
