"""The last release, unpacked from this repository's history, for the tests and benchmarks that compare with it.

It shares this virtual environment's libraries. `python -m tests.support.release` unpacks it, as does its first use.
"""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

COMMIT = "dd94be06a88260ee6eebaf1e503af945559dd604"
FOLDER = Path(sys.prefix, "releases", COMMIT)
# With -P, a working directory that has an `orchestrator` folder of its own cannot get ahead of PYTHONPATH.
PYTHON = (sys.executable, "-P")
COMMAND = (*PYTHON, "-m", "orchestrator")
"""With `FOLDER` as PYTHONPATH this runs the release, and otherwise today's code."""

_ROOT = Path(__file__).parents[2]
_PARTS = ("orchestrator", "roles", "schemas", "config")


class ReleaseMissing(Exception):
    pass


def install() -> None:
    """Safe to call from several processes at once: the folder appears whole, by a rename."""
    if FOLDER.exists():
        return
    archive = subprocess.run(["git", "archive", COMMIT, *_PARTS], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        raise ReleaseMissing(
            f"Comparing with the last release needs commit {COMMIT[:7]}, which is not in this repository's history. "
            "Use a full git clone, or run `git fetch --unshallow` in a shallow one. "
            f"Git said: {archive.stderr.decode().strip()}"
        )
    FOLDER.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        unpacked = Path(scratch, COMMIT)
        unpacked.mkdir()
        subprocess.run(["tar", "-x"], cwd=unpacked, input=archive.stdout, check=True)
        compileall.compile_dir(unpacked / "orchestrator", ddir=FOLDER / "orchestrator", quiet=1)
        try:
            unpacked.rename(FOLDER)
        except OSError:
            if not FOLDER.exists():
                raise


if __name__ == "__main__":
    try:
        install()
    except ReleaseMissing as error:
        sys.exit(str(error))
