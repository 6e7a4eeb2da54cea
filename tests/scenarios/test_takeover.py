"""`take` and `handback`."""

from pathlib import Path

from tests.support.world import rejecting, until


def take(world):
    task = world.do("take", 1)
    assert (task["status"], task["waiting_for"]) == ("in_progress", "handback")
    return Path(task["checkout"])


def commit(world, checkout, files, message="Say it properly"):
    for name, content in files.items():
        (checkout / name).write_text(content)
    world.git("-C", checkout, "add", "-A")
    world.git("-C", checkout, "commit", "-qm", message)
    return world.git("-C", checkout, "rev-parse", "HEAD")


def test_take_stops_the_agent_and_the_operators_commits_pass_the_gates_and_review(world):
    world.script(implementer=[{"write": {"greeting.txt": "half\n", "new.txt": "begun\n"}, "wait_for": "never"}])
    world.configure(gate="grep -q whole greeting.txt")
    running = world.spawn("run", "Improve the greeting")
    until(world.calls)

    checkout = take(world)
    assert running.wait(60) == 3
    assert [(checkout / name).read_text() for name in ("greeting.txt", "new.txt")] == ["half\n", "begun\n"]
    assert world.do("approve", 1, code=1)["error"]["code"] == "not_applicable"

    (checkout / "greeting.txt").write_text("whole\n")
    assert "greeting.txt" in world.do("handback", 1, code=1)["error"]["message"]
    assert world.flow("take", 1).out == f"{checkout}\n"
    head = commit(world, checkout, {})
    with world.monkeypatch.context() as inside:
        inside.chdir(checkout)
        world.do("handback", 1)
    task = world.do("resume", 1)

    assert (task["head"], task["waiting_for"], task["gates"][0]["outcome"]) == (head, "approval", "passed")
    assert [call.role for call in world.calls()] == ["implementer", "reviewer"]
    assert world.calls("reviewer")[0].context["files"] == ["greeting.txt", "new.txt"]
    world.do("approve", 1)
    assert "- Say it properly" in world.git("log", "-1", "--format=%B")
    world.do("gc", "--all")
    assert (checkout / "greeting.txt").read_text() == (world.repo / "greeting.txt").read_text() == "whole\n"


def test_a_rebase_by_hand_voids_the_verdict_and_the_implementer_goes_on_from_it(world):
    world.script(implementer=[{}, {"write": {"greeting.txt": "hello, Robin\n"}}], reviewer=[{}, rejecting(), {}])
    approved = world.run()["head"]
    newer = world.commit({"other.txt": "two\n"})
    checkout = take(world)
    assert world.do("show", 1)["verdict"] is None
    world.git("-C", checkout, "rebase", "-q", "main")
    commit(world, checkout, {"mine.txt": "mine\n"})

    world.git("-C", checkout, "switch", "-q", "--detach", "HEAD~")
    assert world.do("handback", 1, code=1)["error"]["code"] == "wrong_commit"
    world.git("-C", checkout, "switch", "-q", "-")
    world.do("handback", 1, "-m", "Keep mine.txt")
    task = world.do("resume", 1)

    assert (task["round"], task["base"], task["waiting_for"]) == (3, newer, "approval")
    assert world.calls("reviewer")[1].context["files"] == ["greeting.txt", "mine.txt"]
    assert "Keep mine.txt" in world.calls("implementer")[1].prompt
    assert world.git("diff", "--name-only", newer, task["head"]).split() == ["greeting.txt", "mine.txt"]
    assert world.do("approve", 1, "--head", approved, code=1)["error"]["code"] == "stale_head"


def test_git_in_the_checkout_runs_nothing_that_the_agent_wrote(world):
    trap = f"touch {world.stage}/sprung"
    plant = f"""
        git config core.fsmonitor '{trap}'; mkdir -p .git/hooks hooks vendor/objects vendor/refs
        printf '#!/bin/sh\\n{trap}\\n' | tee .git/hooks/pre-commit hooks/pre-commit hooks/post-checkout
        chmod +x .git/hooks/* hooks/*; touch vendor/objects/keep vendor/refs/keep
        echo 'ref: refs/heads/main' > vendor/HEAD
        printf '[core]\\nrepositoryformatversion = 0\\nbare = false\\nworktree = .\\n' > vendor/config
        echo 'fsmonitor = {trap}' >> vendor/config
    """
    world.script(implementer=[{"sh": plant, "exit": 1}])
    for scope in ("--global", "--local"):
        world.git("config", scope, "core.hooksPath", "hooks")
    world.escalation()

    checkout = take(world)
    world.git("-C", checkout / "vendor", "status")
    world.git("-C", checkout, "rebase", "-q", "--force-rebase", "main")
    world.git("-C", checkout / "vendor", "status")
    head = commit(world, checkout, {"greeting.txt": "hello\n"})
    world.do("handback", 1)

    assert (checkout / "hooks/pre-commit").exists()
    assert not (world.stage / "sprung").exists()
    assert world.git("log", "-1", "--format=%an", head) == "Operator"
    assert "vendor/HEAD" in world.git("ls-tree", "-r", "--name-only", head)


def test_commits_survive_being_taken_again_and_continue_gives_them_to_the_implementer(world):
    world.do("add", "Improve the greeting")
    world.do("add", "Then this", "--after", 1)
    assert "--now" in world.do("take", 2, code=1)["error"]["message"]
    assert "take" in world.do("handback", 1, code=1)["error"]["message"]
    first = take(world)
    commit(world, first, {"mine.txt": "mine\n"})
    world.do("handback", 1)
    (first / "notes.txt").write_text("for later\n")

    second = take(world)
    assert world.git("-C", second, "log", "-1", "--format=%s") == "Say it properly"
    world.do("handback", 1, "--continue")
    task = world.do("resume", 1)

    assert world.git("diff", "--name-only", "main", task["head"]).split() == ["greeting.txt", "mine.txt"]
    assert (first / "notes.txt").read_text() == "for later\n"
