"""Tasks brought to a phase through `decide` alone."""

from orchestrator.core.state_machine import decide
from orchestrator.domain import events
from orchestrator.domain.changes import Change, ChangedFile, Classification, GateResult
from orchestrator.domain.forge import PullRequestRef
from orchestrator.domain.panels import Answer, Rules
from orchestrator.domain.reports import CriterionAnswer, ImplementerReport, ReviewerReport
from orchestrator.domain.task_text import read_task
from orchestrator.domain.tasks import Task

HEAD = "abcdef1234567890"
EARLY_REVIEW = 7
_CHANGE = Change(base="base", head=HEAD, tree="tree", classification=Classification(files=(ChangedFile(path="a"),)))


def after(task, *happenings):
    for event in happenings:
        task, _ = decide(task, event)
    return task


def ended(task, event_type, **fields):
    """The task once its only pending step has ended with this event."""
    [step] = task.pending
    return after(task, event_type(step=step.key, **fields))


def implemented(*, on_forge=False, **report):
    destination = "pull_request" if on_forge else "branch"
    task = after(Task(id=1, spec=read_task("Do it"), base_branch="main", destination=destination), events.Started())
    claims = ImplementerReport(**{"status": "ready_for_review", "summary": "Done."} | report)
    return ended(task, events.Implemented, report=claims, change=_CHANGE, rules=Rules())


def asking(question="Which one?"):
    return implemented(status="needs_human", question=question)


def approvable(*, on_forge=False, veto_window=None):
    """Waiting for approval, or in its veto window if there is one."""
    gates = (GateResult(name="tests", outcome="passed"),)
    task = ended(implemented(on_forge=on_forge), events.Checked, gates=gates, rules=Rules(veto_window=veto_window))
    met = (CriterionAnswer(id="C1", met=True),)
    report = ReviewerReport(status="approved", round=1, summary="Fine.", findings=(), criteria=met)
    task = ended(task, events.Reviewed, answer=Answer(report=report))
    if not on_forge:
        return task
    pull = PullRequestRef(number=2, url="", head=HEAD, earlier_reviews=(EARLY_REVIEW,))
    return after(ended(task, events.Published, repo="o/r", pull=pull), events.CiEnded(head=HEAD, has_checks=True))


def merging(*, on_forge=False, actor="ann", maintainer=None):
    return after(approvable(on_forge=on_forge), events.Approved(actor=actor, head=HEAD, maintainer=maintainer))


def merging_by_policy(*, on_forge=False):
    return ended(approvable(on_forge=on_forge, veto_window=60), events.VetoLapsed, still_automatic=True)
