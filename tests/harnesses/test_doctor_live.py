"""`doctor --live`, and doctor's check of each CLI's flags, with the real CLIs."""

import json
import os
import pty
import re
from dataclasses import replace

import pytest

from orchestrator.harnesses.kinds import HARNESSES
from tests.support.clis import CLIS, DONE, final, read, shell, use
from tests.support.model_server import serve

NO_GARDENER = "[gardener]\nenabled = false\n"


@pytest.fixture
def obedient(model):
    """A model that does what the prompt says, and so learns the word only from a tool."""

    def answer(protocol, request):
        cli, said = model.cli, json.dumps(request)
        model.requests["implementer" if "With your shell" in said else "reviewer"].append(request)
        if word := re.search(r"word-[0-9a-f]{8}", said):
            example = re.search(r'\{\\"status\\": [^{}]*WORD[^{}]*\}', said)[0].replace('\\"', '"')
            return final(cli, json.loads(example.replace("WORD", word[0])))
        if "With your shell" in said:
            return shell(cli, "tee agent-flow-copy.txt < agent-flow-check.txt")
        return read(cli, "/agent-flow/checkout/agent-flow-check.txt")

    with serve(answer, model.headers) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        yield model
        server.shutdown()


def both_roles(world, model, cli, more=NO_GARDENER, turns=(None,)):
    model.cli = cli
    use(world, model, cli, implementer=turns, reviewer=turns, more=more)


def live(world, code=0):
    return world.do("doctor", "--quick", "--live", "--yes", code=code)


def test_each_role_gets_one_run_with_its_own_settings_and_the_day_is_charged(world, obedient):
    more = '[planner]\nharness = "claude"\nmodel = "claude-sonnet-5-6"\n[review]\nverify = true\n[budget]\nday_usd = 9'
    both_roles(world, obedient, "claude", more)

    report = live(world)

    runs = {run["role"]: run for run in report["live"]}
    assert list(runs) == ["planner", "implementer", "reviewer", "verifier", "gardener"]
    assert all(run["ok"] and run["tokens"] == 2100 and run["seconds"] > 0 for run in runs.values())
    asked = {(r["model"], r["output_config"]["effort"]) for r in obedient.requests["reviewer"] if "output_config" in r}
    assert ("claude-opus-5-6", "high") in asked
    assert "claude-sonnet-5-6" in {request["model"] for request in obedient.requests["reviewer"]}
    status = world.do("status")
    assert status["today"]["known_cost_usd"] == pytest.approx(sum(run["cost_usd"] for run in runs.values()))
    assert status["today"]["known_cost_usd"] > 0
    assert status["tasks"] == []
    assert list(world.do("stats")["outcomes"]) == ["doctor"]
    assert not list(world.state.rglob("agent-flow-check.txt"))
    world.do("audit", "verify")


@pytest.mark.thorough
@pytest.mark.parametrize("cli", ["codex", "gemini", "pi"])
def test_the_other_clis_pass_too(world, obedient, cli):
    both_roles(world, obedient, cli)

    assert [(run["ok"], run["cost_usd"]) for run in live(world)["live"]] == [(True, None)] * 2


def test_a_refused_key_is_reported_and_pauses_nothing_and_a_pause_does_not_stop_the_check(world, model):
    refusal = {
        "status": 401,
        "body": {"error": {"message": "invalid x-api-key"}},
        "headers": {"x-should-retry": "false"},
    }
    use(world, model, "claude", implementer=[refusal], more=NO_GARDENER)

    assert live(world, code=1)["live"][0]["problem"].startswith("its credential was refused")
    assert world.do("status")["pauses"] == []

    world.run(code=3)
    model.turns["implementer"] = [{"text": "Hello."}]
    assert live(world, code=1)["live"][0]["problem"].startswith("its reply is not valid")


def test_a_valid_reply_is_not_enough_if_the_agents_tools_did_not_work(world):
    reply = """printf '{"status": "ready_for_review", "summary": "%s"}' $(cat agent-flow-check.txt)"""
    roles = '[implementer]\nharness = "reads"\n[reviewer]\nharness = "scripted"'
    world.configure(f"{NO_GARDENER}{roles}\n[harnesses.reads]\nargv = {json.dumps(['sh', '-c', reply])}")

    assert [run["problem"] for run in live(world, code=1)["live"]] == [
        "it replied, but had not written to its checkout.",
        "it replied, but had not read the file in its checkout.",
    ]


def test_nothing_is_run_without_consent_or_once_the_days_budget_is_spent(world):
    world.configure(f"{NO_GARDENER}[budget]\nday_usd = 1", harness="prices = { run = 1 }")
    assert "Add --yes" in world.do("doctor", "--live", code=2)["error"]["message"]
    assert "Add --yes" in world.spawn("doctor", "--live").communicate()[0].decode()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    asking = world.spawn("doctor", "--live", stdin=terminal)
    assert "implementer on scripted\n  reviewer on scripted" in asking.communicate()[0].decode()
    os.close(keyboard)
    os.close(terminal)
    assert asking.returncode == 1
    assert world.calls() == []

    live(world, code=1)
    calls = len(world.calls())

    assert all("budget.day_usd" in run["problem"] for run in live(world, code=1)["live"])
    assert len(world.calls()) == calls > 0


@pytest.mark.parametrize(
    "cli", [cli if cli != "gemini" else pytest.param(cli, marks=pytest.mark.thorough) for cli in CLIS]
)
def test_doctor_names_exactly_the_flags_that_a_cli_lacks(world, model, cli):
    harness = type(HARNESSES[cli])
    real = harness.launch

    def of_a_later_version(self, request):
        launch = real(self, request)
        start = int(cli == "codex")  # Its subcommand comes first.
        later = ["--later-option", "value", "--later-switch"] if request.writable else ["--later-switch"]
        return replace(launch, args=[*launch.args[:start], *later, *launch.args[start:]])

    world.monkeypatch.setattr(harness, "launch", of_a_later_version)
    use(world, model, cli, implementer=[DONE], more='effort = "high"\n[budget]\nday_usd = 9')

    (warning,) = [c["detail"] for c in world.do("doctor", "--quick")["checks"] if "lacks" in c["detail"]]

    assert sorted(re.findall(r"--[\w-]+", warning)) == ["--later-option", "--later-switch"]
    assert model.headers == []
