"""Keeps the slowest cases of a test out of CI."""

import pytest


def cases(values, *, thorough):
    """The values as parameters, of which those in `thorough` run only in `make test-all`."""
    return [pytest.param(value, marks=[pytest.mark.thorough] * (value in thorough)) for value in values]
