"""The benchmarks still run. Their figures are judged by `make bench`, and not here."""

import subprocess
import sys

import pytest

from tests.support.world import ROOT

BENCHMARKS = ROOT / "benchmarks"


def test_every_benchmark_can_be_imported():
    names = ", ".join(path.stem for path in BENCHMARKS.glob("*.py"))

    done = subprocess.run([sys.executable, "-c", f"import {names}"], cwd=BENCHMARKS, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("world")
def test_a_few_random_kills_do_no_damage():
    argv = [sys.executable, BENCHMARKS / "crashes.py", "--tasks", "2", "--kills", "3"]

    done = subprocess.run(argv, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 tasks; 4 agent runs" in done.stdout
