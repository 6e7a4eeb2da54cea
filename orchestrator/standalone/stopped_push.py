"""Remembers the push that a review stopped, so that `review --reject` finds it with no git to name it."""

from dataclasses import replace

from orchestrator.domain.model import Model
from orchestrator.project.project import Project
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.push_input import Push

_ARTIFACT = "stopped-push.json"


class _StoppedPush(Model):
    """It is kept with the repository's last review and its round, so that any later review ends it."""

    round: int
    push: Push
    branch: str | None = None
    lenses: tuple[str, ...]
    evidence: bool
    full: bool


def remember_stopped_push(project: Project, push: Push, branch: str | None, options: ReviewOptions) -> None:
    """`push` has one ref. Given the local `branch`, its later commits will count as a part of the push."""
    (last,) = project.store.reviews.latest(1)
    kept = _StoppedPush(
        round=last.round, push=push, branch=branch, lenses=options.lenses, evidence=options.evidence, full=options.full
    )
    project.store.put_artifact(last.id, _ARTIFACT, kept.model_dump_json().encode())


def stopped_push(project: Project, options: ReviewOptions) -> tuple[Push, ReviewOptions] | None:
    """If a push was stopped and nothing has been reviewed since: that push, and the options with the hook's added."""
    last = next(iter(project.store.reviews.latest(1)), None)
    text = last and project.store.artifact(last.id, _ARTIFACT)
    if not (last and text) or (kept := _StoppedPush.model_validate_json(text)).round != last.round:
        return None
    (update,) = kept.push.updates
    if kept.branch and (tip := project.repository.resolve(f"refs/heads/{kept.branch}")):
        update = update.but(local=tip)
    evidence, full = options.evidence or kept.evidence, options.full or kept.full
    options = replace(options, lenses=options.lenses or kept.lenses, evidence=evidence, full=full)
    return kept.push.but(updates=(update,)), options
