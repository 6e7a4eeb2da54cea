"""The scripts of a ledger's findings: which are to be run, and what their runs mean."""

from collections.abc import Iterable, Mapping, Sequence

from orchestrator.domain.findings import Finding, Ledger, Observation, Remark
from orchestrator.domain.reports import PriorAnswer
from orchestrator.domain.repro import ReproOutcome, Script, ScriptResult, ScriptRun


def with_those_of(scripts: tuple[Script, ...], reports: Sequence[Observation]) -> tuple[Script, ...]:
    """A finding's scripts, and those that these reports add to it."""
    for report in reports:
        if report.repro and not report.retracted:
            new = Script(run=report.repro.run, shows=report.repro.shows, by=report.reviewer, round=report.round)
            if not any((s.run, s.shows) == (new.run, new.shows) and not s.withdrawn for s in scripts):
                scripts = (*scripts, new)
    return scripts


def withdraw(finding: Finding, answers: Mapping[str, PriorAnswer], round: int) -> Finding:
    """An answer of `withdrawn` withdraws that reviewer's earlier scripts. Another's takes that answer from all."""
    withdrawers = {key for key, answer in answers.items() if answer.state == "withdrawn"}
    is_unanimous = bool(answers) and withdrawers == answers.keys()

    def is_withdrawn(script: Script) -> bool:
        # In a split review, an answer's key is the reviewer's name and the number of its part.
        is_its_own = any(script.by in (key, key.rpartition(".")[0]) for key in withdrawers)
        return script.round < round and (is_unanimous or is_its_own)

    return finding.but(scripts=tuple(s.but(withdrawn=True) if is_withdrawn(s) else s for s in finding.scripts))


def due(ledger: Ledger, round: int) -> list[tuple[Finding, int]]:
    """Each script that has yet to run in this round, as its finding and position, the most important first."""
    found = [(f, position) for f in ledger for position, script in enumerate(f.scripts) if _is_due(f, script, round)]
    return sorted(found, key=lambda pair: (not pair[0].reproduces, not pair[0].is_open, not pair[0].is_serious))


def _is_due(finding: Finding, script: Script, round: int) -> bool:
    may_be_back = finding.state == "fixed" and script.has_reproduced
    return (finding.is_open or may_be_back) and not script.withdrawn and script.ran_in != round


def record(ledger: Ledger, results: Iterable[ScriptResult], round: int, head: str, why_not: str) -> Ledger:
    """Enter the runs. A script that was due and has none is entered as not run, so that it is not due again."""
    runs = {(result.finding, result.position): result.run for result in results}
    findings = {finding.id: finding for finding in ledger}
    for finding, position in due(ledger, round):
        run = runs.get((finding.id, position), ScriptRun(detail=f"it was not run: {why_not}"))
        scripts = list(findings[finding.id].scripts)
        scripts[position] = _after(scripts[position], run).but(ran_in=round, ran_on=head)
        findings[finding.id] = findings[finding.id].but(scripts=tuple(scripts))
    remark = Remark(round=round, by="supervisor", says="reopened", text="Its script reproduces it again.")
    return tuple(f.noting(remark, "open") if f.state == "fixed" and f.still_fails else f for f in findings.values())


def _after(script: Script, run: ScriptRun) -> Script:
    outcome: ReproOutcome = "not_reproduced"
    if run.shows_defect or (run.shows_defect is None and script.outcome == "reproduced"):
        outcome = "reproduced"
    elif run.shows_defect is False and script.has_reproduced:
        outcome = "fixed"
    return script.but(outcome=outcome, last_run=run, has_reproduced=script.has_reproduced or bool(run.shows_defect))


def forget_older_runs(ledger: Ledger, head: str) -> Ledger:
    """For a round that runs no scripts. What one did on another commit must not keep its finding open for ever."""

    def forget(script: Script) -> Script:
        return script if script.ran_on == head else script.but(outcome=None, last_run=None)

    return tuple(f.but(scripts=tuple(map(forget, f.scripts))) if f.is_open and f.scripts else f for f in ledger)
