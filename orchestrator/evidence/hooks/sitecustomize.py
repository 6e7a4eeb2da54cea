"""Loaded into every Python of an experiment. It makes unittest name each test, and run only the chosen ones."""

import json
import os
import sys
import unittest

_run = unittest.TextTestRunner.run


def _chosen(suite, names):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _chosen(test, names)
        elif test.id().rpartition(".")[2] in names or "_FailedTest" in test.id():
            yield test


def _naming(method, word, lines):
    def add(result, test, *arguments):
        lines.append(f"{test.id().rpartition('.')[2]} ({test.id()}) ... {word}\n")
        return method(result, test, *arguments)

    return add


def run(runner, suite):
    unittest.TextTestRunner.run = _run  # A test may start a runner of its own.
    names, lines = json.loads(os.environ.pop("AGENT_FLOW_TESTS", "{}")).get("names"), []
    for method, word in (("addSuccess", "ok"), ("addSkip", "skipped"), ("addExpectedFailure", "skipped")):
        setattr(unittest.TestResult, method, _naming(getattr(unittest.TestResult, method), word, lines))
    result = _run(runner, unittest.TestSuite(_chosen(suite, names)) if names else suite)
    sys.stderr.write("".join(lines))
    return result


unittest.TextTestRunner.run = run
