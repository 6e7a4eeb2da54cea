"""Marks for tests that do not run everywhere, and what the others must do differently on a Mac."""

import sys

import pytest

from orchestrator.system import uses_linux

linux_only = pytest.mark.skipif(not uses_linux(), reason="it needs Linux")
"""For a test that needs bubblewrap, namespaces, /proc or the fork server."""
SED_IN_PLACE = "sed -i ''" if sys.platform == "darwin" else "sed -i"
BWRAP_AND_NONE = [pytest.param("bwrap", marks=linux_only), "none"]


def cases(values, *, thorough):
    """The values as parameters, of which those in `thorough` run only in `make test-all`."""
    return [pytest.param(value, marks=[pytest.mark.thorough] * (value in thorough)) for value in values]
