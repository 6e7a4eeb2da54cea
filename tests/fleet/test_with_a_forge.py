"""A fleet whose tasks end in pull requests, with no `serve` anywhere."""

import signal

import pytest

from tests.fleet.cluster import OWN_FILE
from tests.forges.fixtures import gitea, gitea_server, github  # noqa: F401
from tests.forges.hosted import Hosted
from tests.support.world import until


def test_workers_take_an_issue_to_a_merge_and_the_next_leader_goes_on_polling(quick_takeover_cluster, github, site):  # noqa: F811
    cluster, inbox = quick_takeover_cluster, site()
    hosted = Hosted(cluster.world, github)
    forge = f'kind = "github"\nurl = "{github.url}"\ntoken_env = "BOT_TOKEN"\npoll = "1s"\nci_grace = 0'
    forge += f'\nrepo = "{github.repo}"'
    cluster.monkeypatch.setenv("AGENT_FLOW_WEBHOOK_SECRET", "made-up")
    cluster.configure(f'base = "main"\n[forge]\n{forge}\n[notify]\nwebhook = "{inbox.url}"')
    cluster.script(implementer=[OWN_FILE])
    (leader,) = cluster.start(cluster.host("leader", "slots = 0"))
    cluster.start("a")

    hosted.issue = github.open_issue()
    cluster.until_waits("approval")
    hosted.pr = cluster.do("show", 1)["source"]["pr"]
    until(lambda: hosted.posts(hosted.pr, "status") and inbox.requests)
    cluster.until(lambda: cluster.sql("SELECT DISTINCT state FROM outbox") == [("closed",)])
    leader.send(signal.SIGTERM)
    github.review(hosted.pr, "approve")
    cluster.until(lambda: cluster.sql("SELECT status, has_work FROM subjects WHERE kind = 'task'") == [("done", False)])

    assert hosted.on_base("task-1.txt").strip() == "a"
    assert (len(github.pulls()), len(hosted.posts(hosted.pr, "status")), len(inbox.requests)) == (1, 1, 1)


@pytest.mark.thorough
def test_gitea_takes_the_fleets_refs_and_its_atomic_merge(world, postgres, database, gitea):  # noqa: F811
    gitea.seed(world.repo)
    world.git("remote", "set-url", "origin", gitea.git_url.replace("://", f"://bot:{gitea.tokens['bot']}@"))
    with world.machine_config.open("a") as config:
        config.write(f'[store]\nurl = "{postgres.url(database)}"\n')
    head = world.run()["head"]

    assert world.do("approve", 1)["merged"] == gitea.tip("main")
    assert gitea.git(world.repo, "ls-remote", "origin", "refs/agent-flow/*/task-1/*").split()[::2] == [head]
    assert gitea.tokens["bot"] not in world.flow("logs", 1).out
