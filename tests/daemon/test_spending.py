"""Providers that refuse, and budgets that run out."""

import json
import re
import time
from datetime import datetime

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.config.harness import Prices
from orchestrator.config.hours import checked_hours, opens_at
from orchestrator.config.settings import AgentConfig
from orchestrator.core import rounds
from orchestrator.domain.runs import Usage
from orchestrator.execution import provider_errors
from orchestrator.harnesses.pricing import with_cost
from orchestrator.project.limits import Wait
from tests.support.world import AGENT, blocker, rejecting, until

NOTICE = "You've hit your usage limit. Try again at 2099-01-02T03:04Z."
LIMIT = {"raw": NOTICE}
EXPIRED = {"exit": 1, "raw": "", "stderr": "401 OAuth token has expired"}
SCRIPTED = AgentConfig(harness="scripted")


def alerts(log):
    return [line for line in log if line["event"] == "harness paused"]


def test_a_usage_limit_pauses_the_harness_for_all_tasks_until_its_reset_and_uses_no_round(backlog):
    backlog.configure("[limits]\nparallel = 1")
    backlog.script(implementer=[backlog.own_file], reviewer=[LIMIT, {}])
    backlog.add(3)

    log = backlog.serve_until_idle() + backlog.serve_until_idle()

    assert (backlog.waits(), len(backlog.calls()), len(alerts(log))) == (["provider"] * 3, 2, 1)
    reset = backlog.do("status")["pauses"][0]["until"]
    assert time.strftime("%Y-%m-%d %H:%M", time.gmtime(reset)) == "2099-01-02 03:04"
    assert open_project(backlog.repo).limits(now=reset).choose(SCRIPTED) == SCRIPTED
    backlog.do("unpause", "scripted")
    backlog.serve_until_idle()
    assert [(task["round"], task["verdict"]) for task in backlog.do("status")["tasks"]] == [(1, "approve")] * 3
    assert backlog.order() == [1, 2, 3]


def test_a_task_or_finding_that_merely_quotes_a_notice_pauses_nothing(backlog):
    echoing = {"exit": 1, "raw": f"The task was:\n{NOTICE}\nand I crashed."}
    backlog.script(reviewer=[echoing, {"findings": [blocker(NOTICE, severity="nit")]}])

    assert backlog.run(NOTICE)["verdict"] == "approve"
    assert backlog.do("status")["pauses"] == []


@pytest.mark.thorough
def test_an_expired_login_with_twenty_tasks_queued_alerts_once_and_the_queue_resumes_by_itself(backlog):
    backlog.configure('[limits]\nprovider_retry = "1h"')
    backlog.script(implementer=[EXPIRED])
    backlog.add(20)
    backlog.start_daemon()

    backlog.until_waits(*["provider"] * 20)
    assert len(backlog.calls()) <= 4
    backlog.configure('[limits]\nprovider_retry = "300ms"')
    open_project(backlog.repo).provider_pauses.retry_at("scripted", time.time())
    until(lambda: len(backlog.calls()) > 5)
    backlog.script(implementer=[backlog.own_file])

    backlog.until_waits(*["approval"] * 20)
    assert backlog.log.count('"harness paused"') == 1
    assert {task["round"] for task in backlog.do("status")["tasks"]} == {1}
    assert backlog.do("status")["pauses"] == []


def failing_for(backlog, which, error):
    """The implementer of each task that the shell pattern matches dies with this error, until a file `over` exists."""
    program = backlog.stage / "agent"
    text = (backlog.repo / "agent-flow.toml").read_text()
    argv = re.search(r"argv = (.*)", text)[1]
    refuse = f"test -e {backlog.stage}/over || {{ echo '{error}' >&2; exit 1; }}"
    play = " ".join(json.loads(argv))
    program.write_text(f"#!/bin/sh\ncase $AGENT_FLOW_TASK in {which}) {refuse};; esac\nexec {play}")
    program.chmod(0o755)
    backlog.write({"agent-flow.toml": text.replace(argv, json.dumps([str(program), str(AGENT)]))})
    backlog.mount_python()


def test_one_tasks_crash_that_reads_like_a_refusal_does_not_hold_up_the_queue(backlog):
    backlog.configure('[limits]\nparallel = 1\nprovider_retry = "100ms"')
    failing_for(backlog, "1", "AssertionError: 401 Unauthorized")
    backlog.add(1, "--priority", 9)
    backlog.add(4)

    backlog.start_daemon()

    backlog.until_waits("operator", *["approval"] * 4)
    assert "401 Unauthorized" in backlog.do("show", 1)["escalation"]["summary"]
    assert backlog.do("status")["pauses"] == []


def test_unpausing_while_the_login_is_still_expired_escalates_nothing(backlog):
    backlog.script(implementer=[EXPIRED])
    backlog.add()

    for _ in range(3):
        backlog.serve_until_idle()
        backlog.do("unpause")

    assert (backlog.waits(), len(backlog.calls())) == (["provider"], 3)


def test_a_refused_task_goes_first_again_though_another_harness_is_still_paused(backlog):
    backlog.configure("[limits]\nparallel = 1")
    backlog.script(implementer=[LIMIT, backlog.own_file])
    backlog.do("pause", "codex")
    backlog.add(2)
    backlog.start_daemon()
    backlog.until_waits("provider", "provider")

    backlog.do("unpause", "scripted")

    backlog.until_waits("approval", "approval")
    assert backlog.order() == [1, 1, 2]


def test_an_outage_pauses_the_harness_and_escalates_a_task_only_after_many_trials(backlog, monkeypatch):
    def serve_a_trial():
        open_project(backlog.repo).provider_pauses.retry_at("scripted", time.time())
        return backlog.serve_until_idle()

    monkeypatch.setattr(rounds, "BACKOFF_SECONDS", (0,))
    monkeypatch.setattr(provider_errors, "MAX_OUTAGE_TRIALS", 1)
    backlog.configure("[limits]\nparallel = 1")
    failing_for(backlog, "*", "HTTP 503: upstream is overloaded")
    backlog.add()
    log = backlog.serve_until_idle()
    backlog.add(2)

    log += serve_a_trial()

    assert (backlog.waits(), [alert["kind"] for alert in alerts(log)]) == (["provider"] * 3, ["outage"])
    serve_a_trial()
    assert backlog.waits() == ["operator", "provider", "provider"]
    (backlog.stage / "over").touch()
    serve_a_trial()
    assert (backlog.waits(), backlog.do("status")["pauses"]) == (["operator", "approval", "approval"], [])


def test_while_the_reviewers_harness_is_paused_the_queue_is_not_all_implemented(backlog):
    backlog.configure('[limits]\nparallel = 1\n[implementer]\nharness = "scripted"\n[reviewer]\nharness = "judge"')
    backlog.harness("", "judge")
    backlog.script(implementer=[backlog.own_file], reviewer=[LIMIT])
    backlog.add(6)

    backlog.serve_until_idle()

    assert (backlog.order(), backlog.waits()) == ([1, 2, 3], ["provider"] * 6)


def test_a_refusal_is_neither_charged_for_nor_counted_as_a_run(backlog):
    backlog.harness("prices.run = 1\nmax_runs = 2")
    backlog.script(implementer=[EXPIRED, {}])
    backlog.add()

    backlog.serve_until_idle()
    backlog.serve_until_idle()

    assert (backlog.waits(), backlog.do("show", 1)["cost_usd"]) == (["approval"], 2)


def test_in_the_foreground_a_refused_key_says_so_and_resume_tries_it_again(backlog):
    backlog.script(implementer=[EXPIRED, {}])

    done = backlog.flow("run", "Improve the greeting")

    assert (done.code, "waiting for provider" in done.out, "token has expired" in done.out) == (3, True, True)
    assert backlog.do("resume", 1)["round"] == 1


def test_a_fallback_takes_over_while_its_harness_is_paused(backlog):
    backlog.harness('fallback = "spare"')
    backlog.harness('model = "spare-model"', "spare")
    backlog.script(implementer=[LIMIT, backlog.own_file])

    assert backlog.run()["round"] == 1
    backlog.do("unpause")
    backlog.run()

    assert [call.env.get("AGENT_FLOW_MODEL") for call in backlog.calls()] == [None, *["spare-model"] * 2, None, None]


@pytest.mark.parametrize(("cap", "calls"), [(1.0, 6), (1.5, 4)], ids=["one more budget", "a raised cap"])
def test_a_task_over_its_budget_escalates_before_the_next_run(backlog, cap, calls):
    def budget(dollars):
        backlog.configure(f"[limits]\nrounds = 9\n[budget]\ntask_usd = {dollars}")
        backlog.harness("prices.run = 0.4")

    budget(1.0)
    backlog.script(reviewer=[rejecting(blocker(f"Defect {n}.")) for n in range(9)])

    task = backlog.run(code=3)

    assert (task["escalation"]["kind"], task["escalation"]["options"]) == ("budget", ["retry", "cancel"])
    assert (task["cost_usd"], len(backlog.calls())) == (1.2, 3)
    budget(cap)
    backlog.do("resolve", 1, "retry")
    assert backlog.do("resume", 1, code=3)["escalation"]["kind"] == "budget"
    assert (len(backlog.calls()), backlog.calls()[3].round) == (calls, 2)


def test_the_days_budget_stops_every_task_until_midnight(backlog):
    backlog.configure("[limits]\nparallel = 1\n[budget]\nday_usd = 3")
    backlog.harness("prices.run = 1")
    backlog.add(3)
    began = datetime.now()

    backlog.serve_until_idle()

    if datetime.now().day != began.day:
        pytest.skip("midnight passed")
    assert backlog.waits() == ["approval", "budget", "budget"]
    assert backlog.do("status")["today"]["cost_usd"] == 3
    midnight = open_project(backlog.repo).limits().choose(SCRIPTED).until
    assert datetime.fromtimestamp(midnight).hour == 0
    assert open_project(backlog.repo).limits(now=midnight).choose(SCRIPTED) == SCRIPTED


def test_a_budget_that_cannot_see_a_harness_says_so(backlog):
    backlog.configure("[budget]\nday_usd = 3")
    backlog.add()

    log = backlog.serve_until_idle()

    assert any("scripted reports no cost" in line.get("gap", "") for line in log)
    assert "scripted reports no cost" in backlog.flow("doctor").out
    assert "Today: cost unknown" in backlog.flow("status").out


@pytest.mark.parametrize(
    ("usage", "prices", "cost"),
    [
        (Usage.of(2_000_000, 1_000_000, cached=1_000_000), Prices(input=2, cached=0.5, output=10), 12.5),
        (Usage.of(1_000_000, 0, cached=1_000_000), Prices(input=2, output=10), 2),
        (Usage.of(5, 5, 0.25), Prices(input=2, output=10), 0.25),
        (Usage.of(), Prices(input=2, output=10), None),
        (Usage.of(5, 5), Prices(input=2), None),
    ],
)
def test_prices_fill_in_a_cost_only_where_they_cover_it(usage, prices, cost):
    assert with_cost(usage, prices).cost_usd == cost


def test_a_cap_on_runs_holds_over_a_rolling_window_for_the_daemon_only(backlog):
    backlog.harness('max_runs = 3\nwindow = "5h"')
    backlog.add(4)

    backlog.serve_until_idle()

    assert len(backlog.calls()) == 3
    assert set(backlog.waits()) <= {"budget", "approval"}
    project = open_project(backlog.repo)
    assert project.limits(unattended=True, now=time.time() + 5 * 3600).choose(SCRIPTED) == SCRIPTED
    assert backlog.do("resume", 4)["verdict"] == "approve"


def test_outside_working_hours_the_daemon_starts_no_agent(backlog):
    day = datetime.fromtimestamp(time.time() + 3 * 86400).strftime("%a")
    backlog.harness(f'hours = ["{day} 09:00-17:00"]')
    backlog.add()

    backlog.serve_until_idle()

    assert (backlog.calls(), backlog.do("show", 1)["delay"]) == (
        [],
        f"scripted is outside its working hours until {day} 09:00",
    )
    wait = open_project(backlog.repo).limits(unattended=True).choose(SCRIPTED)
    assert isinstance(wait, Wait)
    assert open_project(backlog.repo).limits(unattended=True, now=wait.until).choose(SCRIPTED) == SCRIPTED


@pytest.mark.parametrize(
    ("hours", "now", "opens"),
    [
        (["Mon-Fri 19:00 - 07:00"], "Fri 12:00", "Fri 19:00"),
        (["Mon-Fri 19:00-07:00"], "Sat 06:59", "Sat 06:59"),
        (["Mon-Fri 19:00-07:00"], "Sat 07:00", "Mon 19:00"),
        (["Mon-Fri 19:00-07:00", "Sat, Sun"], "Sat 07:00", "Sat 07:00"),
        (["Sun-Tue"], "Fri 12:00", "Sun 00:00"),
        (["22:00-24:00"], "Fri 12:00", "Fri 22:00"),
        ([], "Fri 12:00", "Fri 12:00"),
    ],
)
def test_working_hours(hours, now, opens):
    moment = datetime.fromisoformat(now.replace("Fri ", "2030-05-03T").replace("Sat ", "2030-05-04T"))

    assert f"{opens_at([checked_hours(text) for text in hours], moment):%a %H:%M}" == opens
