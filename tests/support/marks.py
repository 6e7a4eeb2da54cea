"""Marks for tests that do not run everywhere, and what the others must do differently on a Mac."""

import sys

import pytest

from orchestrator.system import uses_linux

linux_only = pytest.mark.skipif(not uses_linux(), reason="it needs Linux")
"""For a test that needs bubblewrap, namespaces, /proc or the fork server."""
ON_A_MAC = sys.platform == "darwin"
own_loopback = pytest.mark.skipif(ON_A_MAC, reason="on macOS, an implementer and a gate reach every port on loopback")
HIDDEN = "Operation not permitted" if ON_A_MAC else "No such file"
"""What a step is told of a file that it may not see."""
SED_IN_PLACE = "sed -i ''" if ON_A_MAC else "sed -i"
BWRAP_AND_NONE = [pytest.param("bwrap", marks=linux_only), "none"]


def cases(values, *, thorough):
    """The values as parameters, of which those in `thorough` run only in `make test-all`."""
    return [pytest.param(value, marks=[pytest.mark.thorough] * (value in thorough)) for value in values]
