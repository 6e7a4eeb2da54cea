"""The table of sandbox back ends.

To add one, subclass `Sandbox`, write the `SandboxHandle` that starts it in the runner, and add its key here and to
`SandboxConfig.backend`. `mounts.py` says which of the host's paths it must show and hide.
"""

from collections.abc import Mapping
from pathlib import Path

from orchestrator.config.sandbox import SandboxConfig
from orchestrator.sandbox.backend import Sandbox, Unconfined
from orchestrator.sandbox.bubblewrap.backend import Bubblewrap
from orchestrator.sandbox.srt.backend import Srt
from orchestrator.workspace.repository import Repository

BACKENDS: Mapping[str, type[Sandbox]] = {"bwrap": Bubblewrap, "srt": Srt, "none": Unconfined}
DEFAULT_BACKEND = BACKENDS[SandboxConfig().backend]


def open_sandbox(config: SandboxConfig, repository: Repository, all_state: Path) -> Sandbox:
    """The back end that the config names. `all_state` holds every repository's store and checkouts."""
    return BACKENDS[config.backend](config, repository.root, repository.object_folders, all_state)


def is_sandbox_error(output: str) -> bool:
    """Whether a failed run's output begins with a back end's own error, which means that the program never started.

    Every back end is asked, because a run may be read back after the config has changed.
    """
    return any(backend.error_prefix and output.startswith(backend.error_prefix) for backend in BACKENDS.values())
