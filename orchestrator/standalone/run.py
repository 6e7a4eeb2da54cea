"""One review, from the request to the verdict."""

from collections.abc import Callable

import anyio

from orchestrator.doctor import preflight
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import SetupError
from orchestrator.domain.standalone import Adjourned, Convened, StandaloneReview
from orchestrator.domain.subjects import ReviewId, subject_key
from orchestrator.domain.text import listing
from orchestrator.execution.classify import Classifier
from orchestrator.execution.orphans import end_runs
from orchestrator.execution.usage import UsageMeter
from orchestrator.forges.pulls import discussion
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.project.task_log import LogEntry
from orchestrator.standalone import pull_request
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import Outcome, size_warning
from orchestrator.standalone.targets import ReviewSource, find_source
from orchestrator.standalone.task_spec import spec_of
from orchestrator.standalone.verdicts import record_verdict, rules_digest
from orchestrator.supervisor.driver import Driver, Stopped
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.workspace import diffs
from orchestrator.workspace.files import remove


def run_review(
    project: Project, options: ReviewOptions, show: Callable[[LogEntry], None], warn: Callable[[str], None]
) -> Outcome:
    with scratch_folder(project.state, "review") as scratch:
        return review_source(find_source(project, options, scratch), options, show, warn)


def review_source(
    source: ReviewSource, options: ReviewOptions, show: Callable[[LogEntry], None], warn: Callable[[str], None]
) -> Outcome:
    project, target = source.project, source.target
    last = project.store.reviews.of(target)
    if project.private_git.tree_of(target.base) == project.private_git.tree_of(target.head):
        left_out = f" Left out: {listing(source.left_out)}." if source.left_out else ""
        advice = "Edit some files, switch to a branch with commits of its own, or give --pr, or --base as in HEAD~3."
        raise SetupError("empty_diff", f"There is nothing to review in {target.name}.{left_out} {advice}")
    _check_rejections(options, last, target.name)
    if options.post:
        pull_request.preflight(source)
    project.choose_panel(options.lenses, has_claims=target.scope == "task")
    project.choose_evidence(enabled=options.evidence)
    preflight.require_ready(project)
    project.provider_pauses.retry_logins()
    rules = rules_digest(project, options)
    if source.caveat:
        warn(source.caveat)

    number = (last or project.store.reviews.begin(target)).id
    with Driver(LocalPlacer(project), number, show) as driver:
        if not driver.claim():
            raise SetupError("already_running", f"Another review of {target.name} is running.")
        review = _start_round(source, options, project.store.reviews.get(number))
        if warning := size_warning(review):
            warn(warning)
        if not driver.run():
            raise Stopped("interrupted", "Stopped. The same command goes on from here, and keeps the answers so far.")
        outcome = Outcome(_concluded(project, number), source.notes, source.caveat)
        record_verdict(project, options, rules, outcome)
    return pull_request.finish(source, options, outcome) if source.pull else outcome


def _check_rejections(options: ReviewOptions, last: StandaloneReview | None, name: str) -> None:
    if not options.rejected:
        return
    if last is None or last.panel is None:
        raise SetupError("reject_without_prior", f"There is no earlier review of {name} to reject findings of.")
    known = [finding.id for finding in last.findings]
    if unknown := [finding for finding in options.rejected if finding not in known]:
        message = f"The last review has no finding {listing(unknown)}. It has: {listing(known, 50) or 'none'}."
        raise SetupError("no_such_finding", message)


def _start_round(source: ReviewSource, options: ReviewOptions, last: StandaloneReview) -> StandaloneReview:
    project, change = source.project, _change(source, last)
    lenses = project.lenses()
    is_the_same = (last.head, last.focus, last.lenses) == (change.head, options.focus, lenses)
    is_the_same = is_the_same and last.rules.evidence.enabled == options.evidence and last.target.base == change.base
    if last.pending and is_the_same and not (options.rejected or (options.full and last.panel and last.panel.since)):
        project.store.thaw_config(last)
        return last  # It was cut short. What has been paid for is collected, and the rest goes on.
    files = project.files(last.id)
    anyio.run(end_runs, UsageMeter(project.recorder, last.id), *files.steps())
    remove(files.steps_folder)
    project.repository.set_ref(f"refs/agent-flow/{subject_key(last.id)}/head", change.head)
    edits = diffs.edits(project.private_git, change.base, change.head)
    project.artifacts.save(last.id, "diff.patch", b"".join(edit.patch for edit in edits))
    if source.pull:
        project.artifacts.save(last.id, "discussion.md", discussion(project.forge(), source.pull.number))
    if source.target.task and (claims := project.store.task(source.target.task).claims):
        project.artifacts.save(
            last.id, f"implementer-r{last.round + 1}.json", claims.model_dump_json(indent=2, exclude_none=True)
        )
    event = Convened(
        actor=project.operator,
        target=source.target.but(head=change.head),
        spec=spec_of(source, change.classification),
        change=change,
        rules=project.config().rules,
        lenses=lenses,
        focus=options.focus,
        full=options.full,
        rejected=options.rejected,
        budget_from=project.store.reader.usage_of(last.id),
    )
    project.recorder.advance(last.id, event)
    return project.store.reviews.get(last.id)


def _change(source: ReviewSource, last: StandaloneReview) -> Change:
    project, base, head = source.project, source.target.base, source.target.head
    tree = project.private_git.tree_of(head)
    # The last review's commit may have been pruned, and then there is nothing to build on.
    earlier = last.change if last.head and project.repository.resolve(last.head) else None
    if earlier and source.target.scope == "working-tree" and (earlier.base, earlier.tree) == (base, tree):
        head = earlier.head
    measure = Classifier(project.private_git, project.config(), last.spec.labels)
    whole = measure.classify(
        diffs.edits(project.private_git, base, head, project.config().limits.change_size), base, head
    )
    delta = measure.delta(whole, last.panel if earlier else None, base, head)
    return Change(base=base, head=head, tree=tree, classification=whole, delta=delta, left_out=source.left_out)


def _concluded(project: Project, number: ReviewId) -> StandaloneReview:
    """A review does not wait for a provider or a budget, as a task would."""
    review = project.store.reviews.get(number)
    if review.pending:
        paused = project.provider_pauses.all().values() if review.waiting_for == "provider" else ()
        reasons = [f"{pause.harness}: {pause.reason}" for pause in paused if pause.kind in ("limit", "auth")]
        project.recorder.advance(
            number, Adjourned(reason=" ".join(reasons) or (review.delay.reason if review.delay else ""))
        )
        for step in project.files(number).steps():
            remove(step.scratch)
    remove(project.files(number).implementer.folder)  # The checkouts that the gates left.
    review = project.store.reviews.get(number)
    project.artifacts.save_review(review)
    return review
