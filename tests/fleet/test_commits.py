"""A worker signs with its own key, and serves a base that its clone has never fetched."""

import shutil
from contextlib import closing

import pytest

from tests.support.signing import PASSPHRASE, SshKey


@pytest.mark.thorough
def test_a_backport_waits_for_the_workers_key_and_lands_signed(cluster):
    cluster.configure("[commit]\nsign = true")
    with closing(SshKey(cluster.world, PASSPHRASE)) as key:
        key.set("commit.gpgsign", "false")
        host = cluster.host("a")
        shutil.copy(cluster.home / "signing.gitconfig", host.home / ".gitconfig")
        cluster.start(host)
        cluster.git("switch", "-qc", "release")
        cluster.commit({".agent-flow-roles/implementer.md": "Keep to the old API.\n"})
        cluster.git("push", "-q", str(cluster.remote), "release")
        cluster.git("switch", "-q", "main")
        cluster.do("add", "Greet", "--base", "release")
        cluster.until_waits("approval")
        cluster.do("approve", 1, code=1)
        cluster.until_waits("signing")

        key.unlock()

        merged = cluster.until(lambda: cluster.do("show", 1)["merged"])
        assert cluster.on_remote("rev-parse", "release") == merged
        assert key.has_signed(merged, cluster.remote)
    assert "Keep to the old API" in cluster.calls("implementer")[0].prompt
