"""Limits and pauses that hold over all repositories, whichever process runs their steps."""

import json

import httpx

from orchestrator import clock
from orchestrator.bootstrap import open_project
from orchestrator.config.settings import AgentConfig
from orchestrator.doctor.machine_limits import check_machine_limits
from orchestrator.domain.runs import Pause
from orchestrator.machine.repositories import machine_folder
from orchestrator.project.limits import Wait
from tests.support.world import until

LIMIT = {"raw": "You've hit your usage limit. Try again at 2099-01-02T03:04Z."}
EXPIRED = {"exit": 1, "raw": "", "stderr": "401 OAuth token has expired"}


def test_the_days_budget_holds_over_the_daemon_and_a_run_beside_it(several):
    several.configure(harness="prices.run = 1")
    several.set_machine("[machine]\nday_usd = 3")
    several.make("shop", "blog")
    several.make("unlisted", listed=False)
    several.do_in("unlisted", "run", "For unlisted")
    several.set_machine("parallel = 1")
    several.add("shop"), several.add("blog")

    several.serve_until_idle()

    assert len(several.calls()) == 3
    assert several.waits() == {"shop": ["budget"], "blog": ["budget"]}
    assert several.do_in("unlisted", "run", "More", code=3)["waiting_for"] == "budget"
    status = several.do("status", "--all")
    assert status["machine"]["today"]["cost_usd"] == 3
    assert "machine.day_usd" in status["repositories"][0]["budget_spent"]


def test_a_damaged_file_is_named_and_deleting_it_forgets_none_of_the_days_spending(several):
    several.configure(harness="prices.run = 1")
    several.set_machine("[machine]\nday_usd = 2")
    several.make("shop", "blog", listed=False)
    assert several.spawn("run", "For shop", cwd=several.folder / "shop").wait() == 0
    file = machine_folder() / "machine.sqlite"
    file.write_bytes(b"junk" * 1024)
    file.with_name("machine.sqlite-wal").unlink(missing_ok=True)

    message = several.do_in("blog", "status", code=2)["error"]["message"]
    assert str(file) in message
    assert "delete it" in message
    file.unlink()

    assert several.do_in("blog", "run", "For blog", code=3)["waiting_for"] == "budget"
    assert several.do("status", "--all")["machine"]["today"]["cost_usd"] == 2


def test_a_repository_may_not_set_the_machines_limits(several):
    several.configure("[machine]\nparallel = 9")

    assert f"Move the table to {several.machine_config}" in several.do("add", "x", code=2)["error"]["message"]


def test_doctor_warns_of_a_budget_that_only_looks_shared_or_cannot_see_a_cost(several):
    def warnings():
        return " ".join(check["detail"] for check in several.do("doctor")["checks"] if check["name"] == "budget")

    several.set_machine("[budget]\nday_tokens = 9\n[machine]\nday_usd = 12")

    assert "budget.day_tokens in" in warnings()
    assert "scripted reports no cost" in warnings()


def test_doctor_says_that_the_machines_limits_do_not_bind_a_fleet(several, monkeypatch):
    several.set_machine("[machine]\nparallel = 2")
    project = open_project(several.repo)
    assert list(check_machine_limits(project, project.config())) == []

    monkeypatch.setattr(project.host, "is_shared", True)

    (warning,) = check_machine_limits(project, project.config())
    assert "does not limit a fleet" in warning.detail


def test_a_flooded_repository_takes_turns_with_another(several):
    several.set_machine("[machine]\nparallel = 1")
    several.make("flood", "small")
    several.script(implementer=[several.own_file | {"wait_for": "go"}])
    several.add("flood", 4)
    several.start_daemon()
    until(several.calls)
    several.add("small", 2)
    with open_project(several.repo).host.machine.database.reading() as connection:
        until(lambda: len(connection.execute("SELECT id FROM waiters").fetchall()) == 2)
    flood, small = several.do("status", "--all")["repositories"]
    assert "machine.parallel" in small["no_slot"]
    assert [task["delay"] for task in flood["tasks"]] == [None, *[small["no_slot"]] * 3]
    entrance = several.do("console", "--all")
    headers = {"Authorization": f"Bearer {entrance['token']}"}
    pages = [httpx.get(entrance["url"] + path, headers=headers, trust_env=False) for path in ("/", "/r/small/")]
    with several.inside("small"):
        for text in (several.flow("status").out, several.flow("show", 1).out, *(page.text for page in pages)):
            assert small["no_slot"] in text

    (several.stage / "go").touch()

    several.until_waits(flood=["approval"] * 4, small=["approval"] * 2)
    assert [call.role for call in several.calls()] == ["implementer", "reviewer"] * 6
    assert several.implemented() == ["flood", "flood", "small", "flood", "small", "flood"]
    until(lambda: several.do_in("small", "status")["no_slot"] is None)


def test_an_agent_that_outlives_its_daemon_keeps_its_slot_and_a_run_waits_for_it(several):
    several.set_machine("[machine]\nparallel = 1")
    several.script(implementer=[several.own_file | {"wait_for": "go"}])
    several.make("shop", "blog")
    several.add("shop")
    daemon = several.start_daemon()
    until(several.calls)
    daemon.kill(), daemon.wait()

    run = several.spawn("run", "For blog", cwd=several.folder / "blog")
    assert any(b"machine.parallel" in line for line in run.stdout)
    assert several.implemented() == ["shop"]
    (several.stage / "go").touch()

    assert run.wait() == 0
    several.serve_until_idle()
    assert several.waits() == {"shop": ["approval"], "blog": ["approval"]}
    assert several.implemented() == ["shop", "blog"]


def test_a_usage_limit_pauses_every_repository_with_that_credential_and_no_other(several, monkeypatch):
    monkeypatch.setenv("MINE", "a-made-up-key-of-mine")
    monkeypatch.setenv("WORK", "a-made-up-key-of-work")
    several.configure(harness='key_env = "MINE"')
    several.make("shop", "blog")
    several.configure(harness='key_env = "WORK"')
    several.make("work")
    several.script(implementer=[LIMIT, several.own_file])
    several.do_in("shop", "run", "For shop", code=3)
    several.add("blog"), several.add("work")

    several.serve_until_idle()

    assert several.waits() == {"shop": ["provider"], "blog": ["provider"], "work": ["approval"]}
    assert several.implemented() == ["shop", "work"]
    assert [pause["kind"] for pause in several.do_in("blog", "status")["pauses"]] == ["limit"]
    assert "a-made-up" not in json.dumps(open_project(several.repo).host.machine.pauses.all(), default=repr)

    several.do_in("blog", "unpause")
    several.serve_until_idle()

    assert several.waits() == {name: ["approval"] for name in ("shop", "blog", "work")}
    assert several.do_in("shop", "status")["pauses"] == []


def test_a_shell_without_the_daemons_key_sees_its_pause_and_ends_it(several, monkeypatch):
    several.configure(harness='key_env = "MINE"')
    several.make("shop", "blog")
    monkeypatch.setenv("MINE", "the-daemons-made-up-key")
    several.serve_until_idle()
    shop = open_project(several.folder / "shop").provider_pauses

    for name, shells_key in (("shop", ""), ("blog", ""), ("blog", "another-made-up-key")):
        shop.refused(Pause(harness="scripted", kind="limit", reason="Spent", since=clock.now(), until=4e9))
        with monkeypatch.context() as shell:
            shell.delenv("MINE")
            assert [len(each["pauses"]) for each in several.do("status", "--all")["repositories"]] == [1, 1]
            shell.setenv("MINE", shells_key)
            several.do_in(name, "unpause")
        assert shop.all() == {}, (name, shells_key)


def test_one_run_among_all_repositories_tries_a_paused_provider_again(several):
    several.make("shop", "blog", "docs")
    several.script(implementer=[EXPIRED])
    several.do_in("shop", "run", "For shop", code=3)
    several.add("blog"), several.add("docs")
    projects = [open_project(several.folder / name) for name in ("blog", "docs")]
    projects[0].provider_pauses.retry_at("scripted", 1)
    agent = AgentConfig(harness="scripted")
    assert projects[1].limits().choose(agent) == agent

    several.do_in("blog", "resume", 1, code=3)

    assert len(several.calls()) == 2
    assert isinstance(projects[1].limits().choose(agent), Wait)


def test_a_fallback_with_the_same_credential_is_spared_in_every_repository(several):
    argv = next(line for line in (several.repo / "agent-flow.toml").read_text().splitlines() if "argv" in line)
    several.configure(harness=f'fallback = "smaller"\n[harnesses.smaller]\n{argv}')
    several.make("shop", "blog")
    shop, blog = (open_project(several.folder / name) for name in ("shop", "blog"))

    shop.provider_pauses.refused(Pause(harness="scripted", kind="limit", reason="Spent", since=1, until=4e9))

    for project in (shop, blog):
        assert project.limits().choose(AgentConfig(harness="scripted")) == AgentConfig(harness="smaller")


def test_max_runs_counts_the_runs_of_every_repository(several):
    several.configure(harness="max_runs = 3")
    several.make("shop", "blog")
    several.add("shop"), several.add("blog")

    several.serve_until_idle()

    assert len(several.calls()) == 3
    assert sorted(several.waits().values()) == [["approval"], ["budget"]]
