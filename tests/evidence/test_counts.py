"""How many tests ran, and which files `doctor` breaks."""

import pytest

from orchestrator.evidence import breaking
from orchestrator.evidence.counts import count_tests

CTEST = "100% tests passed, 0 tests failed out of 2\n\nThe following tests did not run:\n\t  2 - b (Skipped)\n"
MESON = "Ok:                 2   \nExpected Fail:      1   \nFail:               0   \nSkipped:            4   \n\n"


@pytest.mark.parametrize(
    ("output", "count"),
    [
        (CTEST + "\t  3 - c (Disabled)\n", 1),
        ("100% tests passed out of 19\n", 19),
        ("7 passed in 0.10s\n" + CTEST, 1),
        ("No tests were found!!!\n", 0),
        (MESON, 3),
        ("ninja: no work to do.\nNo tests defined.\n", 0),
        ("py311: commands[0]> pytest\n== 3 passed, 1 xfailed in 0.1s ==\n== 4 passed, 2 warnings in 1.0s ==\n", 8),
        ("  py311: OK (1.20=setup[1.00]+cmd[0.20] seconds)\n", None),
        ("5 skipped in 0.01s\n", 0),
        ("=== no tests ran in 0.01s ===\n", 0),
        ("Ran 3 tests in 0.001s\n\nOK (skipped=2)\n", 1),
        ("Ran 0 tests in 0.000s\n\nOK\n", 0),
        ("No tests found, exiting with code 0\n", 0),
        ("test result: ok. 2 passed; 0 failed; 1 ignored;\ntest result: ok. 0 passed; 0 failed; 0 ignored;\n", 2),
        ("ok  \tcalc\t0.002s\n", None),
        ("ok  \tcalc\t0.002s\nRan 0 tests in 0.000s\n", None),
        ("?   \tcalc\t[no test files]\nok  \tcalc/b\t0.002s [no tests to run]\n", 0),
        ("--- PASS: TestA (0.00s)\n    --- PASS: TestA/row (0.00s)\n--- SKIP: TestB (0.00s)\nok  \tcalc\t0.1s\n", 1),
        ("a test$ tape\nb test: # pass  2\na test: # pass  1\nb test: Done\n", 3),
        ("All is well.\n", None),
    ],
)
def test_tests_are_counted_from_a_runners_summary(output, count):
    assert count_tests(output) == count


def test_only_the_projects_own_code_is_broken():
    others = ["setup.py", "docs/conf.py", "tests/test_a.py", "vendor/x/x.go", "vite.config.ts", "a.h", "build.sh"]

    assert breaking.sources(["src/a.py", "a.c", *others, "README.md"], []) == ["src/a.py", "a.c"]


def test_a_library_of_headers_has_those_broken():
    assert breaking.sources(["include/a.hpp", "tests/a.cpp", "examples/b.cpp"], []) == ["include/a.hpp"]


def test_in_a_large_folder_one_noticed_file_answers_for_all_of_its_language():
    large = [f"server/m{number}.py" for number in range(7)]
    rest = ["server/ui.js", "b.c"]

    assert breaking.still_in_doubt([*large, "a.c", *rest], {"server/m3.py", "a.c"}) == rest
