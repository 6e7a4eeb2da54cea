"""Has the reviewers review each case in turn. An interrupted eval resumes where it stopped."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.roles import FOLDER, prompt_files
from orchestrator.core.rounds import current_panel
from orchestrator.doctor import preflight
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.domain.events import AgentRan
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.scoring import Score, score, score_reviewer
from orchestrator.evaluation.scratch_repository import ScratchProject
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.standalone.base_project import BaseProject
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.run import review_source
from orchestrator.standalone.targets import ReviewSource
from orchestrator.workspace.files import locked

_KEYS_THAT_AFFECT_REVIEWS = {"harnesses", "mcp", "reviewers", "verifier", "review", "paths"}


class EvalInterrupted(FlowError):
    """A provider's outage or the day's budget stopped the eval. This does not count against the reviewers."""

    exit_code = 3


@dataclass(frozen=True)
class CaseResult:
    name: str
    case: Case
    panel: Score
    reviewers: dict[str, Score]
    """The score of each reviewer that was assigned to this case."""


class Evaluation:
    def __init__(self, project: Project, source: Path, cases: Mapping[str, Case], lenses: Sequence[str]) -> None:
        self.project, self.cases, self.request = project, cases, ReviewOptions(lenses=tuple(lenses))
        base_project = BaseProject(project, project.root)
        base_project.choose_panel(lenses, has_claims=False)
        self.config = base_project.config().but(forge=None)
        prompts = {name: path.read_bytes().hex() for name, path in prompt_files(project.root / FOLDER).items()}
        panel = [self.config.model_dump(mode="json", include=_KEYS_THAT_AFFECT_REVIEWS), prompts]
        self._scratch_projects = {
            name: ScratchProject(project, project.state / "eval" / _digest(panel, name, case), source)
            for name, case in cases.items()
        }

    def answered(self) -> list[str]:
        """The cases that an unfinished eval with the same reviewers has already reviewed."""
        return [name for name, scratch in self._scratch_projects.items() if _finished_review(scratch)]

    @contextmanager
    def running(self, *, fresh: bool) -> Iterator[None]:
        """Hold the eval's lock. Saved progress is cleared if the block succeeds, and kept for a rerun if it fails."""
        preflight.require_ready(self.project, self.config)
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.project.state / "eval.lock", wait=False))
            except BlockingIOError:
                raise SetupError("already_running", "Another eval is running in this repository.") from None
            if fresh:
                self._clear_progress()
            yield
            self._clear_progress()

    def _clear_progress(self) -> None:
        for scratch in self._scratch_projects.values():
            scratch.clear()

    def run_case(self, name: str, show: Callable[[LogEntry], None], warn: Callable[[str], None]) -> CaseResult:
        case, scratch = self.cases[name], self._scratch_projects[name]
        review = _finished_review(scratch)
        if review is None:
            known = scratch.target
            last = known and scratch.store.reviews.of(known)
            target = known if known and last and last.pending else scratch.build(case)
            review = review_source(ReviewSource(target, scratch), self.request, show, warn).review
            scratch.remove_repository()
        if review.interruption is not None:
            reason = review.interruption.rstrip(".") or "a reviewer may not run now"
            raise EvalInterrupted("cut_short", f"Stopped at {name}: {reason}. The same command goes on from there.")
        return _scored(name, case, review, self._runs(review))

    def _runs(self, review: StandaloneReview) -> list[AgentRan]:
        events = self.project.store.events(review.id)
        return [AgentRan.model_validate(event["payload"]) for event in events if event["kind"] == AgentRan.__name__]


def _digest(panel: object, name: str, case: Case) -> str:
    """Hash all that reviewers are given. Labels are left out, so one can be corrected without another review."""
    change = case.model_dump(exclude={"labelled_by", "clean", "defects"})
    return hashlib.sha256(json.dumps([panel, name, change], sort_keys=True).encode()).hexdigest()[:16]


def _finished_review(scratch: ScratchProject) -> StandaloneReview | None:
    target = scratch.target
    review = scratch.store.reviews.of(target) if target else None
    return review if review and review.verdict and review.interruption is None else None


def _scored(name: str, case: Case, review: StandaloneReview, runs: Sequence[AgentRan]) -> CaseResult:
    panel = current_panel(review)
    reviewers = dict.fromkeys(assignment.reviewer for assignment in panel.assignments)
    alone = {reviewer: score_reviewer(case, panel, reviewer, runs) for reviewer in reviewers}
    return CaseResult(name, case, score(case, panel, review.findings, runs), alone)
