from contextlib import closing

import pytest

from tests.fleet.crew import Crew


@pytest.fixture
def crew(world, postgres, database):
    """No step is taken over while a test runs."""
    with closing(Crew(world, postgres, database, takeover=600)) as crew:
        yield crew
        assert crew.fault_lines() == []


@pytest.fixture
def hasty_crew(world, postgres, database):
    with closing(Crew(world, postgres, database, takeover=4)) as crew:
        yield crew
        assert crew.fault_lines() == []
