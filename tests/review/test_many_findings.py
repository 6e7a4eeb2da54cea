"""Hundreds of findings are merged as a few are, without comparing each with every other."""

from orchestrator.domain.findings import Observation
from orchestrator.domain.panels import Answer
from orchestrator.review import ledger
from orchestrator.review.similarity import group
from orchestrator.review.two_pass import carry_over

COUNT = 200


def reported(reviewer, wording):
    common = {"severity": "nit", "category": "IMPL_ERROR", "file": "a.py", "evidence": "Read it.", "round": 1}
    return [Observation(reviewer=reviewer, line=n, issue=wording.format(n), **common) for n in range(1, COUNT + 1)]


ONE, TWO = reported("one", "Result {} is never checked for errors"), reported("two", "No error check of result {}")


def test_two_reviewers_findings_pair_up_and_only_neighbours_are_compared(monkeypatch):
    sizes = []
    monkeypatch.setattr(ledger, "group", lambda texts, *a, **k: sizes.append(len(texts)) or group(texts, *a, **k))

    findings, ids = ledger.add_observations((), [*ONE, *TWO])

    assert ids == [f"F{n}" for n in range(1, COUNT + 1)] * 2
    assert {finding.found_by for finding in findings} == {("one", "two")}
    assert max(sizes) <= 80


def test_findings_that_are_raised_again_keep_their_ids():
    findings, ids = ledger.add_observations((), ONE)

    assert ledger.add_observations(findings, ONE[::-1])[1] == ids[::-1]


def test_a_second_reply_that_rewords_all_but_one_finding_loses_none():
    merged = carry_over(Answer(observations=tuple(ONE)), Answer(observations=tuple(TWO[1:])))

    assert merged.observations == (*TWO[1:], ONE[0])
