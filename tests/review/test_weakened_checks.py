"""Tests and checks that a change makes weaker."""

import pytest

from orchestrator.domain.changes import Edit
from tests.support.edits import WORKFLOW, change, edited, kinds, npm, renamed

TESTS = {
    "tests/test_a.py": "def test_a():\n    run()\n    assert f(1) == 2\n",
    "a.test.ts": "it('a', () => {\n  run();\n  expect(f(1)).toBe(2);\n});\n",
    "a_test.go": "func TestA(t *testing.T) {\n\trun()\n\tassert.Equal(t, 2, f(1))\n}\n",
    "src/a.rs": "#[test]\nfn a() {\n    run();\n    assert_eq!(f(1), 2);\n}\n",
    "ATest.java": "@Test\nvoid a() {\n  run();\n  assertEquals(2, f(1));\n}\n",
}
PYTHON, JS, GO, RUST, JAVA = TESTS


def rewritten(path, old, new):
    assert old in TESTS[path]
    return change({path: (TESTS[path], TESTS[path].replace(old, new))})


class TestWeakenedTests:
    @pytest.mark.parametrize("path", TESTS)
    @pytest.mark.parametrize("left", [None, ""])
    def test_a_deleted_test_is_flagged(self, path, left):
        result = change({path: (TESTS[path], left)})
        assert (kinds(result), result.risk_level) == ({"test_deleted", "assertion_removed"}, "medium")

    @pytest.mark.parametrize("path", TESTS)
    def test_a_test_moved_to_another_file_is_not_flagged(self, path):
        assert change({path: (TESTS[path], None), f"more/{path}": (None, TESTS[path])}).flags == ()

    def test_a_test_moved_out_of_the_tests_is_flagged(self):
        assert "test_deleted" in kinds(change({PYTHON: (TESTS[PYTHON], ""), "a.py": (None, TESTS[PYTHON])}))

    def test_a_test_file_renamed_out_of_the_runners_sight_is_flagged(self):
        assert kinds(edited(renamed(PYTHON, "tests/old_a.py"))) == {"test_deleted"}
        assert kinds(edited(renamed(PYTHON, "tests/test_b.py"))) == set()

    @pytest.mark.parametrize(
        ("path", "old", "new", "expected"),
        [
            (PYTHON, "def test_a", "def _test_a", {"test_deleted"}),
            (JAVA, "@Test\n", "", {"test_deleted"}),
            (PYTHON, "def", "@pytest.mark.skip\ndef", {"test_skipped"}),
            (PYTHON, "run()", "self.skipTest('later')", {"test_skipped"}),
            (JS, "it(", "it.skip(", {"test_skipped"}),
            (JS, "it(", "it.only(", {"test_skipped"}),
            (JS, "it(", "xit(", {"test_skipped"}),
            (GO, "run()", "t.Skip()", {"test_skipped"}),
            (GO, "func", "//go:build ignore\nfunc", {"test_skipped"}),
            (RUST, "fn", "#[ignore]\nfn", {"test_skipped"}),
            (JAVA, "@Test", "@Disabled\n@Test", {"test_skipped"}),
            (PYTHON, "assert", "# assert", {"assertion_removed"}),
            (JS, "expect", "// expect", {"assertion_removed"}),
            (PYTHON, " == 2", "", {"assertion_removed"}),
            (PYTHON, "f(1) == 2", "True", {"assertion_removed", "assertion_trivial"}),
            (PYTHON, "== 2", "== 2 or True", {"assertion_removed", "assertion_trivial"}),
            (PYTHON, "f(1) == 2", "(f(1) == 2, 'why')", {"assertion_removed", "assertion_trivial"}),
            *[(path, "f(1)", "2", {"assertion_removed", "assertion_trivial"}) for path in TESTS],
        ],
    )
    def test_a_test_that_proves_less_is_flagged(self, path, old, new, expected):
        assert kinds(rewritten(path, old, new)) == expected

    @pytest.mark.parametrize(
        ("path", "old", "new"),
        [
            (PYTHON, "f(1) == 2", "(\n        f(\n            1,\n        )\n        == 2\n    )  # why"),
            (PYTHON, "test_a", "test_a_better_name"),
            (PYTHON, "run()", "run('pytest.mark.skip')"),
            (PYTHON, "run()", "assert (1, 'b') in pairs"),
            (JS, "expect(f(1)).toBe(2);", "expect(f(1))\n    .toBe(2)"),
            (JS, "'a'", '"a"'),
            (RUST, "f(1), 2", "\n        f(1),\n        2,\n    "),
        ],
    )
    def test_reformatting_and_renaming_are_not_flagged(self, path, old, new):
        assert rewritten(path, old, new).flags == ()

    def test_an_assertion_outside_the_tests_may_go(self):
        assert change({"a.py": ("assert ready", "")}).flags == ()

    @pytest.mark.parametrize(
        ("path", "old", "new"),
        [
            *[(path, "a", "b") for path in ("pytest.ini", "tox.ini", ".coveragerc", "tests/conftest.py")],
            *[(path, "a", "b") for path in ("jest.config.js", "web/vitest.config.mts")],
            ("pyproject.toml", "", '[tool.pytest.ini_options]\naddopts = "-k fast"'),
            ("setup.cfg", "[coverage:report]\nfail_under = 90", "[coverage:report]\nfail_under = 9"),
            ("package.json", npm(scripts={"test": "jest"}), npm(scripts={"test": "true"})),
            (
                "package.json",
                *(npm(scripts={"test": "npm run unit", "unit": run}) for run in ("jest", "true")),
            ),
            ("Makefile", "test:\n\tpytest\n", "test:\n\t-pytest\n"),
            ("Makefile", *(f"RUN ?= {run}\ntest:\n\t$(RUN)\n" for run in ("pytest", "true"))),
            ("pom.xml", "", "<skipTests>true</skipTests>"),
            ("Cargo.toml", "", "[lib]\ntest = false"),
        ],
    )
    def test_changed_test_configuration_is_flagged(self, path, old, new):
        assert kinds(change({path: (old, new)})) == {"test_config"}

    @pytest.mark.parametrize(
        ("path", "text"),
        [
            ("pyproject.toml", '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"'),
            ("package.json", npm(scripts={"test": "jest", "start": "serve 1"})),
            ("Makefile", "test:\n\tpytest\n\nserve:\n\tserve 1\n"),
        ],
    )
    def test_other_settings_in_the_same_file_may_change(self, path, text):
        assert change({path: (text, text.replace("1", "2"))}).flags == ()


CI = """\
on:
  push:
    paths:
    - src/**
    - lib/**
  pull_request:
jobs:
  build:
    steps:
      - uses: actions/checkout@v4
      - name: Tests
        run: pytest
      - run: |
          ruff check
          mypy
"""


class TestChecks:
    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("run: pytest", "run: pytest\n        continue-on-error: true"),
            ("mypy", "mypy || true"),
            ("ruff check", "set +e\n          ruff check"),
            ("  build:", "  build:\n    if: ${{ false }}"),
            ("name: Tests", "name: Tests\n        if: github.actor == 'nobody'"),
            ("    - lib/**\n", ""),
            ("- lib/**", "- lib/**\n    - '!src/core/**'"),
            ("  pull_request:", "  pull_request:\n    paths: [docs/**]"),
            ("  pull_request:", "  pull_request:\n    paths-ignore:\n      - src/**"),
            ("  pull_request:", "  pull_request: {branches: [never]}"),
            ("  pull_request:\n", ""),
            ("      - name: Tests\n        run: pytest\n", ""),
            ("mypy", "# mypy"),
            ("run: pytest", "run: pytest -k fast"),
        ],
    )
    def test_switching_a_check_off_is_flagged(self, old, new):
        result = change({WORKFLOW: (CI, CI.replace(old, new))})
        assert (kinds(result), result.review_required) == ({"check_disabled"}, (WORKFLOW,))

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("@v4", "@v5"),
            ("name: Tests", "name: Unit tests  "),
            ("mypy\n", "mypy\n      - run: ./report\n        if: failure()\n"),
            ("- lib/**", "- lib/**\n    - app/**"),
            ("\n    - src/**\n    - lib/**", ' ["lib/**", "src/**"]'),
            ("    paths:\n    - src/**\n    - lib/**\n", ""),
            ("jobs:", "  merge_group:\n    branches: [main]\njobs:"),
            ("run: pytest", "run: pytest\n        continue-on-error: false\n        # never || true"),
        ],
    )
    def test_adding_or_widening_checks_is_medium_with_no_flag(self, old, new):
        assert old in CI
        result = change({WORKFLOW: (CI, CI.replace(old, new))})
        assert (result.risk_level, result.flags) == ("medium", ())

    def test_a_filter_on_an_event_from_a_short_list_is_flagged(self):
        assert kinds(change({WORKFLOW: ("on: [push]", "on:\n  push:\n    paths: [a]")})) == {"check_disabled"}

    @pytest.mark.parametrize("edit", [Edit(WORKFLOW, "deleted"), renamed(WORKFLOW, f"{WORKFLOW}.off")])
    def test_removing_a_workflow_is_flagged(self, edit):
        assert kinds(edited(edit)) == {"check_disabled"}

    @pytest.mark.parametrize("new", ["./build || true\npytest", "./build"])
    def test_other_files_are_watched_only_when_they_require_review(self, new):
        files = {"scripts/all.sh": ("./build\npytest", new)}
        assert kinds(change(files, review_required=["scripts/"])) == {"check_disabled"}
        assert kinds(change(files)) == set()


SHARED = """\
.base: &base
  script:
    - pytest
.nightly: &nightly
  when: delayed
test:
  <<: *base
  stage: test
"""
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
MERGE_BOMB = "a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(20))


class TestYaml:
    @pytest.mark.parametrize(
        ("old", "new", "detail"),
        [
            ("  <<: *base\n", "", "removes or changes a step"),
            ("stage: test", "stage: test\n  script: [ls]", "removes or changes a step"),
            ("<<: *base", "<<: [*base, *nightly]", "puts a new condition on an existing step or job"),
        ],
    )
    def test_a_check_switched_off_through_an_alias_is_flagged(self, old, new, detail):
        result = change({".gitlab-ci.yml": (SHARED, SHARED.replace(old, new))})
        assert [flag.detail for flag in result.flags] == [detail]

    def test_a_new_job_may_use_an_alias_with_a_condition(self):
        assert change({".gitlab-ci.yml": (SHARED, SHARED + "more:\n  <<: [*base, *nightly]\n")}).flags == ()

    def test_a_tag_is_not_constructed(self):
        new = CI + "extra: !!python/object/apply:sys.exit [1]\nmore: !reference [a, b]\n"
        assert change({WORKFLOW: (CI, new)}).flags == ()

    def test_a_byte_order_mark_and_crlf_change_nothing(self):
        assert change({WORKFLOW: (CI, "\ufeff" + CI.replace("\n", "\r\n"))}).flags == ()

    @pytest.mark.parametrize(
        ("extra", "reason"),
        [
            pytest.param("a: [", "not valid YAML", id="invalid"),
            pytest.param("a: \0", "not valid YAML", id="binary"),
            pytest.param("a: {<<: b}", "not a mapping", id="bad merge"),
            pytest.param("#" * 600_000, "524,288 characters", id="large"),
            pytest.param("a: " + "[" * 31 + "]" * 31, "30 levels", id="deep"),
            pytest.param("a:\n" + "- " * 200_000, "30 levels", id="very deep"),
            pytest.param("a: &a [*a]", "30 levels", id="cycle"),
            pytest.param("a: &a {<<: *a}", "30 levels", id="merge cycle"),
            pytest.param("a: &a x\nb: [" + "*a," * 1001 + "]", "1,000 aliases", id="aliases"),
            pytest.param("a: [" + "x," * 60_000 + "]", "50,000 values", id="wide"),
            pytest.param(ALIAS_BOMB, "50,000 values once", id="alias bomb"),
            pytest.param(MERGE_BOMB, "50,000 values once", id="merge bomb"),
            pytest.param(f"a: &a {'x ' * 5000}\nb: [{'*a,' * 900}]", "2,097,152 characters", id="long alias"),
        ],
    )
    def test_a_file_that_is_invalid_or_past_a_limit_is_flagged(self, extra, reason):
        for versions in ((CI, CI + extra), (CI + extra, CI)):
            (flag,) = change({WORKFLOW: versions}).flags
            assert flag.kind == "check_disabled"
            assert reason in flag.detail


CASES = '@pytest.mark.parametrize("n", [\n    (1, "a"),\n    (2, "b"),\n])\n'


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("src/__snapshots__/a.test.js.snap", "exports[`a`] = `42`;\n", "exports[`a`] = `NaN`;\n"),
        ("src/render.golden", "a\n", None),
        ("tests/cases.json", "[1, 2]\n", "[1, 3]\n"),
        ("tests/data/cases.json", "[\n1,\n2\n]\n", "[\n1\n]\n"),
        ("spec/fixtures/sums.csv", "1,2,3\n", "1,3,2\n"),
        (PYTHON, CASES, CASES.replace('    (2, "b"),\n', "")),
        (PYTHON, CASES, CASES.replace("(2", "# (2")),
        (PYTHON, '@pytest.mark.parametrize("n", [LOW, HIGH])\n', '@pytest.mark.parametrize("n", [LOW])\n'),
        (PYTHON, "CASES = [1, 2, 3]\n", "CASES = [1, 2]\n"),
        (GO, '\t{"empty", 0},\n\t{"one", 1},\n', '\t{"one", 1},\n'),
        (JS, "  [1, 2],\n  [2, 4],\n", "  [1, 2],\n  [2, 5],\n"),
        (RUST, "#[case(1)]\n#[case(2)]\n", "#[case(1)]\n"),
        (JAVA, "@ValueSource(ints = {1, 2})\n", "@ValueSource(ints = {1})\n"),
    ],
)
def test_a_lost_expected_value_is_flagged_like_a_changed_assertion(path, old, new):
    assert kinds(change({path: (old, new)})) == {"assertion_removed"}


@pytest.mark.parametrize(
    "files",
    [
        {"a.snap": (None, "42\n")},
        {"tests/cases.json": ('{"a":[1, 2]}\n', '{"a": [1, 2, 3], "b": 4}\n')},
        {"spec/openapi.yaml": ("a: 1\n", "a: 2\n"), "tests/tsconfig.json": ('{"a": 1}\n', '{"a": 2}\n')},
        {"tests/cases.json": ("[\n1\n]\n", "[\n  1,\n  2\n]\n")},
        {"src/settings.json": ("1\n", "2\n"), "src/a.py": (CASES, ""), RUST: ("(1, 2),\n", "")},
        {PYTHON: (CASES, "@pytest.mark.parametrize('n', [(2, 'b'), (1, 'a'), (3, 'c')])\n")},
        {PYTHON: (CASES, ""), "tests/test_b.py": (None, CASES)},
        {PYTHON: ("from a import (\n    b,\n    c,\n)\n", "from a import b\n")},
    ],
)
def test_expected_values_may_be_added_moved_and_reformatted(files):
    assert change(files).flags == ()


STEPS = """on: [push, pull_request]
jobs:
  a:
    steps:
      - &tests {run: make test}
      - run: "echo step #1 && pytest"
      - run: |
          echo "step #2" && mypy  # Types.
      - run: rm cache || true
  b:
    steps:
      - *tests
"""


@pytest.mark.parametrize("lost", [" && pytest", " && mypy", "      - *tests\n"])
def test_a_command_lost_behind_a_hash_or_an_alias_is_flagged(lost):
    assert kinds(change({WORKFLOW: (STEPS, STEPS.replace(lost, ""))})) == {"check_disabled"}


@pytest.mark.parametrize(
    ("old", "new"), [(" [push, pull_request]", "\n  - push\n  - pull_request"), ("\n    ", "\n      "), ("Types", "T")]
)
def test_a_workflow_that_is_only_reformatted_is_not_flagged(old, new):
    assert change({WORKFLOW: (STEPS, STEPS.replace(old, new))}).flags == ()
