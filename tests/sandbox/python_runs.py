"""Starts a few lines of Python under a real runner, with no sandbox."""

import sys

import anyio

from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec

ECHO = "import os; print(os.getppid())\nfor line in open('input'): print(line, end='')"
"""Prints its runner's process id, and then copies the FIFO `input` to stdout."""


def start(folder, code, stdin="", **limits):
    run = Run(folder / "run")
    spec = RunSpec(
        argv=(sys.executable, "-ISuc", code), cwd=str(folder), **{"timeout": 120, "stall_timeout": 120} | limits
    )
    run.start(spec, RunSecrets(env={"SECRET": "only-in-memory"}), stdin)
    return run


async def next_line(run):
    with anyio.fail_after(60):
        while True:
            await run.news()
            for line in run.new_lines(to_the_end=False):
                return line
