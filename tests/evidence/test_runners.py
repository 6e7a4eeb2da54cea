"""Each real test runner, behind its usual wrapper, says what each new test does without the change."""

import re

import pytest

from tests.evidence.projects import PROJECTS
from tests.support.marks import cases
from tests.support.runners import provide


def set_up(world, project, files=None, *, gate=None, toml=""):
    provide(world, project.language)
    world.commit(project.files() | (files or {}))
    world.configure(f"[evidence]\nbudget = 0\n{toml}", gate=(gate or project.gate).format(stage=world.stage))


def evidence_for(world, files):
    """It calls itself a refactor, so that one round is enough whatever is found."""
    world.script(implementer=[{"write": files, "reply": {"refactor": True}}])
    task = world.run()
    assert task["round"] == 1, task["gates"]
    return task["evidence"]


def results(evidence):
    def name(test):
        return re.sub(r"(?i)^.* > |test_", "", test["name"])

    return {name(test): (test["before"], test["after"]) for test in evidence["new_tests"]}


@pytest.mark.parametrize("runner", cases(PROJECTS, thorough=["go", "vitest", "tape", "cargo"]))
def test_a_failed_assertion_a_missing_name_and_a_hollow_test_are_told_apart(world, runner):
    project = PROJECTS[runner]
    set_up(world, project)
    honest, hollow, new = ("sums", "add(1, 2)", 3), ("hollow", "add(5, 0)", 5), ("doubles", "double(2)", 4)

    fix = evidence_for(world, project.files([honest, hollow], changed=True))
    feature = evidence_for(world, project.files([new], changed=True, imports_double=True))
    pretence = evidence_for(world, project.files([hollow], changed=True, imports_double=True))

    assert fix["tests"] == "fail_without", fix
    assert results(fix) == {"sums": ("failed", "passed"), "hollow": ("passed", "passed")}
    assert feature["tests"] == "fail_without", feature
    assert results(feature) == {"doubles": ("error", "passed")}
    assert pretence["tests"] == "pass_without", pretence
    assert results(pretence) == {"hollow": ("passed", "passed")}


def javascript_tests(runner, **bodies):
    """A file in which `equal` is the runner's assertion, and `state` is shared by the tests of all files."""
    header = PROJECTS[runner].old_test.partition("describe")[0] + "const state = globalThis;\n"
    form = {
        "tape": 'test("NAME", (t) => {\n  const { equal } = t;\n  BODY;\n  t.end();\n});\n',
        "mocha": 'it("NAME", () => {\n  const { equal } = assert;\n  BODY;\n});\n',
    }[runner]
    return header + "".join(form.replace("NAME", name).replace("BODY", body) for name, body in bodies.items())


_FAILS_ONCE = """const fs = process.mainModule.require("fs");
  const isFirst = add(1, 2) !== 3 && !fs.existsSync("STAGE/failed");
  if (isFirst) fs.writeFileSync("STAGE/failed", "");
  equal(isFirst, false)"""


@pytest.mark.parametrize("runner", cases(["tape", "mocha"], thorough=["mocha"]))
@pytest.mark.parametrize(
    ("old", "new", "verdict", "before"),
    [
        ({}, {"luck": _FAILS_ONCE}, "unknown", "failed"),
        ({"sums": "equal(add(1, 2), 3)"}, {"sums": "equal(add(5, 0), 5)"}, "pass_without", "passed"),
        ({"opens": "state.isOpen = true"}, {"reads": "equal(state.isOpen, true)"}, "unknown", "failed"),
    ],
    ids=["flaky", "its namesake is red on the base", "needs an earlier test"],
)
def test_a_javascript_failure_with_another_cause_proves_nothing(world, runner, old, new, verdict, before):
    project = PROJECTS[runner]
    set_up(world, project, {"a.test.js": javascript_tests(runner, **old)})
    tests = javascript_tests(runner, **new).replace("STAGE", str(world.stage))

    evidence = evidence_for(world, project.code | {"b.test.js": tests})

    assert evidence["tests"] == verdict, evidence
    assert list(results(evidence).values()) == [(before, "passed")]


def test_tape_runs_the_new_tests_with_their_setup_and_gives_each_its_own_failures(world):
    project = PROJECTS["tape"]
    set_up(world, project, {"a.test.js": javascript_tests("tape", setup="state.five = 5", old="state.hasRun = true")})
    tests = javascript_tests(
        "tape",
        nested='t.comment("hollow"); t.test("inner", (st) => { st.equal(add(1, 2), 3); st.end(); })',
        throws='if (add(1, 2) !== 3) throw new Error("wrong")',
        hollow="equal(add(state.five, 0), 5)",
        alone="equal(add(1, 2) === 3 || !state.hasRun, true)",
    )

    evidence = evidence_for(world, project.code | {"b.test.js": tests})

    assert evidence["tests"] == "fail_without", evidence
    before = {name: outcomes[0] for name, outcomes in results(evidence).items()}
    assert before == {"nested": "failed", "throws": "failed", "hollow": "passed", "alone": "passed"}


@pytest.mark.thorough
def test_cargo_runs_doctests_and_the_tests_of_a_new_module_on_the_base(world):
    project = PROJECTS["cargo"]
    set_up(world, project, gate="cargo test")
    mended = project.files(changed=True)["src/lib.rs"]

    def documented(item, example):
        return {"src/lib.rs": mended.replace(item, f"/// ```\n/// assert_eq!(calc::{example});\n/// ```\n{item}")}

    def module(check):
        tests = f"#[cfg(test)]\nmod tests {{\n    use super::*;\n    #[test]\n    fn one() {{ {check} }}\n}}\n"
        return {"src/lib.rs": f"pub mod unit;\n{mended}", "src/unit.rs": f"pub fn unit() -> i32 {{ 1 }}\n{tests}"}

    expected = [
        (documented("pub fn add", "add(1, 2), 3"), "fail_without", "failed"),
        (documented("pub fn double", "double(1), 2"), "fail_without", "error"),
        (documented("pub fn double", "add(1, 0), 1"), "pass_without", "passed"),
        (module("assert_eq!(unit(), 1);"), "fail_without", "error"),
        (module("assert_eq!(1, 1);"), "pass_without", "passed"),
    ]
    for files, verdict, before in expected:
        evidence = evidence_for(world, files)
        assert (evidence["tests"], [*results(evidence).values()]) == (verdict, [(before, "passed")]), evidence


@pytest.mark.parametrize(
    "gate", ["python -m pytest -q --doctest-modules --doctest-glob=*.md", "python -m doctest calc.py README.md"]
)
@pytest.mark.thorough
def test_a_python_doctest_counts_if_it_fails_on_the_bases_code(world, gate):
    project = PROJECTS["pytest"]
    set_up(world, project, {"README.md": "Sums.\n"}, gate=gate)

    def documented(call, result):
        docstring = f'    """\n    >>> {call}\n    {result}\n    """\n'
        return {"calc.py": project.code["calc.py"].replace("    return 2", f"{docstring}    return 2")}

    in_readme = project.code | {"README.md": ">>> from calc import add\n>>> add(1, 2)\n3\n"}

    assert evidence_for(world, documented("double(2)", 4))["tests"] == "fail_without"
    assert evidence_for(world, in_readme)["tests"] == "fail_without"
    assert evidence_for(world, documented("add(1, 0)", 1))["tests"] == "none"


def test_a_test_that_exists_only_without_the_changes_feature_proves_nothing(world):
    project = PROJECTS["cargo"]
    set_up(world, project, gate="cargo test --tests")
    manifest = project.base["Cargo.toml"] + '[features]\ndefault = ["new"]\nnew = []\n'
    test = '#[cfg(not(feature = "new"))]\n#[test]\nfn hidden() {\n    panic!()\n}\n'

    evidence = evidence_for(world, project.files(changed=True) | {"Cargo.toml": manifest, "tests/new.rs": test})

    assert evidence["tests"] == "unknown", evidence
    assert results(evidence) == {"hidden": ("failed", None)}


@pytest.mark.thorough
def test_go_does_not_count_a_hollow_test_because_an_old_one_no_longer_compiles(world):
    project = PROJECTS["go"]
    set_up(world, project)
    files = project.files([("hollow", "len(t.Name())", 11)])

    evidence = evidence_for(world, {path: text.replace("add(", "plus(") for path, text in files.items()})

    assert evidence["tests"] == "pass_without", evidence
    assert results(evidence) == {"zero": ("error", "passed"), "hollow": ("passed", "passed")}


def test_each_criterion_gets_the_results_of_the_tests_named_for_it(world):
    project = PROJECTS["pytest"]
    set_up(world, project)
    named = ["tests/test_calc.py::test_sums", "test_zero", "test_imagined"]
    files = project.files([("sums", "add(1, 2)", 3)], changed=True)
    world.script(implementer=[{"write": files, "reply": {"criteria": [{"id": "C1", "tests": named}]}}])

    evidence = world.run()["evidence"]

    (criterion,) = evidence["criteria"]
    assert [(test["name"], test["before"], test["after"]) for test in criterion["tests"]] == [
        ("test_sums", "failed", "passed"),
        ("test_zero", "passed", "passed"),
        ("test_imagined", None, None),
    ]
    assert list(results(evidence)) == ["sums"]


_READS_CASES = """import json
from calc import add

def test_cases():
    for a, b, total in json.load(open("tests/cases.json")):
        assert add(a, b) == total
"""
_FLAKY = """import pathlib

def test_luck():
    with pathlib.Path("STAGE/runs").open("a") as runs:
        assert runs.tell() != 1 or not runs.write("x")
        runs.write("x")
"""
_FIXTURE = "import pytest\nfrom calc import double\n\n@pytest.fixture\ndef four():\n    return double(2)\n"
_SKIPPED = "import pytest\nfrom calc import double\n\n@pytest.mark.skip\ndef test_it():\n    assert double(2) == 4\n"


@pytest.mark.parametrize(
    ("tests", "verdict"),
    [
        ({"cases.json": "[[1, 2, 3]]"}, "fail_without"),
        ({"cases.json": "[[7, 0, 7]]"}, "pass_without"),
        ({"conftest.py": _FIXTURE, "test_new.py": "def test_it(four):\n    assert four == 4\n"}, "fail_without"),
        ({"conftest.py": _FIXTURE, "test_new.py": "def test_it():\n    assert 4 == 4\n"}, "pass_without"),
        ({"test_new.py": "from calc import double\n\ndef test_it():\n    assert callable(double)\n"}, "pass_without"),
        ({"test_new.py": _SKIPPED}, "pass_without"),
        ({"test_new.py": _FLAKY}, "unknown"),
    ],
    ids=["data", "hollow data", "fixture", "unused fixture", "only names it", "skipped", "flaky"],
)
def test_data_and_fixtures_go_with_the_tests_and_only_a_real_failure_counts(world, tests, verdict):
    project = PROJECTS["pytest"]
    set_up(world, project, {"tests/test_cases.py": _READS_CASES, "tests/cases.json": "[]"})
    files = {f"tests/{name}": text.replace("STAGE", str(world.stage)) for name, text in tests.items()}

    evidence = evidence_for(world, project.code | files)

    assert evidence["tests"] == verdict, evidence
