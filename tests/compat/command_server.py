"""Runs agent-flow commands one after another in this process, which saves a second of imports for each.

It first prints where it found the package. Then each line of stdin is a request with `args`, `env` and `cwd`,
answered by a line with the exit code, stdout and stderr.
"""

import contextlib
import io
import json
import os
import sys

import orchestrator
from orchestrator.cli.main import main

requests, sys.stdin = sys.stdin, io.StringIO()
print(json.dumps(orchestrator.__path__[0]), flush=True)
for request in map(json.loads, requests):
    os.environ.clear()
    os.environ.update(request["env"])
    os.chdir(request["cwd"])
    sys.argv = ["agent-flow", *request["args"]]
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as ending:
            code = ending.code
    print(json.dumps([code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode()]), flush=True)
