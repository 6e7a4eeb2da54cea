"""Each scenario runs on both stores, unless it is marked as being about one machine."""

import pytest


def pytest_generate_tests(metafunc):
    if "world" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("one_machine"):
        marks = () if metafunc.definition.path.stem == "test_main_job" else pytest.mark.thorough
        metafunc.parametrize("world", ["sqlite", pytest.param("postgres", marks=marks)], indirect=True)


@pytest.fixture
def world(world, request):
    if getattr(request, "param", None) == "postgres":
        world.join_fleet(request.getfixturevalue("postgres").url(request.getfixturevalue("database")))
    return world
