"""Reads what test runners print."""

import re

_BUILD_FAILURE = re.compile(
    r"^error: could not compile |^FAIL\s+\S+ \[(build|setup) failed\]|^\S+: error TS\d+:|Test suite failed to run"
    r"|^_+ ERROR collecting |^ImportError while loading conftest|Failed to import test module|Failed Suites \d+",
    re.MULTILINE,
)


def did_not_build(output: str) -> bool:
    """Whether some of the code could not be compiled or imported."""
    return bool(_BUILD_FAILURE.search(output))
