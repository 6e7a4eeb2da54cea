"""What the people and agents of a story did and were told. The oracles judge by this and by git."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.stateful.lines import Lines


@dataclass
class TaskRecord:
    approved: list = field(default_factory=list)
    """For each approval that still stands, the lines of the commit that it named."""
    waived: dict = field(default_factory=dict)
    """For the name of each protected file that the operator accepted, the lines that the task then had."""
    reviewed: set = field(default_factory=set)
    """The lines that a reviewer has had before it."""
    passed_review: set = field(default_factory=set)
    """The same, for the last reviewer, if it approved."""
    undone: set = field(default_factory=set)
    """The operator's lines that an agent took out."""
    written_late: set = field(default_factory=set)
    """Lines that were committed by hand during the merge, perhaps after its last look at the branch."""
    rebased_onto: set = field(default_factory=set)
    """Commits that the operator's own rebase put on its branch. If the base drops one, it is part of the change."""
    is_overridden: bool = False
    is_held: bool = False
    is_cancelled: bool = False
    fixes_base: bool = False
    landed: str | None = None
    paid_runs: int = 0
    answered: set = field(default_factory=set)
    """What agents have answered since a person last asked for anything."""


class Witness:
    def __init__(self):
        self.lines = Lines()
        self.tasks = defaultdict(TaskRecord)
        self.told = set()
        """All that the operator could read: tasks as JSON, their logs, and errors."""
        self.dropped_commits = set()
        self.merging_before_pause = None
        """During a pause, the tasks that were already too far on to be stopped when it began."""
        self.repeated = []
        self.counts = Counter()

    def run_began(self, name, request, quirk):
        task = self.tasks[name]
        task.paid_runs += 1
        self.counts["agent runs"] += 1
        if quirk:
            self.counts[f"runs in which the agent {quirk}"] += 1
        if request in task.answered:
            self.repeated.append(f"the {request[1]} of {name}, in round {request[2]}")

    def run_refused(self, name):
        """By the provider, so it cost nothing. One that is stopped before it says so has to be counted."""
        self.tasks[name].paid_runs -= 1

    def run_answered(self, name, request):
        self.tasks[name].answered.add(request)

    def reviewed(self, name, lines, *, approves):
        self.tasks[name].reviewed |= lines
        self.tasks[name].passed_review = lines if approves else set()
