"""`doctor` shows that a test gate can fail, and says how many tests it ran."""

import pytest

from tests.evidence.projects import PROJECTS
from tests.support.runners import provide

pytestmark = pytest.mark.one_machine
LOAD = 'load() { for file; do grep -qx sound "$file" || { echo "$file:1: bad"; exit 1; }; done; }'


def checks(world):
    return {check["name"]: (check["status"], check["detail"]) for check in world.do("doctor")["checks"]}


def gate(name, run, more=""):
    return f"[[gates]]\nname = '{name}'\nrun = '''{LOAD}; {run}'''\n{more}\n"


@pytest.fixture
def world(world):
    world.commit(dict.fromkeys(("core.c", "extra.c", "web/app.js", "examples/demo.c", "tests/check.c"), "sound\n"))
    return world


def test_a_gate_that_notices_all_the_source_gets_no_warning(world):
    world.configure(gate("tests", "load core.c extra.c web/app.js; echo '3 passed, 1 skipped in 0.1s'"))

    found = checks(world)

    assert found["gate tests"][1].endswith("passes on main, and ran 3 tests")
    assert found["gate tests can fail"][0] == "ok"
    assert "untested source" not in found


@pytest.mark.parametrize("run", ["(load core.c) | cat", "load tests/check.c"])
def test_a_gate_that_cannot_fail_is_warned_of_though_an_earlier_linter_fails(world, run):
    world.configure(gate("lint", "load core.c", "tests = false") + gate("tests", run))

    found = checks(world)

    assert found["gate tests can fail"][0] == "warning"
    assert "passes though core.c, extra.c, web/app.js held text that is not code" in found["gate tests can fail"][1]
    assert "could not count" in found["gate tests"][1]


def test_a_gate_that_fails_whenever_it_is_run_twice_has_not_shown_that_it_can_fail(world):
    world.configure(gate("tests", "mkdir build"))

    assert checks(world)["gate tests can fail"][0] == "warning"


def test_source_that_no_test_gate_notices_is_named(world):
    world.configure(gate("tests", "load core.c") + gate("web-tests", "load app.js", "cwd = 'web'\npaths = ['web/']"))

    found = checks(world)

    assert found["gate tests can fail"][0] == found["gate web-tests can fail"][0] == "ok"
    assert found["untested source"][0] == "warning"
    assert "though extra.c held" in found["untested source"][1]


def test_a_gate_that_tests_what_an_earlier_one_built_can_fail(world):
    build = gate("build", "load core.c extra.c web/app.js; touch built", "tests = false")
    world.configure(build + gate("tests", "cat built"))

    found = checks(world)

    assert found["gate tests can fail"][0] == "ok"
    assert "untested source" not in found


def test_a_gate_that_ran_no_tests_is_warned_of(world):
    world.configure(gate("tests", "load core.c extra.c web/app.js; echo 'No tests were found!!!'"))

    status, detail = checks(world)["gate tests"]

    assert status == "warning"
    assert "ran no tests" in detail


def test_tasks_get_what_doctor_built_from_the_base_and_nothing_of_the_broken_source(world):
    keep = "mkdir -p ~/.cache/ccache ~/.cache/pip; cat core.c >> ~/.cache/{}/built"
    setup = f"[workspace]\nsetup = '{keep.format('pip')}'\n"
    world.configure(setup + gate("tests", keep.format("ccache")))
    checks(world)
    world.script(implementer=[{"sh": "cat ~/.cache/ccache/built ~/.cache/pip/built"}])

    world.run()

    assert world.calls("implementer")[0].output.split() == ["sound"] * 3
    assert world.git("status", "--porcelain", "--untracked-files=no") == ""


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "pytest" else pytest.mark.thorough) for name in PROJECTS]
)
def test_a_real_runners_tests_are_counted_and_it_fails_on_broken_source(world, name):
    project = PROJECTS[name]
    provide(world, project.language)
    world.git("rm", "-qr", "core.c", "extra.c", "web", "tests")
    world.commit(project.files([("one", "add(1, 0)", 1)]))
    world.configure(gate=project.gate.replace("{stage}", str(world.stage)))

    found = checks(world)

    assert found["gate tests"][1].endswith("ran 2 tests")
    assert found["gate tests can fail"][0] == "ok"
    assert "untested source" not in found
