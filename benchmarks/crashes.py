"""Kills the daemon at random while it works through a backlog, and counts the damage. Linux only."""

import argparse
import contextlib
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from workload import Workload, git

from orchestrator.sandbox.runner import linux


def survivors() -> int:
    """How many processes are left over. This process adopts those of each killed daemon, so they are its children."""
    time.sleep(1)
    for pid in linux.own_children():
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)
    return len(linux.own_children())


def measure(workload: Workload, tasks: int, kills: int, seed: int) -> dict[str, int]:
    chance, added, mid_work = random.Random(seed), 0, 0
    for kill in range(1, kills + 1):
        while added < tasks and (added < kill * tasks / kills or not workload.unfinished()):
            workload.add()
            added += 1
        workload.log.write_bytes(b"")
        daemon = workload.serve()
        while f'"pid": {daemon.pid}' not in workload.log.read_text():
            assert daemon.poll() is None, workload.log.read_text()[-2000:]
            time.sleep(0.005)
        time.sleep(chance.uniform(0.1, 0.6))
        daemon.kill()
        daemon.wait()
        mid_work += bool(workload.unfinished())
    workload.work()

    runs = Counter(workload.agent_runs())
    messages = git(workload.repository, "log", "--format=%B")
    merges = Counter(re.findall(r"^Agent-Flow-Task: (\d+)$", messages, re.MULTILINE))
    landed = {int(path.stem.removeprefix("task-")) for path in workload.repository.glob("task-*.txt")}
    print(f"{kills} kills, {mid_work} of them with work in hand; {added} tasks; {runs.total()} agent runs")
    return {
        "tasks lost": len({*workload.not_done(), *(set(range(1, added + 1)) - landed)}),
        "agent runs repeated": runs.total() - len(runs),
        "stray processes": survivors(),
        "double merges": merges.total() - len(merges),
        "audit problems": len(workload.store.audit().problems),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    linux.adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload(Path(scratch), first="sleep 0.3")
        damage = measure(workload, options.tasks, options.kills, options.seed)
        for task in workload.commands([["status"]])[0]["tasks"]:
            if task["status"] != "done":
                print(f"task {task['id']}: {task['status']}: {task['escalation'] or task['merge_problem']}")
    print(", ".join(f"{count} {what}" for what, count in damage.items()))
    sys.exit(any(damage.values()))


if __name__ == "__main__":
    main()
