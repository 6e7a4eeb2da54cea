"""Starts a few lines of Python under a real runner, with no sandbox."""

import sys

from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec


def start(folder, code, stdin="", **limits):
    run = Run(folder / "run")
    spec = RunSpec(
        argv=(sys.executable, "-ISuc", code), cwd=str(folder), **{"timeout": 120, "stall_timeout": 120} | limits
    )
    run.start(spec, RunSecrets(env={"SECRET": "only-in-memory"}), stdin)
    return run
