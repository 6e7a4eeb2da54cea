"""Plays stories, and shrinks one that fails."""

import traceback
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice

from tests.stateful.generate import Author
from tests.stateful.oracles import Broken
from tests.stateful.story import story

LENGTH = 50


@dataclass
class Played:
    on_forge: bool
    operations: list = field(default_factory=list)
    took_effect: list = field(default_factory=list)
    outcomes: Counter = field(default_factory=Counter)
    broken: Broken | None = None

    def replay(self):
        return play(lambda told: self.operations, on_forge=self.on_forge)

    def __str__(self):
        """As Python, to be pasted into a test."""
        steps = "".join(f"    user.{operation}\n" for operation in self.operations)
        return f"with story({'on_forge=True' * self.on_forge}) as user:\n{steps}# {self.broken}"


def play_seed(seed, length=LENGTH):
    author = Author(seed)
    return play(lambda told: islice(author.operations(told), length), on_forge=author.on_forge)


def play(operations_for, *, on_forge):
    played = Played(on_forge)
    try:
        with story(on_forge=on_forge) as told:
            played.outcomes = told.witness.counts
            for operation in operations_for(told):
                played.operations.append(operation)
                played.took_effect.append(operation.apply(told))
    except Broken as broken:
        played.broken = broken
    except Exception as error:  # noqa: BLE001
        played.broken = Broken(f"raised {type(error).__name__}", traceback.format_exc())
    return played


def shrink(played, most_replays=120):
    """The shortest story that it finds which breaks the same promise.

    Hypothesis's shrinker would need many hundreds of replays, and each takes about a second.
    """
    shrinker = _Shrinker(played, most_replays)
    shrinker.run()
    return shrinker.best


class _Shrinker:
    def __init__(self, played, replays):
        self.best, self._replays, self._tried = played, replays, set()

    def run(self):
        effects = zip(self.best.operations, [*self.best.took_effect, True], strict=False)
        self._try([operation for operation, took_effect in effects if took_effect])
        self._try(self.best.operations, on_forge=False)
        for added in [operation for operation in reversed(self.best.operations) if operation.name == "add"]:
            self._try([operation for operation in self.best.operations if operation.args[:1] != added.args[:1]])
        self._leave_out_runs_of(6)
        before = None
        while self.best is not before:
            before = self.best
            self._leave_out_runs_of(2)
            self._leave_out_runs_of(1)
            self._leave_out_options()

    def _leave_out_runs_of(self, size):
        for end in range(len(self.best.operations), 0, -size):
            self._try(self.best.operations[: max(end - size, 0)] + self.best.operations[end:])

    def _leave_out_options(self):
        for index, key in [(index, key) for index, step in enumerate(self.best.operations) for key in step.options]:
            operations = list(self.best.operations)
            if index < len(operations):
                options = {name: value for name, value in operations[index].options.items() if name != key}
                operations[index] = replace(operations[index], options=options)
                self._try(operations)

    def _try(self, operations, on_forge=True):
        candidate = Played(on_forge and self.best.on_forge, operations)
        is_simpler = (candidate.on_forge, operations) != (self.best.on_forge, self.best.operations)
        if is_simpler and str(candidate) not in self._tried and len(self._tried) < self._replays:
            self._tried.add(str(candidate))
            played = candidate.replay()
            if played.broken and played.broken.promise == self.best.broken.promise:
                self.best = played
