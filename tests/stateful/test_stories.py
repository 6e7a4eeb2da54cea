"""A few random stories of the whole system. `benchmarks/stateful.py` plays many more."""

import pytest

from tests.forges.gitea_server import TOOLS
from tests.stateful.explore import play_seed
from tests.stateful.generate import Author
from tests.support.marks import cases
from tests.support.world import require


@pytest.mark.parametrize("seed", cases(range(8), thorough=[0, 1, 2, 3, 5, 6]))
def test_a_random_story_breaks_no_promise(seed):
    require("GitHub's schema (`make forges`)", not Author(seed).on_forge or (TOOLS / "rest.json").exists())

    played = play_seed(seed)

    assert not played.broken, f"{played}\n`python benchmarks/stateful.py --seed {seed} --operations 1` shrinks it."


@pytest.mark.thorough
def test_a_seed_always_gives_the_same_story_and_the_same_outcome():
    first, second = play_seed(1), play_seed(1)

    assert first.operations == second.operations
    assert first.took_effect == second.took_effect
    assert first.outcomes == second.outcomes
