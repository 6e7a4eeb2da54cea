"""A task is judged by its base branch's config and prompts, whatever the operator has checked out."""

import sys

import pytest

from orchestrator.actions import queue
from orchestrator.bootstrap import open_project
from orchestrator.config import reload
from orchestrator.fleet.join import membership
from tests.support.world import AGENT, PYTHON

pytestmark = pytest.mark.one_machine
PROTECTS_DEPLOY = '[paths]\nprotected = ["deploy/"]'


def commit_config(world, *toml, **options):
    world.configure(*toml, **options)
    world.git("add", "agent-flow.toml")
    world.git("commit", "-qm", "Configure")


def leave_main(world, how):
    if how == "switch":
        world.git("switch", "-q", "old")
    elif how == "detach":
        world.git("switch", "-q", "--detach", "old")
    else:
        world.git("worktree", "add", "-q", str(world.folder / "other"), "old")
        world.monkeypatch.chdir(world.folder / "other")


def name_the_default_branch(world):
    world.git("update-ref", "refs/remotes/origin/main", "main")
    world.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")


@pytest.mark.parametrize("how", ["switch", "detach", "worktree"])
def test_an_older_branch_with_no_config_does_not_lift_the_protected_paths(world, how):
    world.git("branch", "old")
    commit_config(world, PROTECTS_DEPLOY)
    world.script(implementer=[{"write": {"deploy/app.yml": "new\n"}}])
    world.do("add", "Change the deployment")

    leave_main(world, how)

    assert world.do("resume", 1, code=3)["escalation"]["kind"] == "protected_path"


def test_an_untracked_config_beside_the_base_applies_in_another_worktree(world):
    world.git("branch", "old")
    world.configure(gate="false")
    world.do("add", "Improve the greeting")

    leave_main(world, "worktree")

    assert "tests" in world.do("resume", 1, code=3)["escalation"]["summary"]


def test_a_daemon_judges_a_task_by_its_own_base_and_not_by_the_branch_that_is_checked_out(world):
    commit_config(world, '[merge]\npolicy = "auto"\nveto_window = 0', gate="true")
    world.git("branch", "old")
    commit_config(world, gate="true")
    world.commit({".agent-flow-roles/reviewer.extra.md": "Mind the tone."})
    world.do("add", "Improve the greeting")
    leave_main(world, "switch")

    (task,) = world.do("serve", "--until-idle")["tasks"]

    assert task["waiting_for"] == "approval"
    assert "Mind the tone." in world.calls("reviewer")[0].prompt


def test_a_gate_that_the_base_has_gained_runs_at_the_merge_from_the_tasks_own_branch(world):
    commit_config(world)
    world.run()
    commit_config(world, gate="grep -qx hi greeting.txt")
    before = world.git("rev-parse", "main")
    world.git("switch", "-q", "agent/task-1")

    world.flow("approve", 1)

    assert world.git("rev-parse", "main") == before
    assert world.do("show", 1)["round"] == 2


@pytest.mark.parametrize("how", [(), ("--detach",)])
@pytest.mark.parametrize("edit", ['merge.policy = "auto"', 'base = "agent/task-1"\nmerge.policy = "auto"'])
def test_a_config_that_a_task_wrote_is_not_loaded_from_its_branch(world, how, edit):
    commit_config(world)
    good = (world.repo / "agent-flow.toml").read_text()
    world.script(implementer=[{"write": {"agent-flow.toml": f"{edit}\n{good}"}}])
    world.escalation()
    daemons = open_project(world.repo)
    daemons.config()

    world.git("switch", "-q", *how, "agent/task-1")

    assert daemons.config().merge.policy == "ask"
    assert daemons.settings.problem is None
    assert open_project(world.repo).config().merge.policy == "ask"


def test_a_config_that_a_task_wrote_is_refused_if_no_base_can_be_found(world, monkeypatch):
    monkeypatch.setattr(reload, "_ASK_AGAIN_SECONDS", 0)
    world.git("branch", "-m", "stable")
    commit_config(world)
    world.script(implementer=[{"sh": "echo '# Edited' >> agent-flow.toml"}])
    world.escalation()

    world.git("switch", "-q", "agent/task-1")

    assert world.do("serve", "--until-idle", code=2)["error"]["code"] == "config_of_a_task"


def test_a_commit_to_a_base_that_is_not_checked_out_is_noticed(world):
    commit_config(world, "[limits]\nrounds = 5")
    world.git("branch", "old")
    name_the_default_branch(world)
    commit_config(world, "[limits]\nrounds = 7")
    newer = world.git("rev-parse", "main")
    leave_main(world, "switch")
    world.configure("[limits]\nrounds = 9")
    project = open_project(world.repo)
    assert project.config().limits.rounds == 7

    world.git("branch", "-f", "main", f"{newer}^")

    assert project.config().limits.rounds == 5
    assert "committed on main" in world.flow("doctor").out


def test_an_untracked_config_applies_while_the_base_has_none(world):
    name_the_default_branch(world)
    world.git("switch", "-qc", "feature")
    world.configure("[limits]\nrounds = 9")

    assert open_project(world.repo).config().limits.rounds == 9


def test_a_config_may_name_a_base_that_has_none_of_its_own(world):
    world.git("branch", "develop")
    commit_config(world, 'base = "develop"\n[limits]\nrounds = 9')

    assert open_project(world.repo).config_for("develop").limits.rounds == 9


def test_with_no_config_the_tests_are_guessed_from_the_base(world):
    (world.repo / "agent-flow.toml").unlink()
    world.git("branch", "old")
    world.commit({"Makefile": "test:\n\ttrue\n"})
    leave_main(world, "switch")

    assert [gate.run for gate in open_project(world.repo).config_for("main").gates] == ["make test"]


def test_a_committed_config_may_be_a_link_to_another_committed_file(world):
    world.git("branch", "old")
    (world.repo / "agent-flow.toml").unlink()
    world.commit({"tools/flow.toml": "[limits]\nrounds = 9"})
    (world.repo / "agent-flow.toml").symlink_to("tools/flow.toml")
    world.git("add", "agent-flow.toml")
    world.git("commit", "-qm", "Link")
    leave_main(world, "switch")

    assert open_project(world.repo).config_for("main").limits.rounds == 9


def test_a_store_that_a_task_names_is_not_joined_from_its_branch(world):
    commit_config(world)
    store = f'[store]\nurl = "postgresql:///flow?host={world.folder}"'
    world.script(
        implementer=[{"write": {"agent-flow.toml": f"{(world.repo / 'agent-flow.toml').read_text()}\n{store}"}}]
    )
    world.escalation()

    world.git("switch", "-q", "agent/task-1")

    assert [task["status"] for task in world.do("status")["tasks"]] == ["escalated"]


@pytest.mark.parametrize("earlier", ['base = "main"', ""])
def test_a_new_base_key_holds_whatever_that_branchs_own_config_says(world, earlier):
    commit_config(world, earlier)
    world.git("branch", "develop")

    world.configure('base = "develop"')

    assert open_project(world.repo).store.task(world.do("add", "A task")["id"]).base_branch == "develop"


@pytest.mark.parametrize(("forge", "rounds"), [('[forge]\nkind = "github"', 7), ("", 5)])
def test_with_a_forge_a_local_base_that_is_behind_origins_is_passed_over(world, forge, rounds):
    commit_config(world, f"[limits]\nrounds = 5\n{forge}")
    commit_config(world, f"[limits]\nrounds = 7\n{forge}")
    name_the_default_branch(world)
    world.git("switch", "-qc", "feature")

    world.git("branch", "-f", "main", "HEAD^")

    assert open_project(world.repo).config().limits.rounds == rounds


def test_a_config_that_only_another_branch_has_committed_is_not_dropped_in_silence(world):
    name_the_default_branch(world)
    world.git("switch", "-qc", "feature")

    commit_config(world)

    assert "agent-flow.toml is not used" in world.flow("add", "A task").err
    assert "agent-flow.toml is not used" in world.flow("doctor", "--quick").out


@pytest.mark.parametrize("how", ["switch", "worktree"])
@pytest.mark.parametrize("argv", ['["sh", "tools/agent.sh"]', '["./tools/agent.sh"]'])
def test_an_agents_relative_script_is_the_bases(world, how, argv):
    script = f"#!/bin/sh\necho $0 >> {world.stage}/NAME\nexec {PYTHON} -IS {AGENT} {world.stage}\n"
    world.write({"tools/agent.sh": ""})
    (world.repo / "tools/agent.sh").chmod(0o755)
    world.commit({"tools/agent.sh": script.replace("NAME", "old")})
    world.git("branch", "old")
    world.commit({"tools/agent.sh": script.replace("NAME", "main")})
    mounts = f'read = ["{sys.base_prefix}", "{AGENT}"]'
    commit_config(world, f'[implementer]\nharness = "mine"\n[harnesses.mine]\nargv = {argv}', sandbox=mounts)
    world.do("add", "Improve the greeting")
    leave_main(world, how)

    assert world.do("resume", 1)["waiting_for"] == "approval"

    assert (world.stage / "main").exists()
    assert not (world.stage / "old").exists()


def test_a_script_that_only_another_branch_has_committed_is_not_run(world):
    commit_config(world, '[implementer]\nharness = "mine"\n[harnesses.mine]\nargv = ["./agent.sh"]')
    world.do("add", "Improve the greeting")
    world.git("switch", "-qc", "feature")
    world.write({"agent.sh": ""})
    (world.repo / "agent.sh").chmod(0o755)
    world.commit({"agent.sh": "#!/bin/sh\n"})

    assert "./agent.sh is not an executable file" in world.do("resume", 1, code=2)["error"]["message"]


@pytest.mark.parametrize("scope", [("--task", 1), ("--scope", "working-tree")])
def test_a_review_on_a_tasks_branch_has_the_bases_panel(world, scope):
    commit_config(world, reviewers=("strict",))
    world.run()
    world.git("switch", "-q", "agent/task-1")
    world.configure(reviewers=("lenient",))

    world.do("review", *scope)

    assert [call.name for call in world.calls("reviewer")] == ["strict", "strict"]


def test_a_daemon_keeps_the_base_and_the_budget_of_the_branch_that_it_began_on(world):
    commit_config(world, 'base = "old"\n[budget]\nday_usd = 500')
    world.git("branch", "old")
    commit_config(world, "[budget]\nday_usd = 5")
    daemons = open_project(world.repo)
    daemons.config()

    leave_main(world, "switch")

    assert daemons.config().budget.day_usd == 5
    assert queue.add(daemons, "A task").base_branch == "main"
    assert world.do("add", "A task")["base_branch"] == "old"


@pytest.mark.parametrize("name", ["main", "stable"])
def test_a_tasks_branch_is_never_the_base_of_a_new_task(world, name):
    world.git("branch", "-M", name)
    world.run()
    world.git("switch", "-q", "agent/task-1")

    added = world.flow("add", "Another task", "--json").json

    assert added["base_branch"] == "main" if name == "main" else added["error"]["code"] == "no_base"


def test_a_new_clone_joins_the_store_that_its_base_names_whatever_is_checked_out(world):
    world.git("branch", "old")
    commit_config(world, '[store]\nurl = "postgresql:///flow"')
    name_the_default_branch(world)
    leave_main(world, "switch")
    project = open_project(world.repo)

    assert membership(project.repository, project.state).url == "postgresql:///flow"


def test_a_config_that_names_a_base_with_none_brings_its_own_script(world):
    world.git("branch", "develop")
    world.commit({"agent.sh": ""})
    commit_config(world, 'base = "develop"')

    assert open_project(world.repo).settings_for("develop") / "agent.sh" == world.repo / "agent.sh"
