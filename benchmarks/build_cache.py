"""What a Go gate costs for each task: from nothing, warm by hand, and through agent-flow. Linux only."""

import argparse
import compileall
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from overhead import Figure
from processes import cpu
from workload import ROOT, Workload, git

GATE = "go test ./..."
_GO = ROOT / "tests/runners/.tools/compilers/bin"
_CONFIG = f"""
gates = [{{ name = "tests", run = "{GATE}" }}]
merge = {{ policy = "auto", veto_window = 0 }}
evidence.enabled = false
"""
_AGENT = """#!/bin/sh
if [ "$AGENT_FLOW_ROLE" = implementer ]; then
  echo "func Added$AGENT_FLOW_TASK() int { return $AGENT_FLOW_TASK }" >> part0/part.go
  echo '{"status": "ready_for_review", "summary": "Add a function."}'
else
  echo '{"status": "approved", "round": 1, "summary": "Fine.", "findings": [], "coverage": ["part0/part.go"],
    "criteria": [{"id": "C1", "met": true}]}'
fi
"""
_CODE = """package part

import (
	"encoding/json"
	"net/http"
)

func Serve(w http.ResponseWriter, r *http.Request) { json.NewEncoder(w).Encode(r.URL.Path) }
"""
_TEST = """package part

import (
	"net/http/httptest"
	"testing"
)

func TestServe(t *testing.T) {
	reply := httptest.NewRecorder()
	Serve(reply, httptest.NewRequest("GET", "/a", nil))
	if reply.Body.String() != "\\"/a\\"\\n" {
		t.Fatal(reply.Body)
	}
}
"""


def go_project(folder: Path, packages: int) -> Workload:
    workload = Workload(folder, merges=False, config=_CONFIG)
    workload.env["PATH"] += f":{_GO.resolve()}"
    workload.agent.write_text(_AGENT)
    repository = workload.repository
    (repository / "go.mod").write_text("module service\n\ngo 1.21\n")
    for number in range(packages):
        (repository / f"part{number}").mkdir()
        (repository / f"part{number}/part.go").write_text(_CODE)
        (repository / f"part{number}/part_test.go").write_text(_TEST)
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Add a service")
    return workload


def by_hand(workload: Workload, folder: Path, number: int) -> float:
    """The edit that a task makes, and every test, in one checkout and HOME that stay."""
    if not folder.exists():
        shutil.copytree(workload.repository, folder / "files")
    with (folder / "files/part0/part.go").open("a") as file:
        file.write(f"func Added{number}() int {{ return {number} }}\n")
    env = workload.env | {"HOME": str(folder)}
    argv = ["sh", "-c", f"go clean -testcache && {GATE} >/dev/null"]
    return cpu(lambda: subprocess.run(argv, cwd=folder / "files", env=env, check=True))


def one_task(workload: Workload) -> float:
    """From the queue to the merge, less what a daemon takes to start and stop."""
    idle = cpu(workload.work)
    workload.add()
    seconds = cpu(workload.work) - idle
    assert not workload.not_done(), workload.log.read_text()[-2000:]
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=5, help="how many to take the median of, after the first")
    parser.add_argument("--packages", type=int, default=4)
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "orchestrator", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        workload, own = go_project(Path(scratch, "flow"), options.packages), Path(scratch, "by-hand")
        cold, first = by_hand(workload, own, 0), one_task(workload)
        # They take turns, so that a busy spell falls on both alike.
        turns = [(by_hand(workload, own, number), one_task(workload)) for number in range(1, options.tasks + 1)]
        warm, later = map(median, zip(*turns, strict=True))
        size = sum(path.stat().st_size for path in (workload.project.state / "builds/shared").rglob("*"))
    figures = [
        Figure("By hand, cold", cold, "CPU-s"),
        Figure("By hand, warm", warm, "CPU-s"),
        Figure("The first task", first, "CPU-s"),
        Figure("The shared cache", size / 2**20, "MiB"),
        Figure("Each later task", later, "CPU-s", 2 * warm, "twice the warm figure"),
    ]
    print(*figures, sep="\n")
    return any(figure.missed for figure in figures)


if __name__ == "__main__":
    sys.exit(main())
