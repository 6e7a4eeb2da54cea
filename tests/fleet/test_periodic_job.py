"""Procrastinate runs each worker's periodic job."""

from tests.support.world import until


def test_an_idle_worker_keeps_its_clone_up_with_the_base(cluster):
    host = cluster.host("a")
    tip = cluster.commit({"other.txt": "two\n"})

    cluster.start(host)

    until(lambda: cluster.git("-C", str(host.repo), "rev-parse", "main") == tip, seconds=120, pause=0.15)
    assert (host.repo / "other.txt").read_text() == "two\n"
