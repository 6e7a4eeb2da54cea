"""What differs between Linux and other systems. The runner and the thin client load this, so it imports little."""

import os
import sys

PORTABLE_VARIABLE = "AGENT_FLOW_PORTABLE"
"""Set to 1, it makes Linux take the paths that macOS takes, so that they can be tested there."""
_OPEN_FILES = 8192
"""Each repository has up to 25 open files at rest. This is below OPEN_MAX, the most that macOS is sure to grant."""


def uses_linux() -> bool:
    """Whether to use what only Linux has, such as /proc and prctl."""
    return sys.platform == "linux" and os.environ.get(PORTABLE_VARIABLE) != "1"


def allow_more_open_files() -> None:
    """macOS allows a process only 256 unless it asks."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
