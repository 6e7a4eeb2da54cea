"""A task's events and waits in words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orchestrator.domain import events as e
from orchestrator.domain.notifications import WaitPeriod
from orchestrator.domain.text import listing, one_line
from orchestrator.views.evidence import EvidenceView
from orchestrator.views.landing import landing_line
from orchestrator.views.phrases import cost, counted, duration, without_email
from orchestrator.views.repro import results_line

_NOT_SHOWN = e.Started | e.CleanedUp | e.Delayed | e.HandedOver | e.SourceChanged
_ASKED = {"approval": "asked for approval", "veto": "opened the veto window", "signing": "asked for the signing key"}
_JUST_AFTER = 0.001
"""Sorts a wait after the event that began it, whose time is rounded in the log."""


@dataclass(frozen=True)
class TimelineEntry:
    at: float
    who: str
    what: str
    by_a_person: bool = False
    cost: str | None = None


def timeline(events: Iterable[e.Event], waits: Iterable[WaitPeriod]) -> list[TimelineEntry]:
    return sorted((*_events(events), *_waits(waits)), key=lambda entry: entry.at)


def _waits(waits: Iterable[WaitPeriod]) -> Iterator[TimelineEntry]:
    for span in waits:
        what = f"escalated as {span.escalation}" if span.escalation else _ASKED.get(span.need, span.need)
        waited = f", and waited {duration(span.ended_at - span.began_at)}" if span.ended_at else ""
        yield TimelineEntry(span.began_at + _JUST_AFTER, "", what.replace("_", " ") + waited)


def _events(events: Iterable[e.Event]) -> Iterator[TimelineEntry]:
    for event in events:
        at = event.at
        if isinstance(event, e.AgentRan):
            failed = f", {event.failure.kind}" if event.failure else ""
            what = f"round {event.round}, {duration(event.seconds)} on {event.harness}{failed}"
            yield TimelineEntry(at, event.name, what, cost=None if event.usage.cost_usd is None else cost(event.usage))
        elif not isinstance(event, _NOT_SHOWN):
            what = one_line(_describe(event) or _name_in_words(event), 300)
            by_a_person = event.actor != "supervisor"
            yield TimelineEntry(at, without_email(event.actor) if by_a_person else "", what, by_a_person)


def _name_in_words(event: e.Event) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", " ", type(event).__name__).lower()


def _describe(event: e.Event) -> str | None:
    match event:
        case e.Created():
            return "added the task"
        case e.Attached(attachments=attachments):
            return f"attached {listing(each.name for each in attachments)}"
        case e.Planned(report=plan, problem=problem):
            return f"the planner says {plan.status.replace('_', ' ')}: {plan.summary}" if plan else problem
        case e.TestsWritten(tests=tests):
            return tests.problem or f"the tester wrote {tests.summary}"
        case e.TestsAdded():
            return "had the tester's tests added"
        case e.Probed(is_green=is_green):
            return f"the base is {'green again' if is_green else 'still red'}"
        case e.FixesBlocked(other=other):
            return f"task {other} is also a fix that waits for the base, so this one asks for approval again"
        case e.Implemented(change=change):
            return f"commit {change.head[:10]}, {counted(len(change.classification.files), 'file')}"
        case e.Checked(gates=gates):
            return listing(f"{gate.name} {gate.outcome}" for gate in gates) or "no gates to run"
        case e.EvidenceGathered(evidence=evidence):
            return f"on {evidence.head[:10]}: {EvidenceView(evidence).brief}"
        case e.Reviewed(answer=answer) if answer.report:
            return f"a review: {answer.report.status.replace('_', ' ')}, {counted(len(answer.observations), 'finding')}"
        case e.ScriptsRan(results=results):
            return f"scripts: {results_line(results)}"
        case e.Verified(report=report):
            return f"a finding was {report.status}"
        case e.StepFailed(failure=failure):
            return f"a step failed: {failure.message}"
        case e.HostRefused(refusal=refusal):
            return f"{refusal.who} was not let reach {refusal.target}"
        case e.BaseRenamed(branch=branch):
            return f"its base is now {branch}"
        case e.WorkKept(work=work):
            return f"kept {work.sentence}"
        case e.Approved(head=head):
            return f"approved {(head or '')[:10]}"
        case e.Reworked(message=message, comments=comments) if comments:
            return f"sent it back with {counted(len(comments), 'comment')}{f': {message}' * bool(message)}"
        case e.Reworked(message=message):
            return f"sent it back: {message}"
        case e.Resolved(option=option, message=message):
            return f"answered {option}: {message}" if message else f"answered {option}"
        case e.Dismissed(finding=finding, message=message):
            return f"dismissed {finding}: {message}"
        case e.Published(pull=pull):
            return f"pushed {pull.head[:10]} to pull request {pull.number}"
        case e.CiEnded():
            return event.summary
        case e.CiHeldUp() | e.CiNeedsBase() | e.MergeDeferred() | e.MergeHeldBack() | e.MergeResumed():
            return event.reason
        case e.LeftForgeQueue(reason=reason):
            return f"it left the forge's merge queue: {reason}"
        case e.PullEnded(by_queue=True):
            return "the forge's merge queue merged it"
        case e.PushedTo() | e.Overtaken():
            return "somebody else pushed to the branch"
        case e.CommittedTo():
            return "somebody committed to the branch"
        case e.FeedbackGiven(items=items):
            return f"feedback from {listing(dict.fromkeys(item.author for item in items))}"
        case e.Taken():
            return "took it, to work on it by hand"
        case e.HandedBack(commit=commit):
            return f"handed back {commit[:10]}"
        case e.Scheduled(priority=priority, after=after):
            return f"set its priority to {priority}" + f", after task {listing(map(str, after))}" * bool(after)
        case e.Edited():
            return "edited the task"
        case e.Held():
            return "put it on hold"
        case e.PullEnded(merged=merged):
            return f"the pull request was {'merged' if merged else 'closed'} by hand"
        case e.Declined(reply=reply):
            return f"was refused: {reply.text}"
        case e.IssuesStalled(issues=issues):
            names = listing(f"#{issue.number}" for issue in issues)
            return f"nothing is being done about {names}" if issues else "no issue that it depends on is stalled now"
        case e.OverlapFound(overlap=overlap):
            return f"it waits for task {overlap.task}, which is also to change {listing(overlap.files)}"
        case e.OverlapEnded():
            return "it no longer waits for another task's files"
        case e.DependencyCancelled(tasks=tasks):
            return f"it waited for task {listing(map(str, tasks))}, which was cancelled"
        case e.MergeBegan(landing=landing):
            return "the base has the whole change" if landing.is_empty else f"landing {landing_line(landing)}"
        case e.MergeAborted():
            return "the merge did not move the base, and is tried again"
        case e.MergeBounced(landing=landing) if landing:
            return f"did not land {landing_line(landing)}"
        case e.MergeBounced(conflicts=conflicts, onto=onto, is_first=is_first) if conflicts:
            return f"conflicts with {onto[:10]} in {listing(conflicts)}{'' if is_first else ', and waits its turn'}"
        case e.Merged(found_in=str()):
            return "nothing was left to merge"
        case e.Merged(commit=commit):
            return f"merged as {commit[:10]}" if commit else "accepted, and left on its branch"
    return None
