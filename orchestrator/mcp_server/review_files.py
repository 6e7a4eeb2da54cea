"""The files by which servers, a review's process and `mcp --stop` know of the one review of a checkout."""

from hashlib import sha256

from orchestrator.project.project import Project
from orchestrator.workspace.files import is_locked, locked


class ReviewFiles:
    def __init__(self, project: Project) -> None:
        folder = project.state / "mcp" / sha256(bytes(project.root)).hexdigest()[:16]
        self.lock, self.progress, self.errors = folder / "lock", folder / "progress.jsonl", folder / "stderr"
        self.stop = folder / "stop"
        """It stays until a call has been told, or an agent that is waiting would start the review again."""

    def stop_review(self) -> bool:
        """Returns once the review has ended. False if none was running."""
        if not is_locked(self.lock):
            return False
        self.stop.touch()
        with locked(self.lock):
            return True
