"""What can be said of a change without a model: its risk, and what is new since the last review."""

from collections.abc import Sequence

from orchestrator.config.settings import Config
from orchestrator.domain.changes import ChangedFile, Classification, Edit
from orchestrator.domain.panels import Panel
from orchestrator.project.service import service
from orchestrator.review.risk.classify import PathRules, classify
from orchestrator.workspace import diffs
from orchestrator.workspace.private_git import PrivateGit


@service
class Classifier:
    private_git: PrivateGit
    config: Config
    labels: Sequence[str] = ()
    protect_ci: bool = False

    def classify(self, edits: Sequence[Edit], base: str, head: str) -> Classification:
        return classify(
            edits,
            PathRules(**dict(self.config.paths)),
            read=lambda side, path: self.private_git.text(base if side == "base" else head, path),
            base_links=self.private_git.links(base),
            head_paths=self.private_git.entries(head),
            labels=self.labels,
            protect_ci=self.protect_ci,
        )

    def delta(self, whole: Classification, last: Panel | None, base: str, head: str) -> tuple[ChangedFile, ...] | None:
        if last is None or last.base != base:
            return None
        # What is exempt is settled against the base. Against its own last round, a change could exempt itself.
        known = {file.path: file for file in whole.files}
        delta = self.classify(diffs.edits(self.private_git, last.head, head), last.head, head).files
        return tuple(
            file.but(exempt=known[file.path].exempt, risky=file.risky or known[file.path].risky)
            if file.path in known
            else file
            for file in delta
        )
