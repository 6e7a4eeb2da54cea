"""`serve --all` as other processes see it: whether it runs, and why it is not serving some repository."""

import json
from collections.abc import Mapping
from contextlib import suppress

from orchestrator.machine.repositories import machine_folder
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.workspace.files import write_atomically


class MachineDaemonStatus(DaemonStatus):
    serves = "all repositories"

    def __init__(self) -> None:
        super().__init__(machine_folder())
        self._problems_file = machine_folder() / "problems.json"

    def problems(self) -> dict[str, str]:
        """By each repository's name."""
        with suppress(FileNotFoundError):
            return dict(json.loads(self._problems_file.read_bytes())) if self.local() else {}
        return {}

    def publish(self, problems: Mapping[str, str]) -> None:
        write_atomically(self._problems_file, json.dumps(problems))
