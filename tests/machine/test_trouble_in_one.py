"""A repository that is moved, copied, broken or waiting for its forge loses nothing, and keeps nobody else waiting."""

import shutil
import socket

import pytest

from orchestrator import clock
from orchestrator.bootstrap import engine_of, open_project
from orchestrator.domain.errors import StoreError
from orchestrator.supervisor import engine
from orchestrator.supervisor.signals import run_with_signals
from tests.support.world import until


def test_a_move_in_the_middle_of_a_merge_keeps_the_approval_and_leaves_no_folder_behind(several):
    stage, old, new = several.stage, several.folder / "shop", several.folder / "store"
    several.configure(gate=f"cd {stage}; while test -e hold; do touch held; sleep 0.05; done")
    several.make("shop")
    several.do_in("shop", "run", "For shop")
    with several.inside("shop"):
        (old / "later.txt").write_text("So that the merge runs the gate.\n")
        several.git("add", "later.txt"), several.git("commit", "-qm", "Later")
    (stage / "hold").touch()
    approve = several.spawn("approve", "1", cwd=old)
    until((stage / "held").exists)

    old.rename(new)
    (stage / "hold").unlink()

    assert b"is no longer at" in approve.communicate()[0]
    assert not old.exists()
    several.do_in("store", "repos", "add")
    several.serve_until_idle()
    assert several.waits() == {"shop": ["done"]}


def test_another_repository_in_its_place_is_not_taken_for_it(several):
    several.make("shop")
    repository = open_project(several.folder / "shop").repository
    assert not repository.has_left

    shutil.rmtree(repository.root)
    several.make("shop")

    assert repository.has_left


def test_a_copy_is_refused_until_it_has_its_own_tasks_and_a_worktree_is_not(several):
    several.make("shop")
    shutil.copytree(several.folder / "shop", several.folder / "copy")
    with several.inside("shop"):
        several.git("worktree", "add", "-q", "../linked")

    assert several.do_in("linked", "repos", "add")["name"] == "shop"
    id_file = several.folder / "copy/.git/agent-flow/id"
    assert f"delete {id_file}" in several.do_in("copy", "repos", "add", code=2)["error"]["message"]
    id_file.unlink()
    assert several.do_in("copy", "repos", "add")["name"] == "copy"


def test_the_list_names_a_damaged_store(several):
    several.make("shop", "blog")
    (open_project(several.folder / "shop").state / "store.sqlite").write_bytes(b"junk" * 1024)

    shop, blog = several.do("repos")["repositories"]

    assert "not a database" in shop["error"]["message"]
    assert blog["error"] is None


def test_a_repository_whose_store_fails_for_good_gives_up_its_slot(several, monkeypatch):
    several.set_machine("[machine]\nparallel = 1")
    several.make("shop", "blog")
    several.add("shop"), several.add("blog")
    shop = open_project(several.folder / "shop")
    with_work = shop.store.with_work

    def until_implemented():
        if shop.store.task(1).phase == "checking":
            raise StoreError("store_failed", "It is damaged.")
        return with_work()

    monkeypatch.setattr(shop.store, "with_work", until_implemented)
    monkeypatch.setattr(engine, "_RETRY_SECONDS", 0.05)
    dispatcher = engine_of(shop).dispatcher(retries=True, is_worker=False, poll_now=lambda: None)
    runs = []

    def run_beside_it():
        if not runs and several.calls():
            runs.append(several.spawn("resume", "1", cwd=several.folder / "blog"))
        dispatcher.stopping = clock.now() > deadline or bool(runs and runs[0].poll() is not None)

    deadline = clock.now() + 60
    run_with_signals(lambda: dispatcher.run(run_beside_it, lambda: False), print)

    assert runs[0].returncode == 0
    assert several.waits()["blog"] == ["approval"]


@pytest.mark.parametrize("is_down_at_the_start", [False, True])
def test_a_signal_does_not_wait_for_a_forge_that_hangs(several, monkeypatch, is_down_at_the_start):
    """If it is down at the start, the request that hangs is a poll's."""
    monkeypatch.setenv("GITEA_TOKEN", "a-made-up-token")
    with socket.create_server(("127.0.0.1", 0)) as forge:
        url = f"http://127.0.0.1:{forge.getsockname()[1]}"
        several.configure(f'forge = {{ kind = "gitea", url = "{url}", repo = "a/b" }}')
        several.make("shop")
        daemon = several.start_daemon()
        forge.settimeout(60)
        request, log = forge.accept()[0], several.folder / "daemon.log"
        while is_down_at_the_start and '"serving"' not in log.read_text():
            request.close()
            request = forge.accept()[0]
        with request:
            daemon.terminate()

            assert daemon.wait() == 0
    assert "timed out" not in log.read_text()
