"""One daemon works through many tasks. Its memory and open files should level off. Linux only."""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

from workload import Workload


def sample(pid: int) -> str:
    status = Path(f"/proc/{pid}/status").read_text()
    memory, threads = (int(re.findall(rf"{key}:\s+(\d+)", status)[0]) for key in ("VmRSS", "Threads"))
    return f"{memory / 1024:.1f} MiB, {len(list(Path(f'/proc/{pid}/fd').iterdir()))} open files, {threads} threads"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload(Path(scratch))
        daemon = workload.serve()
        try:
            for total in range(options.batch, options.tasks + 1, options.batch):
                began = time.monotonic()
                for _ in range(options.batch):
                    workload.add()
                while workload.unfinished():
                    assert daemon.poll() is None, workload.log.read_text()[-2000:]
                    time.sleep(0.5)
                time.sleep(1)
                print(
                    f"{total} tasks: {sample(daemon.pid)}; this batch took {time.monotonic() - began:.0f} s", flush=True
                )
        finally:
            daemon.terminate()
            daemon.wait()
        kept = sum(path.stat().st_size for path in workload.project.state.rglob("*") if path.is_file())
        left = workload.not_done()
        print(f"{len(left)} tasks not done; {kept / options.tasks / 1024:.0f} KiB of store and logs a task")
    sys.exit(bool(left))


if __name__ == "__main__":
    main()
