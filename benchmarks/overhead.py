"""What agent-flow itself costs, beside a plain shell script and another orchestrator. Linux only."""

import argparse
import compileall
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median

import httpx
import peer
from processes import cpu, descendants, memory, share_of_a_core, status, wait_for_children, wall
from workload import COMMAND, ROOT, Workload

FILES, TASKS, AT_ONCE = 200, 20, 4
_FLOOR = Path(__file__).with_name("floor.sh")
_HEAVY = {"sqlalchemy", "alembic", "sqlite3", "psycopg", "starlette", "uvicorn", "jinja2", "httpx", "h11"}
_NOTE_THE_TIME = '[ "$AGENT_FLOW_ROLE" = reviewer ] || date +%s.%N >> "${0%/*}/times"'


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    most: float | None = None
    target: str = ""

    @property
    def missed(self) -> bool:
        return self.most is not None and self.value > self.most

    def __str__(self) -> str:
        line = f"{self.what}: {self.value:.3g} {self.unit}"
        if self.most is None:
            return f"  {line}"
        target = f"at most {self.most:.3g}" + (f", {self.target}" if self.target else "")
        return f"{line} (target: {target}) {'MISSED' if self.missed else 'met'}"


class Setups:
    """Makes fresh workloads for agent-flow, for the peer (TAKT) and for the floor (floor.sh)."""

    def __init__(self, scratch: Path, takt: list[str], repeats: int) -> None:
        self._folders = (scratch / str(number) for number in count())
        self._floor_tasks = count(1_000_000)
        self.takt, self.repeats = takt, repeats

    def workload(self, files: int = FILES, *, merges: bool = False, first: str = "") -> Workload:
        return Workload(next(self._folders), files=files, merges=merges, first=first)

    def peer(self, queued: int) -> peer.Peer:
        return peer.Peer(self.takt, next(self._folders), files=FILES, tasks=queued)

    def floor(self, workload: Workload, number: int) -> float:
        """CPU-seconds a task."""
        argv = ["xargs", f"-P{AT_ONCE}", "-n1", _FLOOR, workload.agent, next(self._folders)]
        numbers = " ".join(str(next(self._floor_tasks)) for _ in range(number)).encode()
        return cpu(lambda: subprocess.run(argv, input=numbers, cwd=workload.repository, check=True)) / number

    def medians(self, *measures: Callable[[], float]) -> list[float]:
        """The median of each measure. They take turns, so that a busy spell falls on all alike."""
        turns = [[measure() for measure in measures] for _ in range(self.repeats)]
        return [median(values) for values in zip(*turns, strict=True)]


def cost(workload: Workload, number: int) -> float:
    """CPU-seconds a task, with the daemon's start."""
    workload.add(number)
    seconds = cpu(workload.work)
    for task in map(workload.store.task, range(task_count(workload) - number + 1, task_count(workload) + 1)):
        assert task.waiting_for == "approval" or task.status == "done", task
    return seconds / number


def cost_again(workload: Workload) -> float:
    """The same, in a store that has already done a task and so has asked the package managers for their indexes."""
    cost(workload, 1)
    return cost(workload, TASKS)


def task_count(workload: Workload) -> int:
    return sum(workload.store.listing.counts().values())


def per_task(setups: Setups) -> Iterator[Figure]:
    ours, floor, theirs = setups.medians(
        lambda: cost(setups.workload(), TASKS),
        lambda: setups.floor(setups.workload(), TASKS),
        lambda: cpu(setups.peer(TASKS).work) / TASKS,
    )
    yield Figure("The floor", floor, "CPU-s a task")
    yield Figure("TAKT", theirs, "CPU-s a task")
    yield Figure("CPU per task", ours, "s", theirs / 5, "a fifth of TAKT's")
    yield Figure("CPU per task", ours, "s", floor * 4, "4 times the floor")
    yield Figure("With the package managers' settings known already", cost_again(setups.workload()), "CPU-s a task")
    yield Figure("With a gate and a merge too", cost(setups.workload(merges=True), TASKS), "CPU-s a task")


def starting(setups: Setups) -> Iterator[Figure]:
    def until_ready(start: Callable[[], object]) -> float:
        began = time.monotonic()
        with start():
            return time.monotonic() - began

    workload, other = setups.workload(), setups.peer(0)
    cost(workload, TASKS)
    ways = (
        lambda: until_ready(other.watching),
        lambda: until_ready(workload.serving),
        lambda: wall(lambda: workload.command("status")),
        lambda: wall(lambda: workload.command("--help")),
    )
    theirs, serve, look, helping = setups.medians(*ways)
    yield Figure("`serve` until ready", serve, "s", theirs, "TAKT's start")
    yield Figure(f"`status`, with {TASKS} tasks", look, "s", theirs / 2, "half of TAKT's start")
    yield Figure("`--help`", helping, "s")
    report = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}
    yield Figure("`--help` imports", len(loaded & _HEAVY), "store, web or HTTP libraries", 0)


def with_a_daemon(setups: Setups) -> Iterator[Figure]:
    """The installed script is timed, as people run it. A command's first call makes the daemon load its code."""
    workload, calls = setups.workload(), 5 * setups.repeats
    cost(workload, TASKS)
    workload.command("pause")  # So that what `add` queues takes no CPU from the next command.
    script, approved = str(Path(sys.executable).with_name("agent-flow")), count(1)
    words = {"_AGENT_FLOW_COMPLETE": "complete_bash", "COMP_WORDS": "agent-flow approve ", "COMP_CWORD": "2"}

    def start(*argv: str, **env: str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(argv, cwd=workload.repository, env=workload.env | env, stdout=subprocess.DEVNULL)

    def seconds(*argv: str, **env: str) -> float:
        began = time.monotonic()
        assert start(*argv, **env).wait() == 0
        return time.monotonic() - began

    def until_recorded() -> float:
        number, version, began = next(approved), workload.store.listing.version(), time.monotonic()
        with start(script, "approve", str(number)) as approval:
            while workload.store.listing.version() == version:
                time.sleep(0.003)
            took = time.monotonic() - began
        assert approval.returncode == 0
        return took

    ways = {
        "`status`": lambda: seconds(script, "status"),
        "`show`": lambda: seconds(script, "show", "1"),
        "Completion": lambda: seconds(script, **words),
        "`approve`, until it is recorded": until_recorded,
        "`add`": lambda: seconds(script, "add", "Add a file"),
    }
    with workload.serving():
        for what, way in ways.items():
            pairs = [(way(), seconds(sys.executable, "-c", "pass")) for _ in range(min(calls, TASKS))]
            ours, python = (1000 * median(values) for values in zip(*pairs, strict=True))
            yield Figure(f"{what}, with a daemon", ours, "ms", 8 * python, "8 times `python -c pass`")


def idling(setups: Setups) -> Iterator[Figure]:
    workload = setups.workload()
    workload.add(200)
    for which in ("that did them itself", "started afterwards"):
        with workload.serving() as daemon:
            workload.wait()
            assert workload.store.count_waiting_for("approval") == 200
            wait_for_children(daemon.pid)
            unopened = memory(daemon.pid)
            browse(workload)
            share = share_of_a_core(daemon.pid, 60)
            yield Figure(f"200 tasks waiting and a daemon {which}, before any page", unopened, "MiB")
            yield Figure("Idle after serving the console", memory(daemon.pid), "MiB", 80)
            yield Figure("Idle after serving the console", 100 * share, "% of a core", 0.5)
    with setups.peer(0).watching() as pid:
        time.sleep(3)
        yield Figure("TAKT, idle with no tasks", memory(pid), "MiB")


def many_repositories(setups: Setups) -> Iterator[Figure]:
    """Each has done a task, which waits for approval, and has been browsed. They all take the first one's HOME."""
    workloads = [setups.workload() for _ in range(20)]
    first = workloads[0]
    for workload in workloads:
        workload.env = first.env
        (workload.repository / ".git/agent-flow/state").symlink_to(workload.project.state)
        workload.command("repos", "add")
        workload.add()
    with first.serving("--all") as daemon:
        for workload in workloads:
            workload.log = first.log
            workload.wait()
        browse_all(first)
        wait_for_children(daemon.pid)
        share = share_of_a_core(daemon.pid, 70)
        yield Figure("20 idle repositories", memory(daemon.pid), "MiB", 120)
        yield Figure("20 idle repositories", 100 * share, "% of a core", 1)


def browse_all(workload: Workload) -> None:
    """The front page, and then each repository's inbox and task."""
    [console] = workload.commands([["console", "--all"]])
    with httpx.Client(base_url=console["url"], headers={"Authorization": f"Bearer {console['token']}"}) as client:
        names = [each["name"] for each in client.get("/api/status", timeout=60).json()["repositories"]]
        for path in ("/", "/api/inbox", *(f"/r/{name}/{page}" for name in names for page in ("", "tasks/1"))):
            client.get(path, timeout=60).raise_for_status()


def browse(workload: Workload) -> None:
    console = workload.sign_in()
    with httpx.Client(base_url=console["url"], headers={"Authorization": f"Bearer {console['token']}"}) as client:
        for path in ("/", "/tasks", "/tasks/1", "/api/inbox"):
            client.get(path, timeout=60).raise_for_status()


def step_memory(setups: Setups) -> Iterator[Figure]:
    workload = setups.workload(first='until [ -e "${0%/*}/go" ]; do sleep 1; done')
    started, go = workload.stage / "started", workload.stage / "go"
    go.touch()
    workload.add()  # So that the daemon has loaded all that it needs.
    with workload.serving() as daemon:
        workload.wait()
        go.unlink()
        started.write_text("")
        before = memory(daemon.pid)
        workload.add(AT_ONCE)
        while len(workload.agent_runs()) < AT_ONCE:
            time.sleep(0.1)
        time.sleep(0.5)
        ours = [pid for pid in descendants(daemon.pid) if status(pid, "Name") not in ("agent", "sleep")]
        held = sum(map(memory, ours)) + memory(daemon.pid) - before
        go.touch()
        workload.wait()
    yield Figure("Each running step, beyond the agent", held / AT_ONCE, "MiB", 20)


def latency(setups: Setups) -> Iterator[Figure]:
    workload = setups.workload(first=_NOTE_THE_TIME)

    def since(moment: float) -> float:
        return 1000 * (float((workload.stage / "times").read_text().split()[-1]) - moment)

    def ours() -> float:
        time.sleep(7)  # Until the daemon is wholly idle.
        workload.command("add", "Add a file")
        exited = time.time()
        time.sleep(1)
        workload.wait()
        return since(exited)

    def floor() -> float:
        began = time.time()
        subprocess.run([_FLOOR, workload.agent, workload.stage / "floor", str(began)], cwd=workload.repository)
        return since(began)

    with workload.serving():
        yield Figure("From `add` to the agent, for a new daemon's first task", ours(), "ms")
        delay, least = setups.medians(ours, floor)
    yield Figure("From `add` to the agent", delay, "ms", 3 * least, "3 times the floor's checkout and launch")


def scaling(setups: Setups) -> Iterator[Figure]:
    def after(finished: int) -> float:
        workload = setups.workload()
        cost(workload, 1)
        workload.command("approve", "1")
        workload.copy_tasks(dict.fromkeys(range(2, finished + 1), 1))
        return cost(workload, TASKS)

    few, empty, full = setups.medians(lambda: cost(setups.workload(), TASKS), lambda: after(1), lambda: after(10_000))
    yield Figure("CPU per task, of 200 against 20", cost(setups.workload(), 200) / few, "times", 1.3)
    yield Figure("CPU per task, after 10,000 finished tasks against 1", full / empty, "times", 1.3)


def big_repository(setups: Setups) -> Iterator[Figure]:
    def rounds(files: int) -> tuple[float, float, float]:
        workload = setups.workload(files)
        floor, first = setups.floor(workload, AT_ONCE), cost(workload, AT_ONCE)
        # Git rereads files that changed in the second in which it wrote the index. Any real agent takes longer.
        time.sleep(1)
        workload.commands([["rework", str(number), "-m", "Once more."] for number in range(1, AT_ONCE + 1)])
        second = cpu(workload.work) / AT_ONCE
        assert {(task.round, task.waiting_for) for task in workload.store.tasks()} == {(2, "approval")}
        return floor, first, second

    (floor, first, second), (_, small_first, small_second) = rounds(20_000), rounds(FILES)
    yield Figure("20,000 files, a first round", first, "CPU-s", 2 * floor, "twice the floor")
    yield Figure("20,000 files, a second round", second, "CPU-s")
    yield Figure(f"{FILES} files, a second round", small_second, "CPU-s")
    share = 100 * (second - small_second) / (first - small_first)
    yield Figure("Of what the size adds to a first round, a second pays", share, "%", 25)


ROWS = {
    row.__name__: row
    for row in (
        per_task,
        starting,
        with_a_daemon,
        idling,
        many_repositories,
        step_memory,
        latency,
        scaling,
        big_repository,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default, all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", type=Path, help=f"a folder to keep {peer.PACKAGE} in, between runs")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}")
    compileall.compile_dir(ROOT / "orchestrator", quiet=1)  # As an install does.
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        setups = Setups(Path(scratch), peer.install(options.peer or Path(scratch, "peer")), options.repeats)
        for name in options.rows or ROWS:
            for figure in ROWS[name](setups):
                print(figure, flush=True)
                missed |= figure.missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
