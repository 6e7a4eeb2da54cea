"""What the system says about the processes that a test started."""

from pathlib import Path

from orchestrator.sandbox.runner.process_table import living_processes


def command_line(pid):
    """Empty once the process has ended."""
    found = (process.words for process in living_processes(with_environment=False) if process.pid == pid)
    return next(found, b"").decode(errors="replace")


def thread_count(pid):
    """Only on Linux."""
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def program_of(daemon_pid):
    """The process of the program in a daemon's only running step."""
    everybody = living_processes(with_environment=False)
    ours = {daemon_pid}
    for _ in ("the fork server, if there is one", "the runners"):
        ours |= {p.pid for p in everybody if p.parent in ours and b"sandbox.runner" in p.words}
    (program,) = (p for p in everybody if p.parent in ours - {daemon_pid} and b"sandbox.runner" not in p.words)
    return program


def runner_of(daemon_pid):
    return program_of(daemon_pid).parent
