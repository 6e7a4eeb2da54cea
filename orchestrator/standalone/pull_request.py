"""Reads the CI of the pull request under review, and posts the review there."""

import os
import re
from collections.abc import Callable
from dataclasses import replace

from orchestrator import clock
from orchestrator.domain.errors import FlowError, ForgeUnavailable, SetupError
from orchestrator.domain.findings import Finding
from orchestrator.forge_sync.outbound import post_review
from orchestrator.forges.models import CiCheck, Pull
from orchestrator.standalone.markdown import markdown
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import Outcome, document
from orchestrator.standalone.targets import ReviewSource
from orchestrator.workspace.working_tree import changes

_MAX_TRIES = 3
_LONGEST_PAUSE_SECONDS = 30


def preflight(source: ReviewSource) -> None:
    """What is posted must be about the very commit that the poster has before them."""
    repository, pull = source.project.repository, source.pull
    assert pull is not None
    branch = repository.current_branch()
    is_from_a_fork = (pull.head_repo or "").lower() != source.project.forge().address.repo.lower()
    problems = {
        f"pull request {pull.number} is {pull.state}": pull.state != "open",
        f"HEAD is not its head, {pull.head[:12]}": repository.resolve("HEAD") != pull.head,
        f"you are on {branch}, not its branch {pull.branch}": branch not in (None, pull.branch) and not is_from_a_fork,
        "the working tree is not clean": bool(changes(repository)),
    }
    if problem := next((text for text, applies in problems.items() if applies), None):
        raise SetupError("preflight_failed", f"Cannot post: {problem}. Nothing was reviewed.")


def finish(source: ReviewSource, options: ReviewOptions, outcome: Outcome) -> Outcome:
    """CI is read after the reviewers have answered, which gives it that long to end."""
    assert source.pull is not None
    try:
        checks = _without_this_job(source.project.forge().checks(source.pull.head))
        config = source.project.config().forge
        ignored = {c.name for c in checks if config and config.ignores(c.name)}.union(options.ignored_checks)
        outcome = replace(outcome, checks=tuple(check for check in checks if check.name not in ignored))
        return replace(outcome, posted=_post(source, source.pull, outcome)) if options.post else outcome
    except FlowError as error:
        return replace(outcome, error=error)


def _without_this_job(checks: list[CiCheck]) -> list[CiCheck]:
    """Run as a CI job, a review would otherwise always find itself pending.

    A job's check need not have the job's name. But if only one job of this workflow run is unfinished, it is this one.
    """
    job, run = re.escape(os.environ.get("GITHUB_JOB", "")), os.environ.get("GITHUB_RUN_ID")
    named = [check for check in checks if job and re.fullmatch(rf"{job}|.* / {job} \(\w+\)", check.name)]
    running = [check for check in checks if check.state == "pending" and str(check.workflow_run) == run]
    own = running if len(running) == 1 else named
    return [check for check in checks if check not in own]


def _post(source: ReviewSource, pull: Pull, outcome: Outcome) -> str:
    if not outcome.is_complete:
        return "Not posted: the review is incomplete."
    project, review, key = source.project, outcome.review, f"review {pull.head}"
    if outcome.verdict != replace(outcome, checks=()).verdict:
        key += " before CI"  # So that the real verdict can still be posted.
    now = project.forge().pull(pull.number)
    if (now.state, now.head) != ("open", pull.head):
        return "Not posted: the pull request has moved on, or closed, during the review."
    findings = {f"review {finding.id}": finding for finding in review.findings if finding.is_open}

    def body(unplaced: list[Finding]) -> str:
        return markdown(document(outcome), [finding.id for finding in findings.values() if finding not in unplaced])

    is_new = _with_retries(lambda: post_review(project, project.forge(), review, pull.number, key, findings, body))
    return f"Posted on {pull.url}" if is_new else f"Not posted: {pull.url} has our review of this commit already."


def _with_retries(post: Callable[[], bool]) -> bool:
    """A post that seemed to fail may have arrived. The next try looks first, and then it is that try's own."""
    tries = 0
    while True:
        try:
            return post() or tries > 0
        except ForgeUnavailable as trouble:
            tries, pause = tries + 1, trouble.retry_at - clock.now()
            if trouble.kind == "auth" or pause > _LONGEST_PAUSE_SECONDS or tries == _MAX_TRIES:
                raise
            clock.block(pause)
