"""`dismiss --always`, and the rules that it makes."""

import pytest

from orchestrator.actions.commands.table import Dismiss
from orchestrator.domain.findings import Observation
from orchestrator.domain.suppressions import Suppression
from orchestrator.forge_sync.comment_commands import parse
from orchestrator.review.ledger import add_observations
from orchestrator.review.match_suppressions import mark_suppressed
from tests.support.world import blocker, rejecting

NAMELESS = blocker(defect="no-name", symbol="greeting")
WHY = "We greet nobody by name"


def test_a_rule_reaches_every_reviewer_and_visibly_dismisses_its_finding_until_it_is_removed(world):
    world.script(reviewer=[rejecting(NAMELESS)])
    world.configure("[limits]\nrounds = 1")
    world.escalation()
    world.escalation()

    assert world.do("dismiss", 1, "F1", "--always", "-m", WHY)["rule"]["id"] == "R1"
    assert world.do("dismiss", 1, "f1", "--always", "-m", WHY)["rule"]["id"] == "R1"
    waiting = world.do("show", 2)
    assert (waiting["waiting_for"], waiting["findings"][0]["rule"]) == ("approval", "R1")

    world.script(reviewer=[rejecting(NAMELESS | {"issue": "Who is greeted?"})])
    later = world.run()
    assert (later["verdict"], later["findings"][0]["state"]) == ("approve", "dismissed")
    assert [flag["kind"] for flag in later["flags"]] == ["standing_rule"]
    assert f"By standing rule R1: {WHY}" in world.flow("show", 3).out
    assert [rule["reason"] for rule in world.calls("implementer")[-1].context["standing_rules"]] == [WHY]

    world.write({"greeting.txt": "hey\n"})
    reviewed = world.flow("review")
    assert (reviewed.code, "standing rule R1" in reviewed.out) == (0, True)
    assert [WHY in call.prompt for call in world.calls("reviewer")] == [False, False, True, True]

    assert WHY in world.flow("rules").out
    assert world.do("rules", "remove", "r1")["removed"]["defect"] == "no-name"
    assert world.do("rules", "remove", "R1", code=2)["error"]["code"] == "no_such_rule"
    assert world.do("rules", "list") == {"rules": []}
    assert world.do("review", "--full", code=1)["findings"][0]["state"] == "open"
    assert WHY not in world.calls("reviewer")[-1].prompt
    logged = [event["kind"] for event in world.do("audit", "log")["events"] if event["subject"] == "rules"]
    assert (logged, world.do("audit", "verify")["ok"]) == (["RuleMade", "RuleRemoved"], True)


def seen(**fields):
    return Observation(**{"reviewer": "general", "round": 1} | NAMELESS | fields)


def state_under(known, *reports):
    rule = Suppression(id="R1", by="Robin", reason=WHY, at=0, task=1, finding="F1", reports=(known,))
    [finding], _ = add_observations((), mark_suppressed(reports, [rule]))
    return finding.state


@pytest.mark.parametrize(
    ("difference", "state"),
    [
        ({"line": 40, "issue": "Other words.", "evidence": "Other evidence."}, "dismissed"),
        ({"defect": None, "symbol": None, "evidence": "Other evidence."}, "dismissed"),
        ({"severity": "nit"}, "dismissed"),
        ({"file": "other.txt"}, "open"),
        ({"symbol": "farewell"}, "open"),
        ({"defect": "injection", "issue": "It runs the name."}, "open"),
        ({"new_evidence": "This change shows it to customers."}, "open"),
        ({"defect": "permission-violation"}, "open"),
    ],
)
def test_a_rule_covers_only_the_same_defect_in_the_same_place(difference, state):
    assert state_under(seen(), seen(**difference)) == state


def test_a_rule_hides_nothing_graver_and_no_blocker_that_merely_sounds_alike():
    alike = seen(reviewer="second", defect="injection", issue="The greeting has no escaped name in it.")

    assert state_under(seen(severity="warning"), seen()) == "open"
    assert state_under(seen(), seen(), alike) == "open"


@pytest.mark.parametrize(
    ("words", "always", "reason"),
    [("--always F1 so", True, "so"), ("F1 --always -m 'so'", True, "so"), ("F1 not --always", False, "not --always")],
)
def test_a_comment_can_make_a_rule(words, always, reason):
    command = parse(f"/agent-flow dismiss {words}")

    assert command.arguments(Dismiss.entry.comment) == {"finding": "F1", "always": always, "message": reason}


def test_a_rule_past_the_limit_is_refused_and_dismisses_nothing(world, monkeypatch):
    monkeypatch.setattr("orchestrator.core.guards.MAX_RULES", 1)
    world.script(reviewer=[rejecting(NAMELESS, blocker("It shouts.", defect="loud", file="other.txt"))])
    world.configure("[limits]\nrounds = 1")
    world.escalation()
    world.do("dismiss", 1, "F1", "--always", "-m", WHY)

    assert world.do("dismiss", 1, "F2", "--always", "-m", WHY, code=1)["error"]["code"] == "too_many_rules"
    assert [finding["state"] for finding in world.do("show", 1)["findings"]] == ["dismissed", "open"]
