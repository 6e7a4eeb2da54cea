"""Runs a short program in a sandbox, to see whether it starts there."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.sandbox.backend import Access, Sandbox, StepFolders
from orchestrator.sandbox.network import with_own_port
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import Run, RunResult, RunSecrets, RunSpec

_SECONDS = 120
_OUTPUT_BYTES = 2**20


class Tried(NamedTuple):
    result: RunResult
    stdout: str
    stderr: str


def try_in(sandbox: Sandbox, argv: Sequence[str], access: Access, env: Mapping[str, str], stdin: str = "") -> Tried:
    """It may reach no host."""
    network = with_own_port(Network()) if sandbox.shares_loopback else Network()
    spec = RunSpec(
        argv=tuple(sandbox.wrap(argv, access)),
        cwd=str(access.folders.checkout),
        timeout=_SECONDS,
        stall_timeout=_SECONDS,
        handle=sandbox.handle,
        network=network if sandbox.confines else None,
    )
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder))
        run.start(spec, RunSecrets(env=env), stdin)
        try:
            return Tried(run.wait(), run.tail("stdout", _OUTPUT_BYTES), run.tail("stderr", _OUTPUT_BYTES))
        finally:
            run.stop()


def failure_to_start(sandbox: Sandbox) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch)
        tried = try_in(sandbox, ["/bin/sh", "-c", ":"], Access(StepFolders(empty, empty, empty), writable=False), {})
    if tried.result.exit_code == 0:
        return None
    return tried.result.error or tried.stderr[-2000:].strip() or f"exit code {tried.result.exit_code}"
