"""A daemon lives for weeks, while the operator goes on using git."""

import pytest

from orchestrator.bootstrap import engine_of, open_project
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
