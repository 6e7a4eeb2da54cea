import pytest

from tests.support.pusher import Pusher


@pytest.fixture
def author(world):
    """A world with a clean tree, on a branch with one commit."""
    (world.repo / ".git/info/exclude").write_text("agent-flow.toml\n")
    world.git("switch", "-qc", "feature")
    world.commit({"greeting.txt": "hello\n"}, "Greet properly")
    return world


@pytest.fixture
def user(machine):
    return Pusher(machine)
