from contextlib import closing

import pytest

from tests.fleet.cluster import Cluster


@pytest.fixture
def cluster(world, postgres, database):
    """No step is taken over while a test runs."""
    with closing(Cluster(world, postgres, database, takeover=600)) as cluster:
        yield cluster
        assert cluster.fault_lines() == []


@pytest.fixture
def quick_takeover_cluster(world, postgres, database):
    with closing(Cluster(world, postgres, database, takeover=4)) as cluster:
        yield cluster
        assert cluster.fault_lines() == []
