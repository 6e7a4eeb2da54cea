"""Plays random stories of the whole system on fresh seeds, and shrinks any that breaks a promise.

With --faults it puts known faults back, one at a time, and reports how soon each is found.
"""

import argparse
import os
import random
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.stateful.explore import play_seed, shrink
from tests.stateful.faults import FAULTS


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def explore(first_seed: int, operations: int, shrinks: bool) -> bool:
    tried, effective, outcomes, broken, began = Counter(), Counter(), Counter(), 0, cpu_seconds()
    for seed in count(first_seed):
        played = play_seed(seed)
        tried.update(operation.name for operation in played.operations)
        effective.update(op.name for op, took in zip(played.operations, played.took_effect, strict=False) if took)
        outcomes += played.outcomes + Counter(["stories with a forge" if played.on_forge else "local stories"])
        if played.broken:
            broken += 1
            print(f"Seed {seed}: {played.broken}", flush=True)
            if shrinks:
                print(shrink(played), flush=True)
        if tried.total() >= operations:
            break
    print(f"{'Operation':50}{'tried':>7}{'took effect':>13}")
    for name in sorted(tried):
        print(f"{name:50}{tried[name]:7}{effective[name]:13}")
    print()
    for name in sorted(outcomes):
        print(f"{name:50}{outcomes[name]:7}")
    print(f"\nSeeds {first_seed} to {seed}: {tried.total()} operations, of which {effective.total()} took effect,")
    print(f"in {cpu_seconds() - began:.0f} CPU-s. {broken} stories broke a promise.")
    return not broken


def find(name: str, first_seed: int, most_operations: int) -> bool:
    """The shrunk story must pass without the fault, or it has found something else."""
    operations = 0
    with pytest.MonkeyPatch.context() as patch:
        FAULTS[name](patch)
        for seed in count(first_seed):
            played = play_seed(seed)
            operations += len(played.operations)
            if played.broken or operations >= most_operations:
                break
        shortest = played.broken and shrink(played)
    if not shortest:
        print(f"{name}: not found in {operations} operations from seed {first_seed}\n", flush=True)
        return False
    print(f"{name}: found after {operations} operations, at seed {seed}; shrunk to {len(shortest.operations)}")
    print(f"{shortest}\n", flush=True)
    if broken := shortest.replay().broken:
        print(f"That story fails without the fault too: {broken}\n")
    return not broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=10_000, help="1 replays just the first seed's story")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first; default: a fresh one")
    parser.add_argument("--no-shrinking", action="store_true")
    parser.add_argument("--faults", nargs="*", choices=FAULTS, help="default: all")
    options = parser.parse_args()
    print(f"From seed {options.seed}", flush=True)
    if options.faults is None:
        sys.exit(not explore(options.seed, options.operations, not options.no_shrinking))
    found = [find(name, options.seed, options.operations) for name in options.faults or FAULTS]
    sys.exit(not all(found))


if __name__ == "__main__":
    main()
