"""One review, from the request to the verdict."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from orchestrator.doctor import preflight
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import SetupError
from orchestrator.domain.standalone import Adjourned, Convened, StandaloneReview
from orchestrator.domain.subjects import ReviewId, subject_key
from orchestrator.domain.text import listing
from orchestrator.execution.classify import Classifier
from orchestrator.execution.orphans import end_runs
from orchestrator.forges.pulls import discussion
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.standalone import pull_request
from orchestrator.standalone.outcome import Outcome, size_warning
from orchestrator.standalone.request import Request
from orchestrator.standalone.targets import Frozen, freeze
from orchestrator.standalone.task_spec import spec_of
from orchestrator.supervisor.dispatcher import Dispatcher, run_with_signals
from orchestrator.supervisor.foreground import Stopped
from orchestrator.supervisor.scheduler import Scheduler
from orchestrator.workspace import diffs
from orchestrator.workspace.files import remove

_LOOK_AGAIN_SECONDS = 0.2


def run_review(
    project: Project, request: Request, show: Callable[[LogEntry], None], warn: Callable[[str], None]
) -> Outcome:
    with tempfile.TemporaryDirectory(dir=project.state, prefix="bench-") as scratch:
        return review_frozen(freeze(project, request, Path(scratch)), request, show, warn)


def review_frozen(
    frozen: Frozen, request: Request, show: Callable[[LogEntry], None], warn: Callable[[str], None]
) -> Outcome:
    bench, target = frozen.bench, frozen.target
    last = bench.store.reviews.of(target)
    if bench.private_git.tree_of(target.base) == bench.private_git.tree_of(target.head):
        left_out = f" Left out: {listing(frozen.left_out)}." if frozen.left_out else ""
        advice = "Edit some files, switch to a branch with commits of its own, or give --base or --pr."
        raise SetupError("empty_diff", f"There is nothing to review in {target.name}.{left_out} {advice}")
    _check_rejections(request, last, target.name)
    if request.post:
        pull_request.preflight(frozen)
    bench.choose_panel(request.lenses, has_claims=target.scope == "task")
    preflight.require_ready(bench)
    bench.provider_pauses.retry_logins()

    number = (last or bench.store.reviews.begin(target)).id
    scheduler = Scheduler(bench, number)
    if not scheduler.claim(number):
        raise SetupError("already_running", f"Another review of {target.name} is running.")
    try:
        review = _convene(frozen, request, bench.store.reviews.get(number))
        if warning := size_warning(review):
            warn(warning)
        _drive(scheduler, number, show)
        outcome = Outcome(_concluded(bench, number), frozen.notes)
    finally:
        scheduler.release(keep=set())
    return pull_request.finish(frozen, request, outcome) if frozen.pull else outcome


def _check_rejections(request: Request, last: StandaloneReview | None, name: str) -> None:
    if not request.rejected:
        return
    if last is None or last.panel is None:
        raise SetupError("reject_without_prior", f"There is no earlier review of {name} to reject findings of.")
    known = [finding.id for finding in last.findings]
    if unknown := [finding for finding in request.rejected if finding not in known]:
        message = f"The last review has no finding {listing(unknown)}. It has: {listing(known, 50) or 'none'}."
        raise SetupError("no_such_finding", message)


def _convene(frozen: Frozen, request: Request, last: StandaloneReview) -> StandaloneReview:
    bench, change = frozen.bench, _change(frozen, last)
    lenses = tuple(f"{entry.name}: {entry.lens}" for entry in bench.config().reviewers)
    is_the_same = (last.head, last.focus, last.lenses) == (change.head, request.focus, lenses)
    if last.pending and is_the_same and not (request.rejected or (request.full and last.panel and last.panel.since)):
        bench.store.thaw_config(last)
        return last  # It was cut short. What has been paid for is collected, and the rest goes on.
    end_runs(bench, last.id, *bench.folder(last.id).glob("steps/*"))
    remove(bench.folder(last.id) / "steps")
    bench.repository.set_ref(f"refs/agent-flow/{subject_key(last.id)}/head", change.head)
    bench.artifacts.save(last.id, "diff.patch", diffs.patch(bench.private_git, change.base, change.head))
    if frozen.pull:
        bench.artifacts.save(last.id, "discussion.md", discussion(bench.forge(), frozen.pull.number))
    if frozen.target.task and (claims := bench.store.task(frozen.target.task).claims):
        bench.artifacts.save(
            last.id, f"implementer-r{last.round + 1}.json", claims.model_dump_json(indent=2, exclude_none=True)
        )
    event = Convened(
        actor=bench.operator,
        target=frozen.target.but(head=change.head),
        spec=spec_of(frozen, change.classification),
        change=change,
        rules=bench.config().rules,
        lenses=lenses,
        focus=request.focus,
        full=request.full,
        rejected=request.rejected,
        budget_from=bench.store.usage.of_subject(last.id),
    )
    bench.recorder.advance(last.id, event)
    return bench.store.reviews.get(last.id)


def _change(frozen: Frozen, last: StandaloneReview) -> Change:
    bench, base, head = frozen.bench, frozen.target.base, frozen.target.head
    tree = bench.private_git.tree_of(head)
    # The last review's commit may have been pruned, and then there is nothing to build on.
    earlier = last.change if last.head and bench.repository.resolve(last.head) else None
    if earlier and frozen.target.scope == "working-tree" and (earlier.base, earlier.tree) == (base, tree):
        head = earlier.head
    measure = Classifier(bench.private_git, bench.config(), last.spec.labels)
    whole = measure.classified(diffs.edits(bench.private_git, base, head), base, head)
    delta = measure.delta(whole, last.panel if earlier else None, base, head)
    return Change(base=base, head=head, tree=tree, classification=whole, delta=delta, left_out=frozen.left_out)


def _drive(scheduler: Scheduler, number: ReviewId, show: Callable[[LogEntry], None]) -> None:
    journal = scheduler.project.host.task_log(number)
    journal.skip_to_end()

    def relay() -> None:
        for entry in journal.unread():
            show(entry)

    dispatcher = Dispatcher(scheduler, longest_sleep=_LOOK_AGAIN_SECONDS)
    run_with_signals(
        lambda: dispatcher.run(relay, lambda: not scheduler.has_timers), lambda _: dispatcher.stop(detach=False)
    )
    relay()
    if dispatcher.stopping:
        raise Stopped("interrupted", "Stopped. The same command goes on from here, and keeps the answers so far.")


def _concluded(bench: Project, number: ReviewId) -> StandaloneReview:
    """A review does not wait for a provider or a budget, as a task would."""
    review = bench.store.reviews.get(number)
    if review.pending:
        paused = bench.store.pauses.all().values() if review.waiting_for == "provider" else ()
        reasons = [f"{pause.harness}: {pause.reason}" for pause in paused if pause.kind in ("limit", "auth")]
        bench.recorder.advance(
            number, Adjourned(reason=" ".join(reasons) or (review.delay.reason if review.delay else ""))
        )
        for scratch in bench.folder(number).glob("steps/*/scratch"):
            remove(scratch)
    review = bench.store.reviews.get(number)
    bench.artifacts.save_review(review)
    return review
