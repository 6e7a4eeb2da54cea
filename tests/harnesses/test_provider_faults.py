"""The real CLIs, when their provider fails in the middle of a paid conversation."""

import pytest

from orchestrator.core import rounds
from orchestrator.harnesses import pi
from tests.support.clis import APPROVAL, CLIS, DONE, EDIT, final, read, shell, use

RESUMED = "provider failed in the middle of your work"
CLAUDE_TURN = 0.005
"""What Claude reports for the scripted 1,000 tokens in and 50 out."""


def error(status, message, kind="api_error", **headers):
    body = {"type": "error", "error": {"code": status, "type": kind, "message": message}}
    return {"status": status, "body": body, "headers": {name.replace("_", "-"): v for name, v in headers.items()}}


SPENT = error(402, "Payment required: your credit balance is too low.", "billing_error")
GIVE_UP = error(500, "Internal server error", x_should_retry="false")


def failures(world):
    runs = [event["payload"] for event in world.do("audit", "log")["events"] if event["kind"] == "AgentRan"]
    return [run["failure"] and run["failure"]["kind"] for run in runs if run["harness"] != "scripted"]


@pytest.mark.parametrize(
    ("cli", "errors"),
    [
        ("claude", 3),
        pytest.param("codex", 6, marks=pytest.mark.thorough),
        pytest.param("gemini", 3, marks=pytest.mark.thorough),
        pytest.param("pi", 3, marks=pytest.mark.thorough),
    ],
)
def test_the_cli_itself_rides_out_a_short_fault(world, model, cli, errors):
    use(world, model, cli, implementer=[shell(cli, EDIT), *[error(500, "Internal error")] * errors, final(cli, DONE)])

    assert world.run()["verdict"] == "approve"
    assert failures(world) == [None]


@pytest.mark.parametrize("cli", [pytest.param(c, marks=pytest.mark.thorough) if c == "codex" else c for c in CLIS])
@pytest.mark.thorough
def test_a_conversation_goes_on_after_a_pause_and_each_turn_is_counted_once(world, model, cli):
    refusals = [SPENT] * (6 if cli == "codex" else 1)  # Codex tries any status again.
    use(world, model, cli, implementer=[shell(cli, f"{EDIT}; echo first-''turn"), *refusals, final(cli, DONE)])
    assert world.run(code=3)["waiting_for"] == "provider"

    world.do("unpause")
    task = world.do("resume", 1)

    assert task["verdict"] == "approve"
    assert "first-turn" in model.request_text("implementer")
    assert RESUMED in model.request_text("implementer")
    assert task["usage"]["input_tokens"] == 2000
    assert task["usage"]["known_cost_usd"] == pytest.approx(2 * CLAUDE_TURN if cli == "claude" else 0)


def test_a_reviewer_is_resumed_after_its_cli_gave_up_and_what_it_read_still_counts(world, model):
    world.monkeypatch.setattr(rounds, "BACKOFF_SECONDS", (0, 0))
    turns = [read("claude", "/agent-flow/checkout/greeting.txt"), GIVE_UP, GIVE_UP, final("claude", APPROVAL)]
    use(world, model, "claude", reviewer=turns, more="[evidence]")

    task = world.run()

    assert failures(world) == ["transient", "transient", None]
    assert task["verdict"] == "approve"
    assert RESUMED in model.request_text("reviewer")
    assert "opened no file" not in model.request_text("reviewer")
    assert task["usage"]["known_cost_usd"] == pytest.approx(2 * CLAUDE_TURN)


def test_a_lasting_fault_pauses_the_daemons_harness_and_the_conversation_outlasts_that_too(world, model):
    world.monkeypatch.setattr(rounds, "BACKOFF_SECONDS", (0,))
    world.monkeypatch.setitem(pi._SETTINGS, "retry", {"enabled": False})
    use(world, model, "pi", implementer=[shell("pi", EDIT), GIVE_UP, GIVE_UP, final("pi", DONE)])
    world.do("add", "Improve the greeting")
    assert [pause["kind"] for pause in world.do("serve", "--until-idle")["pauses"]] == ["outage"]

    world.do("unpause")
    (task,) = world.do("serve", "--until-idle")["tasks"]

    assert task["verdict"] == "approve"
    assert EDIT in model.request_text("implementer")
    assert task["usage"]["input_tokens"] == 2000


def test_claude_is_not_left_to_retry_a_key_that_is_revoked_in_mid_run(world, model):
    revoked = error(401, "invalid x-api-key", "authentication_error")
    use(world, model, "claude", implementer=[shell("claude", EDIT), revoked], more="prices = { run = 1 }")

    assert world.run(code=3)["waiting_for"] == "provider"

    assert failures(world) == ["auth"]
    assert len(model.requests["implementer"]) < 8, "left alone, it asks 11 times in three minutes"
    model.turns["implementer"] = [final("claude", DONE)]
    task = world.do("resume", 1)
    assert RESUMED in model.request_text("implementer")
    assert task["usage"]["input_tokens"] == 2000
    assert task["usage"]["known_cost_usd"] == pytest.approx(1 + CLAUDE_TURN), "the stopped run reported no cost"


@pytest.mark.thorough
def test_a_resumed_conversation_may_spend_all_that_its_budget_has_left(world, model):
    world.monkeypatch.setattr(rounds, "BACKOFF_SECONDS", (0,))
    work = shell("claude", EDIT)
    turns = [work, work, GIVE_UP, work, work, final("claude", DONE)]
    use(world, model, "claude", implementer=turns, more=f"[budget]\ntask_usd = {5.9 * CLAUDE_TURN}")

    assert world.run()["verdict"] == "approve"
    assert failures(world) == ["transient", None]


@pytest.mark.thorough
@pytest.mark.parametrize("cli", ["codex", "gemini"])
def test_a_cli_that_prints_nothing_while_its_model_thinks_has_not_stalled(world, model, cli):
    turns = [shell(cli, EDIT) | {"thinks": 40}, final(cli, DONE)]
    use(world, model, cli, implementer=turns, more='[limits]\nstall_timeout = "30s"')

    assert world.run()["verdict"] == "approve"
    assert failures(world) == [None]
