"""Finds the review to apply, and checks whether it is of the commit that is checked out."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from orchestrator.apply_review import diff_reviewer, posted_review, stored_review
from orchestrator.apply_review.parsed_review import ParsedReview
from orchestrator.domain.errors import ForgeRefused, SetupError
from orchestrator.forges.base import Forge
from orchestrator.forges.models import Pull
from orchestrator.forges.pulls import resolve_pull
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.standalone.base_project import trusted
from orchestrator.views.phrases import counted

_NOT_SET_UP = ("no_forge", "no_token", "no_pr")


def find_review(project: Project, task: int | None, pr: str | None) -> ParsedReview:
    """Find the review of this task or pull request.

    With neither given, try this branch's last local review, then its pull request's, then the last local review of any
    branch.
    """
    branch = project.repository.current_branch()
    if task is not None and pr is not None:
        raise SetupError("usage", "Give --task or --pr, not both.")
    if task is not None:
        return stored_review.load(project, project.store.task(task))
    reviews = [] if pr else [review for review in project.store.reviews.latest() if review.verdict]
    if own := next((review for review in reviews if review.target.branch == branch), None):
        return stored_review.load(project, own)
    try:
        with scratch_folder(project.state, "review") as scratch:
            forge = trusted(project, scratch).forge()
        return _pull_request_review(forge, resolve_pull(forge, pr, branch))
    except SetupError as error:
        if reviews and error.code in (*_NOT_SET_UP, "no_review"):
            return stored_review.load(project, reviews[0])
        if pr is not None or error.code not in _NOT_SET_UP:
            raise
    raise SetupError("no_review", "There is no review yet. Run `agent-flow review`, or give --task or --pr.")


def _pull_request_review(forge: Forge, pull: Pull) -> ParsedReview:
    @cache
    def is_trusted(author: str) -> bool:
        with suppress(ForgeRefused):  # A read-only token is not allowed to ask who can write.
            return author.endswith("[bot]") or author == forge.me or forge.can_write(author)
        return False

    reviews, threads = forge.reviews(pull.number), forge.threads(pull.number)
    labels = forge.issue(pull.number).labels
    found = (
        posted_review.parse(reviews, threads, is_trusted),
        diff_reviewer.parse(forge.comments(pull.number), reviews, threads, labels, is_trusted),
    )
    usable = [parsed for parsed in found if parsed and parsed.commits]
    if not usable:
        why = "".join(f" {warning}" for parsed in found if parsed for warning in parsed.warnings)
        raise SetupError("no_review", f"{pull.url} has no live review by agent-flow or AI Diff Reviewer.{why}")
    parsed = _merged(*usable) if len(usable) > 1 else usable[0]
    return replace(parsed, source=f"{parsed.source}, on {pull.url}")


def _merged(first: ParsedReview, second: ParsedReview) -> ParsedReview:
    """Join two reviews. The first keeps its finding ids, because they are shown on the pull request."""
    highest = max((int(item.id[1:]) for item in first.items), default=0)
    renumbered = (replace(item, id=f"F{number}") for number, item in enumerate(second.items, highest + 1))
    return ParsedReview(
        source=f"{first.source} and {second.source}",
        verdict="; ".join(filter(None, (first.verdict, second.verdict))) or None,
        reviewers=(*first.reviewers, *second.reviewers),
        items=(*first.items, *renumbered),
        commits=tuple(dict.fromkeys((*first.commits, *second.commits))),
        notes=(*first.notes, *second.notes),
        warnings=(*first.warnings, *second.warnings),
    )


def staleness(project: Project, parsed: ParsedReview) -> str | None:
    """A sentence on how HEAD differs from what was reviewed, or None if it does not."""
    repository = project.repository
    head = repository.resolve("HEAD")
    commit = next((commit for commit in parsed.commits if commit != head), None)
    if commit is None or (parsed.on_top_of and head in (parsed.on_top_of, None)):
        return None
    if head is None or repository.resolve(commit) is None:
        return f"the reviewed commit {commit[:12]} is not in this clone"
    if parsed.on_top_of and project.private_git.tree_of(head) == project.private_git.tree_of(commit):
        return None  # The work has been committed as it was reviewed.
    if repository.is_ancestor(parsed.on_top_of or commit, head):
        count = int(repository.git("rev-list", "--count", f"{parsed.on_top_of or commit}..{head}"))
        return f"HEAD is {counted(count, 'commit')} newer than the review"
    return f"HEAD, {head[:12]}, does not hold the reviewed commit {commit[:12]}"
