"""Whether time and memory grow linearly with a diff and with the findings: python benchmarks/size.py"""

import argparse
import json
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from processes import cpu, status
from workload import ScratchRepository

MAX_MIB = 300
MAX_RATIO = 1.3
"""How much more a unit may cost in the large case than in the small one."""
MAX_LOCK_SECONDS = 2
_AGENT = """#!/bin/sh
echo "$AGENT_FLOW_ROLE" >> {stage}/started
if [ "$AGENT_FLOW_ROLE" = implementer ]; then
  cp -r {stage}/change/. .
  echo '{{"status": "ready_for_review", "summary": "Add files."}}'
else
  printf '{{"status": "approved", "round": 1, "summary": "Fine.", "criteria": [{{"id": "C1", "met": true}}], '
  printf '"coverage": %s, "findings": ' "$(sed -n '/^  "files": \\[/,/\\]/p' "$AGENT_FLOW_PACKET/context.json" \\
    | sed 's/"files"://; s/\\],/]/')"
  cat "{stage}/$AGENT_FLOW_NAME.json"
  echo '}}'
fi
"""
_REVIEWERS = 'reviewers = [{ name = "one", lens = "general" }, { name = "two", lens = "general" }]\n'


@dataclass(frozen=True)
class Cost:
    cpu: float
    mib: float
    lock: float
    """The longest that another writer had to wait for the store, in seconds."""
    reviews: int
    task: dict[str, object]

    def __str__(self) -> str:
        return f"{self.cpu:.1f} CPU-s, {self.mib:.0f} MiB, {self.reviews} reviews, store locked {self.lock:.2f} s"


def source(
    size: int, files: int, folder: str = "src", line: str = "value_{n} = compute(items[{n}], 'x')\n"
) -> Iterator[tuple[str, str]]:
    text = "".join(line.format(n=100_000 + n) for n in range(size // files // (len(line.format(n=100_000)) + 1)))
    return ((f"{folder}/part_{number}.py", text) for number in range(files))


def findings(count: int, wording: str) -> list[dict[str, object]]:
    """All are worded alike, which is the slowest case. Only their lines tell them apart."""
    common = {"severity": "nit", "category": "IMPL_ERROR", "file": "src/part_0.py", "evidence": "Read it."}
    return [common | {"line": line, "issue": wording.format(line)} for line in range(1, count + 1)]


def measure(files: Iterator[tuple[str, str]], count: int = 0) -> Cost:
    """Takes one task that adds these files through a round, in which two reviewers each report `count` findings."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = ScratchRepository(Path(folder), merges=False, config=_REVIEWERS)
        scratch.agent.write_text(_AGENT.format(stage=scratch.stage))
        for name, text in files:
            (path := scratch.stage / "change" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        for name, wording in (("one", "Result {} is never checked for errors"), ("two", "No error check of result {}")):
            (scratch.stage / f"{name}.json").write_text(json.dumps(findings(count, wording)))
        scratch.command("add", "Add files")
        (store,) = Path(folder, "home").rglob("store.sqlite")
        peak = lock = 0.0

        def serve() -> None:
            nonlocal peak, lock
            daemon = scratch.serve("--until-idle")
            with closing(sqlite3.connect(store, timeout=600)) as connection:
                while daemon.poll() is None:
                    with suppress(IndexError):  # It has just ended.
                        peak = int(status(daemon.pid, "VmHWM")) / 1024
                    began = time.monotonic()
                    connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    lock = max(lock, time.monotonic() - began)
                    time.sleep(0.02)
            assert daemon.returncode == 0, scratch.log.read_text()[-2000:]

        seconds = cpu(serve)
        return Cost(seconds, peak, lock, scratch.agent_runs().count("reviewer"), scratch.commands([["show", "1"]])[0])


def diff_targets() -> Iterator[bool]:
    shapes = {
        "one file": lambda size: source(size, 1),
        "one file of tests": lambda size: source(size, 1, "tests", "assert compute(items[{n}]) == {n}\n"),
        "one file of short lines": lambda size: source(size, 1, line="{n}\n"),
        "files of 60 kB": lambda size: source(size, size // 60_000),
    }
    for name, shape in shapes.items():
        small, large = measure(shape(3_000_000)), measure(shape(12_000_000))
        assert small.task["waiting_for"] == large.task["waiting_for"] == "approval", large.task["escalation"]
        print(f"{name}\n   3 MB: {small}\n  12 MB: {large}", flush=True)
        yield large.mib < MAX_MIB and large.cpu < 4 * MAX_RATIO * small.cpu
    for megabytes in (36, 200):
        refused = measure(source(megabytes * 1_000_000, megabytes // 4))
        assert "limits.change_size" in str(refused.task["escalation"]), refused.task["escalation"]
        print(f"{megabytes} MB, refused: {refused}", flush=True)
        yield refused.mib < MAX_MIB and refused.reviews == 0


def findings_targets() -> Iterator[bool]:
    costs = {count: measure(source(100_000, 1), count) for count in (125, 500, 2000)}
    for count, cost in costs.items():
        assert isinstance(merged := cost.task["findings"], list)
        assert len(merged) == count, (len(merged), cost.task["escalation"])
        print(f"{count} findings each: {cost}", flush=True)
    yield costs[2000].cpu < 4 * MAX_RATIO * costs[500].cpu and costs[500].lock < MAX_LOCK_SECONDS


def main() -> None:
    parts = {"diffs": diff_targets, "findings": findings_targets}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    met = [target for name, part in parts.items() if only in (None, name) for target in part()]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
