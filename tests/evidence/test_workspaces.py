"""In a JavaScript workspace, one gate runs the tests of several packages."""

import pytest

from orchestrator.evidence.output import Result, results_in, runners_in
from tests.evidence.projects import PROJECTS
from tests.evidence.test_runners import evidence_for, results
from tests.support.runners import provide

FROM_PNPM = """\
Scope: 2 of 3 workspace projects
packages/a test:unit$ node --test
packages/a test:unit: # Subtest: sums
packages/b test: # Subtest: products
packages/a test:unit:     not ok 1 - adds
packages/b test:     ok 1 - doubles
packages/b test: # duration_ms 8.3
packages/b test: Done
"""


def test_pnpms_mixed_lines_are_read_package_by_package():
    assert results_in(FROM_PNPM, runners_in(FROM_PNPM)) == [
        Result(None, ("sums",), "adds", "failed"),
        Result(None, ("products",), "doubles", "passed"),
    ]


@pytest.mark.one_machine
def test_a_package_with_none_of_the_new_tests_does_not_fail_in_their_place(world):
    project = PROJECTS["jest"]
    provide(world, "node")

    def inside(folder, files):
        return {f"{folder}/{name}": text for name, text in files.items()}

    world.commit(inside("a", project.files()) | inside("b", project.files()))
    world.configure("[evidence]\nbudget = 0", gate="(cd a && jest) && (cd b && jest)")

    evidence = evidence_for(world, inside("b", project.files([("sums", "add(1, 2)", 3)], changed=True)))

    assert results(evidence) == {"sums": ("failed", "passed")}
