"""The benchmarks still run. Their figures are judged by `make bench`, and not here."""

import subprocess
import sys

import pytest

from tests.support.world import PYTHON, ROOT

BENCHMARKS = ROOT / "benchmarks"


def test_every_benchmark_can_be_imported():
    names = ", ".join(path.stem for path in BENCHMARKS.glob("*.py"))

    done = subprocess.run([sys.executable, "-c", f"import {names}"], cwd=BENCHMARKS, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("world")
@pytest.mark.thorough
def test_a_few_random_kills_do_no_damage():
    argv = [sys.executable, BENCHMARKS / "crashes.py", "--tasks", "2", "--kills", "3"]

    done = subprocess.run(argv, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 tasks; 4 agent runs" in done.stdout


@pytest.mark.thorough
def test_a_replayed_commit_is_scored_once_and_a_missed_target_fails_the_run(world):
    code = "def tax():\n    return 7\n\n\ndef price(count):\n    return count\n"
    tests = "from shop import price\n\n\ndef test_none():\n    assert price(0) == 0\n"
    world.commit({"shop.py": code, "test_shop.py": tests})
    tests += "\n\ndef test_some():\n    assert price(3) == 6\n"
    world.commit({"shop.py": code.replace("return count", "return count * 2"), "test_shop.py": tests})
    gate = f"{PYTHON} -BS -c 'import json, test_shop as t; [f() for n, f in vars(t).items() if n[:4] == \"test\"]'"
    argv = [sys.executable, BENCHMARKS / "evidence.py", world.folder / "results", world.repo, "--gate", gate]
    argv += ["--code", "*.py", "--tests", "test_*", "--read", sys.base_prefix, "--scratch", world.folder / "scratch"]

    first, again = (subprocess.run(argv, capture_output=True, text=True) for _ in range(2))

    assert "wrongly: 0 of 1" in first.stdout, first.stdout + first.stderr
    assert "Hollow tests caught: 1 of 1" in first.stdout
    assert "Slipped-in hunks caught: 3 of 3" in first.stdout
    assert first.returncode == ("MISSED" in first.stdout)
    assert "honest.json" in first.stdout
    assert "honest.json" not in again.stdout
    assert first.stdout.endswith(again.stdout)
