"""Which gates, files and tests count as a change's tests."""

import pytest

from orchestrator.config.gates import Gate
from orchestrator.domain.changes import Edit
from orchestrator.domain.evidence import NewTestResult
from orchestrator.evidence.file_kinds import kind_of
from orchestrator.evidence.imported_tests import imported_by_code
from orchestrator.evidence.named_tests import matching
from orchestrator.evidence.without import split_change


@pytest.mark.parametrize(
    ("name", "run", "expected"),
    [
        ("tests", "./check.sh", True),
        ("api", "uv run pytest -q", True),
        ("web", "npm run lint && npm run test:unit", True),
        ("all", "make lint test", True),
        ("ci", "tox -e py311", True),
        ("rust", "cargo nextest run", True),
        ("lint", "ruff check src tests", False),
        ("types", "mypy src tests", False),
        ("lint-tests", "eslint test/", False),
        ("style", "tox -e lint", False),
        ("latest", "test -e dist/app.js", False),
    ],
)
def test_a_test_gate_is_known_by_its_name_or_command_unless_it_says(name, run, expected):
    assert Gate(name=name, run=run).runs_tests is expected
    assert Gate(name=name, run=run, tests=not expected).runs_tests is not expected


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("test", "conftest.py test.js tests/helpers.py src/__mocks__/fs.ts spec/a_spec.rb src/lex_tests.rs check.sh"),
        ("test_data", "pkg/testdata/in.go src/__snapshots__/a.test.js.snap tests/cases.json"),
        ("project", "package.json uv.lock Cargo.toml jest.config.js Makefile"),
        ("document", "README.md CHANGELOG LICENSE-MIT docs/a.rst"),
        ("code", "src/contest.py numpy/testing/utils.py spec/openapi.yaml greeting.txt"),
    ],
)
def test_each_file_is_on_one_side(kind, paths):
    gates = ["sh check.sh && grep hello greeting.txt"]

    assert {path: kind_of(path, gates) for path in paths.split()} == dict.fromkeys(paths.split(), kind)


@pytest.mark.parametrize(
    ("path", "importer", "line", "is_code"),
    [
        ("src/shop/ab_tests/assign.py", "src/shop/cart.py", "from shop.ab_tests.groups import pick", True),
        ("shop/speed_test.py", "shop/api/views.py", "from .. import cart, speed_test as speed", True),
        ("tests/impl.py", "calc.py", "import tests.impl", True),
        ("src/test/impl.ts", "src/index.ts", 'export { f } from "./test/impl.js";', True),
        ("src/ab-tests/pick.js", "src/a/b.js", "const { pick } = require('@/ab-tests/pick')", True),
        ("pkg/smoke_test/run.go", "main.go", '\tsmoke "example.com/m/pkg/smoke_test"', True),
        ("tests/support.py", "benchmarks/speed.py", "from tests.support import world", False),
        ("tests/support.py", "tests/other.py", "from tests.support import world", False),
        ("shop/tests/support.py", "shop/__init__.py", "    from .tests import run", False),
        ("tests/support.py", "shop.py", "from django.tests import support", False),
        ("tests/conftest.py", "calc.py", "import tests.impl", False),
        ("tests/test_calc.py", "calc.py", "import tests.impl", False),
        ("testing/fake.go", "main.go", '\t"testing"', False),
    ],
)
def test_a_file_among_the_tests_is_code_if_the_product_imports_it(path, importer, line, is_code):
    assert imported_by_code([path], lambda _: b"", lambda _: [(importer, line)]) == ({path} if is_code else set())


def split(path, before, after):
    files = {"base": {path: before}, "head": {path: after, "new.py": "def new(): pass\n"}}
    edits = [Edit(path, "modified", added=[(1, "")]), Edit("new.py", "added")]
    return split_change(edits, lambda side, name: files[side].get(name, "").encode() or None, [path], kind_of)


_OLD = "CASES = [1]\n\ndef test_a():\n    assert f('x', 1)\n    assert g()\n\ndef test_b():\n    assert CASES\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("f('x', 1)", 'f(\n        "x",  # Why.\n        1,\n    )', {}),
        ("    assert g()\n", "", {}),
        ("def test_b():\n    assert CASES\n", "", {}),
        ("g()", "not g()", {"test_a": "edited"}),
        ("g()", "g()\n    assert h()", {"test_a": "added"}),
        ("[1]", "[1, 2]", {"test_b": "affected"}),
    ],
    ids=["layout", "an assertion less", "deleted", "edited", "grown", "its table"],
)
def test_only_an_edit_that_could_make_a_test_fail_makes_it_the_changes(old, new, expected):
    found = split("test_x.py", _OLD, _OLD.replace(old, new))

    assert {case.name: novelty for case, novelty in found.tests.items()} == expected


def test_a_huge_change_is_split_by_its_paths_and_the_whole_gate_runs():
    edits = [Edit(path, "added", added=[(1, "")], patch=b"+" * 600_000) for path in ("a.py", "test_a.py")]

    found = split_change(edits, lambda *_: _OLD.encode(), [], kind_of)

    assert (found.code, found.reverted, found.tests, found.has_other_tests) == (["a.py"], ["a.py"], {}, True)


def test_a_test_in_an_unknown_form_makes_the_whole_gate_run():
    found = split("tests/all.rs", "case!(one, 1);\n", "case!(one, 1);\ncase!(two, 2);\n")

    assert (found.tests, found.has_other_tests) == ({}, True)


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("from m import a, new", "from m import a "),
        ("from m import new, a", "from m import  a"),
        ("from m import (\n    a,\n    new,\n)", "from m import (\n    a\n    \n)"),
        ("import new", "pass"),
    ],
)
def test_an_unused_import_of_a_new_name_is_left_out_and_no_line_moves(line, left):
    test = "\ndef test_a():\n    assert a\n"

    assert split("test_x.py", "", line + test).sources["test_x.py"].decode() == left + test


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tests/test_a.py::Sums::test_add[1-2]", ["Sums > test_add"]),
        ("tests.test_a.Lists.test_add", ["Lists > test_add"]),
        ("test_add", ["Sums > test_add", "Lists > test_add"]),
        ("a.test.js: calc adds two numbers", ["calc > adds two numbers"]),
        ("a.test.js", ["calc > adds", "calc > adds two numbers"]),
        ("tests/test_b.py::test_add", []),
        ("test_add_more", []),
    ],
)
def test_a_named_test_is_found_in_any_runners_spelling(name, expected):
    tests = [NewTestResult(name=f"{suite} > test_add", file="tests/test_a.py") for suite in ("Sums", "Lists")]
    tests += [NewTestResult(name=f"calc > {title}", file="a.test.js") for title in ("adds", "adds two numbers")]

    assert [test.name for test in matching(name, tests)] == expected


@pytest.mark.parametrize(
    ("path", "before", "after", "is_code"),
    [
        ("a.go", "package a\n// Teh end.\n", "package a\n\n// The end.\n", False),
        ("a.rs", "fn a() {}\n", "fn a() {}\n#[test]\nfn b() {}\n", False),
        ("a.py", 'def a():\n    """Teh end."""\n    b()\n', "def a():\n    b()\n", False),
        ("a.py", "f'{a()}'\n", "f'{b()}'\n", True),
        ("a.go", "//go:build linux\npackage a\n", "//go:build darwin\npackage a\n", True),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", True),
        ("a.rs", "const A: T = (1,);\n", "const A: T = (1);\n", True),
        ("a.rs", """const A: &str = r#"'"#;\n""", """const A: &str = r#\"""#;\n""", True),
    ],
    ids=[
        "a comment",
        "a test",
        "a docstring",
        "an f-string",
        "a directive",
        "indentation",
        "a comma",
        "a quote",
    ],
)
def test_an_edit_that_cannot_change_behaviour_needs_no_test(path, before, after, is_code):
    assert (path in split(path, before, after).code) is is_code
