"""A daemon lives for weeks, while the operator goes on using git."""

import pytest

from orchestrator.bootstrap import engine_of, open_project
from orchestrator.config import reload
from orchestrator.supervisor.daemon import Daemon


@pytest.fixture
def work(backlog):
    """Does the queued tasks, always in the same process and with all that it remembers."""
    project = open_project(backlog.repo)

    def work():
        backlog.add()
        Daemon(engine_of(project), until_idle=True).serve()
        return backlog.do("status")["tasks"][-1]

    backlog.configure('[merge]\npolicy = "auto"\nveto_window = 0', gate="true")
    assert work()["status"] == "done"
    return work


def test_it_keeps_up_with_new_excludes_and_a_new_address(backlog, work):
    (backlog.repo / ".git/info/exclude").write_text("*.dump\n")
    backlog.git("config", "user.email", "new@localhost")
    backlog.script(implementer=[{"write": {"notes.txt": "new\n", "db.dump": "rows\n"}}])

    work()

    assert backlog.git("show", "--format=%ce", "--name-only", "--first-parent").split() == [
        "new@localhost",
        "notes.txt",
    ]


def test_it_keeps_up_with_a_shallow_fetch(backlog, work):
    other = backlog.folder / "other"
    backlog.git("clone", "-q", "-c", "user.name=Other", "-c", "user.email=other@localhost", ".", other)
    for message in ("One", "Two"):
        backlog.git("-C", other, "commit", "-q", "--allow-empty", "-m", message)
    backlog.git("fetch", "-q", "--depth=1", other.as_uri(), "main")
    backlog.git("reset", "-q", "--hard", "FETCH_HEAD")

    assert work()["status"] == "done"


@pytest.mark.parametrize("how", [(), ("--detach",)])
def test_a_look_at_a_tasks_branch_does_not_load_its_config(backlog, how):
    backlog.commit({"agent-flow.toml": (good := (backlog.repo / "agent-flow.toml").read_text())})
    backlog.script(implementer=[{"write": {"agent-flow.toml": f'merge.policy = "auto"\n{good}'}}])
    backlog.escalation()
    backlog.monkeypatch.setattr(reload, "_ASK_AGAIN_SECONDS", 0)
    daemons = open_project(backlog.repo)
    daemons.config()

    backlog.git("switch", "-q", *how, "agent/task-1")

    assert (daemons.config().merge.policy, "agent/task-1 is checked out" in daemons.settings.problem) == ("ask", True)
    assert backlog.do("serve", "--until-idle", code=2)["error"]["code"] == "config_of_a_task"
    assert backlog.waits() == ["operator"]
    backlog.git("branch", "-f", "main", "HEAD")
    assert (daemons.config().merge.policy, daemons.settings.problem) == ("auto", None)


def test_a_tasks_branch_that_leaves_the_config_alone_may_be_checked_out(backlog):
    backlog.run()
    backlog.git("switch", "-q", "agent/task-1")

    assert backlog.do("approve", 1)["status"] == "done"
