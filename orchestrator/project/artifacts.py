"""Artifacts: the diffs, reports and logs that steps leave behind. The store has them, and people get copies."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.domain.subjects import Subject, SubjectId
from orchestrator.logs import log
from orchestrator.project.paths import own_folder
from orchestrator.project.secrets import Secrets
from orchestrator.project.service import service
from orchestrator.store.store import Store
from orchestrator.views.documents import dump, review_json
from orchestrator.workspace.files import write_beneath


@service
class Artifacts:
    store: Store
    secrets: Callable[[], Secrets]
    checkout: Path
    """The operator's, which gets copies of a task's artifacts. A standalone review leaves nothing there."""

    def save(self, subject_id: SubjectId, name: str, content: str | bytes) -> None:
        data = self.secrets().mask_bytes(content.encode() if isinstance(content, str) else content)
        self.store.put_artifact(subject_id, name, data)
        if isinstance(subject_id, int):
            self._copy_out(subject_id, name, data)

    def save_review(self, subject: Subject) -> None:
        """Save the latest review, unless the implementer has answered it since."""
        if (panel := subject.panel) and panel.head == subject.head:
            self.save(subject.id, f"review-r{panel.round}.json", dump(review_json(panel, subject.findings)))

    def read(self, subject_id: SubjectId, name: str) -> bytes | None:
        return self.store.artifact(subject_id, name)

    def folder(self, task_id: int) -> Path:
        return self.checkout / ".agent-flow" / "artifacts" / f"task-{task_id}"

    def restore(self, task_id: int, *, overwrite: bool) -> None:
        """Copy them out again. The copies are ignored files, which `git clean -x` removes."""
        for name in self.store.artifact_names(task_id):
            if overwrite or not (self.folder(task_id) / name).exists():
                self._copy_out(task_id, name, self.read(task_id, name) or b"")

    def _copy_out(self, task_id: int, name: str, data: bytes) -> None:
        try:
            ours = own_folder(self.checkout)
            write_beneath(ours, str(self.folder(task_id).relative_to(ours) / name), data)
        except OSError as error:
            log.warning("artifact not copied; the store has it", task=task_id, name=name, error=str(error))
