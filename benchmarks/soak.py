"""One daemon works through many tasks. Its memory and open files should level off. Linux only."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from processes import memory, status
from workload import Workload

LEVEL_MIB, LEVEL_FILES = 2, 4
_LINE = "{} tasks: heap {:.1f} MiB, {} open files, {} threads; {:.1f} MiB resident"


def sample(pid: int) -> tuple[float, int, str, float]:
    """The heap is what is judged: the kernel may drop unused pages of code, and so hide growth in the total."""
    heap = int(status(pid, "RssAnon").split()[0]) / 1024
    return heap, len(list(Path(f"/proc/{pid}/fd").iterdir())), status(pid, "Threads"), memory(pid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Each batch rewrites the same files. If the repository grew, so would the daemon's listings of it.
        workload = Workload(Path(scratch), first=f"AGENT_FLOW_TASK=$((AGENT_FLOW_TASK % {options.batch}))")
        samples = []
        with workload.serving() as daemon:
            for total in range(options.batch, options.tasks + 1, options.batch):
                workload.add(options.batch)
                workload.wait()
                time.sleep(1)
                samples.append(sample(daemon.pid))
                print(_LINE.format(total, *samples[-1]), flush=True)
        kept = sum(path.stat().st_size for path in workload.project.state.rglob("*") if path.is_file())
        left = workload.not_done()
        print(f"{len(left)} tasks not done; {kept / options.tasks / 1024:.0f} KiB of store and logs a task")
    half = max(len(samples) // 2, 1)
    more_memory, more_files = (max(s[n] for s in samples) - max(s[n] for s in samples[:half]) for n in (0, 1))
    is_level = more_memory <= LEVEL_MIB and more_files <= LEVEL_FILES
    print(
        f"The second half raised the peaks by {more_memory:.1f} MiB and {more_files} open files "
        f"(target: at most {LEVEL_MIB} and {LEVEL_FILES}) {'met' if is_level else 'MISSED'}"
    )
    sys.exit(bool(left) or not is_level)


if __name__ == "__main__":
    main()
