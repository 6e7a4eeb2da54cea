"""One daemon for several repositories."""

import io
import json
import plistlib
import subprocess
import sys

from tests.forges.serving import serving
from tests.support.world import ROOT, until


def test_repositories_come_go_break_and_move_without_a_restart_and_stop_no_other(several):
    several.make("shop", "blog")
    good = (several.folder / "blog/agent-flow.toml").read_text()
    (several.folder / "blog/agent-flow.toml").write_text("broken =")
    daemon = several.start_daemon()
    several.add("shop")
    several.until_waits(shop=["approval"], blog=[])
    assert "is not valid TOML" in until(lambda: several.served()["blog"])
    assert several.do_in("shop", "serve", code=1)["error"]["code"] == "daemon_running"
    assert several.do("serve", "--all", code=1)["error"]["code"] == "daemon_running"

    (several.folder / "blog/agent-flow.toml").write_text(good)
    several.do_in("blog", "repos", "add")
    several.make("docs")
    (several.folder / "docs/.agent-flow/inbox").mkdir(parents=True)
    (several.folder / "docs/.agent-flow/inbox/one.md").write_text("Dropped in")
    several.add("blog")
    several.until_waits(shop=["approval"], blog=["approval"], docs=["approval"])

    (several.folder / "shop").rename(several.folder / "store")
    assert several.do("status", "--all")["repositories"][0]["error"]["code"] == "repository_moved"
    assert [task["repository"] for task in several.do("inbox", "--all")["tasks"]] in (
        ["blog", "docs"],
        ["docs", "blog"],
    )
    assert several.do_in("store", "repos", "add")["name"] == "shop"
    several.do("repos", "remove", "docs")
    until(lambda: several.do_in("docs", "status")["daemon"] is None)
    several.add("store")
    several.until_waits(shop=["approval"] * 2, blog=["approval"])
    assert several.do_in("store", "approve", 1)["status"] == "done"
    assert len(several.do_in("docs", "status")["tasks"]) == 1

    daemon.terminate()
    assert daemon.wait() == 0
    assert "fault" not in (several.folder / "daemon.log").read_text()


def test_one_inbox_is_oldest_first_can_be_filtered_and_answers_each_in_its_own_repository(several, monkeypatch):
    several.make("shop", "blog")
    for name in ("blog", "shop", "blog"):
        several.do_in(name, "run", f"For {name}")
    monkeypatch.chdir(several.home)

    def inbox(*flags):
        return [(task["repository"], task["id"]) for task in several.do("inbox", *flags)["tasks"]]

    assert inbox("--all") == [("blog", 1), ("shop", 1), ("blog", 2)]
    assert inbox("--repo", "shop") == [("shop", 1)]
    assert several.do("inbox", "--repo", "nope", code=2)["error"]["code"] == "no_such_repository"
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\na\nq\n"))
    assert "2 of 3, in shop" in several.flow("inbox", "--all").out
    assert several.waits() == {"shop": ["done"], "blog": ["approval"] * 2}
    assert "Today, on this whole machine" in several.flow("status", "--all").out


def test_names_are_unique_and_safe_and_a_damaged_list_is_named(several):
    assert "No repository is listed" in several.flow("inbox", "--all").out
    several.make("a/my app", "b/my app")
    assert list(several.served()) == ["my-app", "my-app-2"]
    for args in (["--name", "my-app"], ["--name", "../x"]):
        assert several.do("repos", "add", *args, code=2)["error"]["code"] == "usage"
    for folder in (several.home, several.home / "absent"):
        assert several.do("repos", "add", folder, code=2)["error"]["code"] == "not_a_repo"
    file = several.machine_config.with_name("repositories.json")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert len(several.served()) == 2
    file.write_text("[{")
    assert f"{file} is damaged" in several.do("repos", "add", code=2)["error"]["message"]
    assert file.read_text() == "[{"


def test_one_digest_tells_of_all_but_never_through_a_repositorys_own_target(several, monkeypatch):
    requests = []
    monkeypatch.setenv("AGENT_FLOW_WEBHOOK_SECRET", "a-made-up-webhook-secret")
    with serving(lambda request: requests.append(request) or (200, {}, b"")) as url:
        several.set_machine(f'[notify]\nwebhook = "{url}/mine"\ndigest = "00:00"')
        several.make("shop", "blog")
        several.configure(f'notify.apprise = ["json{url[4:]}/team"]')
        several.make("team")
        several.serve_until_idle()
        several.serve_until_idle()

    digests = [(body["title"], body.get("text") or body["message"]) for body in (json.loads(r.body) for r in requests)]
    assert sorted(title for title, _ in digests) == ["All repositories: daily digest", *["team: daily digest"] * 2]
    for title, text in digests:
        assert ("shop:" in text and "blog:" in text) == title.startswith("All")


def test_the_launchd_agent_starts_the_daemon_with_the_users_keys(world):
    agent = plistlib.loads((ROOT / "config/agent-flow.plist").read_bytes())
    program = world.home / ".local/bin/agent-flow"
    for folder in (program.parent, world.home / "Library/Logs"):
        folder.mkdir(parents=True)
    program.write_text('#!/bin/sh\necho "$* $KEY"\n')
    program.chmod(0o755)
    world.machine_config.with_name("env").write_text("KEY=made-up\n")

    subprocess.run(agent["ProgramArguments"], check=True)

    assert (world.home / "Library/Logs/agent-flow.log").read_text() == "serve --all made-up\n"
