"""Commit-msg hooks as people really have them, and messages where they meet other features."""

import pytest

from orchestrator.execution import hook_call
from tests.scenarios.test_commit_messages import CONVENTIONAL, TICKET_HOOK, install, landed, proposing

pytestmark = pytest.mark.one_machine
NEEDS_A_KIND = 'grep -q "^fix: " "$1" || { echo "input: $(head -1 "$1")"; echo "name a kind"; exit 1; }\n'


def test_a_global_hook_that_calls_the_repositorys_own_calls_that_and_not_itself(world):
    calling = '#!/bin/sh\n[ ! -x .git/hooks/commit-msg ] || exec .git/hooks/commit-msg "$@"\n'
    install(world, calling, "../hooks/commit-msg")
    world.git("config", "--global", "core.hooksPath", str(world.folder / "hooks"))
    install(world, TICKET_HOOK)
    world.monkeypatch.setattr(hook_call, "_TIMEOUT_SECONDS", 20)
    world.script(implementer=proposing("Greet", "Greet\n\nRefs: T-7"))

    assert world.run()["commit_message_problem"] is None
    assert "name a ticket" in world.calls("implementer")[1].prompt


@pytest.mark.parametrize(
    "script",
    [
        'git secrets --commit_msg_hook -- "$@"',
        '. "$(dirname "$0")/lib.sh"',
        "echo 'lib.sh: Operation not permitted'; false",
    ],
)
def test_a_hook_that_lacks_a_program_or_a_file_is_not_taken_to_refuse_the_message(world, script):
    install(world, f"#!/bin/sh\n{script}\n")

    [check] = [check for check in world.do("doctor", code=1)["checks"] if check["status"] == "failed"]
    assert "the commit-msg hook cannot run" in check["detail"]
    assert "hook = false" in world.escalation()["summary"]
    assert world.calls() == []


def test_a_message_about_a_missing_module_does_not_pass_for_a_missing_hook(world):
    world.commit({".husky/commit-msg": NEEDS_A_KIND})
    world.script(implementer=proposing("Mend Cannot find module", "fix: find the module"))

    assert world.run()["commit_message"].startswith("fix: find the module")


def test_a_hook_that_complains_of_a_file_and_works_all_the_same_is_heeded(world):
    world.commit({".husky/commit-msg": f"cat ~/.nvmrc || true\n{NEEDS_A_KIND}"}, "fix: check messages")
    world.script(implementer=proposing("Greet", "fix: greet"))

    assert "husky runs in the sandbox" in world.flow("doctor").out
    assert world.run()["commit_message"].startswith("fix: greet")


def test_a_hook_sees_the_commits_author_and_what_it_adds_is_shown_before_approval(world):
    install(world, '#!/bin/sh\necho "Signed-off-by: $(git config user.name) <$(git config user.email)>" >> "$1"\n')
    signoff = "Signed-off-by: Operator <operator@localhost>"
    world.run()
    shown = world.flow("show", 1).out
    world.do("approve", 1)

    assert landed(world).endswith(signoff)
    assert signoff in shown


def test_a_reply_with_nothing_to_commit_is_not_sent_back_for_its_message(world):
    world.configure(f'{CONVENTIONAL}\n[merge]\nmethod = "merge"')
    world.script(implementer=[{"write": {}, "reply": {"status": "needs_human", "question": "Which greeting?"}}])

    assert world.escalation()["kind"] == "needs_human"
    assert len(world.calls()) == 1


def test_a_change_whose_message_is_refused_is_not_promised_to_merge_by_itself(world):
    world.configure(f'{CONVENTIONAL}\n[merge]\npolicy = "auto"\nveto_window = "1s"', gate="true")

    assert world.run()["waiting_for"] == "approval"
    assert "its commit message is refused" in world.flow("show", 1).out


def test_unfinished_work_whose_message_no_hook_has_seen_does_not_land_in_the_history(world):
    install(world, f"#!/bin/sh\n{NEEDS_A_KIND}")
    world.configure('[merge]\nmethod = "merge"')
    world.script(implementer=[{"raw": "", "exit": 1}])
    before = world.git("rev-parse", "main")
    world.escalation()
    taken = world.flow("take", 1)
    world.do("handback", 1)
    world.script(implementer=proposing("fix: greet"))
    world.do("resume", 1)
    world.do("approve", 1)

    assert world.git("log", "--format=%s", f"{before}..main") == "fix: greet"
    assert "git commit --amend" in taken.out + taken.err
