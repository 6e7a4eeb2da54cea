"""Which experiments are planned for a change, and which answers outlast a round."""

import json
import subprocess

import pytest

from orchestrator.domain.changes import Edit
from orchestrator.domain.evidence import Evidence
from orchestrator.evidence.lines.coverage import lines_never_run, report_paths
from orchestrator.evidence.lines.failures import lost_a_name
from orchestrator.evidence.lines.hunks import FileChange
from orchestrator.evidence.lines.nearest import nearest_tests
from orchestrator.evidence.lines.plan import Stage, is_code, mutant, plan
from orchestrator.evidence.lines.reuse import still_true
from orchestrator.evidence.lines.tally import Answer, Tally
from orchestrator.workspace.hunks import changed_runs


@pytest.fixture
def change(tmp_path):
    def change(path, old, new, **more):
        (tmp_path / "old").write_text(old or "")
        (tmp_path / "new").write_text(new)
        patch = subprocess.run(["git", "diff", "--no-index", "old", "new"], cwd=tmp_path, capture_output=True).stdout
        return FileChange(path, old and old.encode(), new.encode(), changed_runs(patch), **more)

    return change


def mutants(*files):
    planned = plan(files).experiments
    return [(mutant(each.file, each.mutations[0].splices) or b"").decode() for each in planned]


def whats(*files):
    return [(each.span.start, each.mutations[0].what) for each in plan(files).experiments]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "def f():\n    return 1\n", 'import os\n\ndef f():\n    """One."""\n    # Why.\n    return 1  # So\n'),
        (
            "a.py",
            "def f(a):\n    g()\n",
            "def f(a):\n    log.info(a)\n    if a:\n        self._logger.debug(a)\n    g()\n",
        ),
        ("a.py", "def f(a):\n    x = a\n", "K = Literal[1]\ndef f(a: int) -> None:\n    x: int = a\n"),
        ("a.py", "x = f('a', b + c)\n", 'x = (\n    f(\n        "a",\n        (b + c),\n    )\n)\n'),
        ("a.py", "x = 1\n", "if TYPE_CHECKING:\n    from a import B\n__all__ = ['x']\nx = 1\n"),
        ("a.js", "f('a')\n", '"use strict";\nconst { b } = require("b");\n/* c */\nf("a");\nconsole.warn(b);\n'),
        ("a.js", "module.exports = { a }\n", "module.exports = { a, b }\nexport { c } from 'c'\n"),
        (
            "a.ts",
            "let f = (a) => g(a)\n",
            "interface I { a: 1 }\nlet f = <T>(a: T): I => g(a as T)\nexport type N = 1\n",
        ),
        (
            "a.go",
            "package a\nfunc f() {\n}\n",
            'package a\nimport "log"\ntype T int\nfunc f() {\n\tlog.Printf("a")\n}\n',
        ),
        ("a.rs", "fn f() {\n}\n", 'use a::b;\n/// F.\n#[inline]\npub fn f() {\n    log::warn!("a");\n}\n'),
        (
            "a.rs",
            "fn f() {}\n",
            "fn f() {}\n#[cfg(test)]\nmod tests {\n    fn a() { f(); }\n}\n#[test]\nfn b() { f() }\n",
        ),
        ("a.sh", "echo  a\n", "# Says a.\n\n  echo a\n"),
        ("A.java", "class A {}\n", "import b.C;\n/**\n * A.\n */\nclass A {\n}\n"),
    ],
)
def test_an_edit_that_changes_no_behaviour_gets_no_experiment(change, path, old, new):
    assert whats(change(path, old, new)) == []


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
        ("a.py", "x = (a,)\n", "x = (a)\n"),
        ("a.py", "for a in b:\n    f()\n    g()\n", "for a in b:\n    f()\ng()\n"),
        ("a.py", "x = 'a\\n b'\n", "x = 'a\\n  b'\n"),
        ("a.py", "def f():\n    check()\n    g()\n", "def f():\n    g()\n"),
        ("a.py", "def f():\n    g()\n", "def f():\n    catalog.info()\n    g()\n"),
        ("a.go", "package a\nfunc f() {\n}\n", "package a\nfunc f() {\n\tlog.Fatal(1)\n}\n"),
        ("a.yml", "a:\n  b: 1\n", "a:\nb: 1\n"),
        ("a.c", "int a;\n", "#define B 1\nint a;\n"),
    ],
)
def test_an_edit_that_only_resembles_layout_or_logging_is_reverted(change, path, old, new):
    assert old in mutants(change(path, old, new))


@pytest.mark.parametrize(
    "edit",
    [
        *(Edit(path, "added", content="100644") for path in ("README", "a.md", "uv.lock", "tests/a.py", "a.d.ts")),
        Edit("a.py", "modified", content="100644", generated=True),
        Edit("a.py", "deleted", content="000000"),
        Edit("link", "added", content="120000"),
    ],
)
def test_only_files_of_code_are_experimented_on(edit):
    assert not is_code(edit)
    assert is_code(Edit("src/history.py", "added", content="100644"))


def test_every_hunk_is_tried_before_any_is_tried_twice_and_a_risky_file_goes_first(change):
    big = change("a.py", None, "".join(f"def f{n}(x):\n    g(x)\n    return x < {n}\n" for n in range(5)))
    small = change("b.sh", "a\nb\nc\n", "A\nb\nC\n")
    risky = change("z.sh", "a\n", "b\n", is_risky=True)

    experiments = plan([big, small, risky]).experiments

    assert [each.file.path for each in experiments[:4]] == ["z.sh", "a.py", "b.sh", "b.sh"]
    assert [each.stage for each in experiments[4:]] == [Stage.BLOCK] * 4 + [Stage.STATEMENT] * 10 + [Stage.DETAIL] * 5


def test_a_revert_keeps_the_tests_that_share_its_hunk(change):
    (reverted, *_) = mutants(change("a.rs", "fn f() -> u8 { 1 }\n", "fn f() -> u8 { 2 }\n#[test]\nfn t() { f(); }\n"))

    assert reverted == "fn f() -> u8 { 1 }\n\n#[test]\nfn t() { f(); }\n"


def test_only_what_is_new_in_a_condition_is_mutated(change):
    file = change("a.py", "if a < 1 or b:\n    f()\n", "if a < 1 or b or c > 2:\n    f()\n")

    assert [what for _, what in whats(file)[2:]] == ["`c > 2` never true", "`>` changed to `>=`"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f()\nif n < 9 or a:\n    g()\n", "if n < 9:\n    h()\nf()\nif n < 9 or b:\n    g()\n"),
        ("if n < 9 or a:\n    g()\n", "if n < 9:\n    h()\nif n < 9 or b:\n    g()\n"),
        ("def f(n):\n    return n < 9 or a\n", "def g(n):\n    return n < 9\n"),
    ],
    ids=["another hunk", "once more", "another function"],
)
def test_a_new_condition_is_mutated_though_the_old_code_had_the_same_words(change, old, new):
    line = new[: new.index("n < 9")].count("\n") + 1

    assert (line, "`<` changed to `<=`") in whats(change("a.py", old, new))


def tallied(file, is_noticed):
    """The evidence, had the tests failed on just those mutants whose text `is_noticed` picks."""
    planned = plan([file])
    tally = Tally(planned)
    for each in planned.experiments:
        if not tally.is_settled(each):
            code = mutant(file, each.mutations[0].splices).decode()
            tally.record(each, Answer(outcome="noticed" if is_noticed(code) else "unnoticed"))
    return tally.add_to(Evidence(head="h"))


@pytest.mark.parametrize(
    ("old", "new", "needed", "line"),
    [
        ("a()\nbug()\nb()\n", "a()\nslipped()\nb()\n", "a()", 2),
        ("f(\n    1)\n", "f(\n    2)\nslipped()\n", "2)", 3),
        ("a()\n", "a()\nwith lock:\n    b()\n", "b()", 2),
    ],
    ids=["in place of other code", "beside an edited argument", "around tested code"],
)
def test_a_line_is_not_pinned_by_a_failure_that_its_neighbour_caused(change, old, new, needed, line):
    evidence = tallied(change("a.py", old, new), lambda code: needed not in code or "bug" in code)

    assert [lines.line for lines in evidence.unchecked] == [line]


def test_an_argument_that_no_mutant_broke_by_itself_is_not_pinned_with_the_one_after_it(change):
    file = change("a.py", "f(\n    a,\n)\n", "f(\n    a,\n    slipped,\n    key=2,\n)\n")

    evidence = tallied(file, lambda code: "key=2" not in code)

    assert (evidence.pinned_lines, evidence.untried_lines) == (1, 1)


def test_a_boundary_that_no_test_could_notice_is_not_moved(change):
    file = change("a.py", None, "def f(x, top):\n    if x > top:\n        return top\n    return x\n")

    assert not [what for _, what in whats(file) if ">" in what]


def test_a_noticed_revert_pins_one_statement_but_not_several(change):
    planned = plan([change("a.py", "a(1)\nb()\nc(1)\n", "a(2)\nb()\nc(2)\nd()\n")])
    tally = Tally(planned)
    for experiment in planned.experiments[:2]:
        tally.record(experiment, Answer(outcome="noticed"))

    evidence = tally.add_to(Evidence(head="h"), "the budget ran out")

    assert (evidence.pinned_lines, evidence.untried_lines) == (1, 2)


def test_planning_reads_a_file_once_however_many_hunks_it_has(change, monkeypatch):
    old = "".join(f"def f{n}(x):\n    return x\n" for n in range(2000))
    file = change("a.py", old, old.replace("return x", "return x + 1"))
    file.before, file.after  # noqa: B018
    monkeypatch.setattr("orchestrator.evidence.syntax.parse", None)

    assert len({each.key for each in plan([file]).experiments}) == 4000


def test_code_beyond_what_any_budget_could_try_is_only_reverted(change, monkeypatch):
    monkeypatch.setattr("orchestrator.evidence.lines.plan._MOST_PARSED_LINES", 2)

    planned = plan([change("a.py", None, "a()\nb()\nc()\n"), change("b.js", None, "a();" * 2000)])

    assert [each.is_revert for each in planned.experiments] == [True, True]
    assert not planned.is_whole


def test_files_beyond_what_memory_should_hold_are_not_read_and_count_as_untried(change, monkeypatch):
    monkeypatch.setattr("orchestrator.evidence.lines.plan._MOST_READ_LINES", 2)
    large, small = change("a.py", None, "a()\nb()\nc()\n"), change("b.py", None, "a()\n")

    planned = plan([large, small])

    assert {each.file.path for each in planned.experiments} == {"b.py"}
    assert not planned.is_whole
    assert Tally(planned).add_to(Evidence(head="")).untried_lines == 4
    assert still_true({"key": Answer(outcome="noticed")}, [], [large]) == {}


def test_no_more_files_are_parsed_for_the_nearest_tests_than_one_large_file_would_fill():
    source = b"def test_a():\n    f()\n#" + b"-" * 600_000
    edits = [Edit("a.py", "modified"), Edit("b.py", "modified")]

    assert [case.file for case in nearest_tests(edits, ["test_a.py", "test_b.py"], lambda _: source)] == ["test_a.py"]


def test_unparsed_code_that_no_test_notices_is_one_range(change):
    planned = plan([change("a.py", None, "a()\n\nb()\n\nc()\n", parse=False)])
    tally = Tally(planned)

    tally.record(planned.experiments[0], Answer(outcome="unnoticed"))

    assert [(lines.line, lines.end_line) for lines in tally.add_to(Evidence(head="")).unchecked] == [(1, 5)]


def test_an_experiment_keeps_its_key_when_its_lines_move_but_not_when_its_function_changes(change):
    def keys(source):
        return {each.key for each in plan([change("a.py", None, source)]).experiments if each.names == ("f",)}

    function = "def f(x):\n    g(x)\n    return x\n"

    assert len(keys(function)) == 3
    assert keys(f"def e():\n    return 1\n\n{function}") == keys(function)
    assert not keys(function.replace("g(x)", "g(x, 1)")) & keys(function)


TEST = "from a import f\n\ndef test_f():\n    x = f()\n    assert x\n"
CODE = "def f():\n    return 1\ndef g():\n    return f()\ndef h():\n    return 2\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "kept"),
    [
        ("a.py", CODE, CODE.replace("return 2", "return 3"), {"noticed", "unnoticed"}),
        ("a.py", CODE, CODE.replace("return f()", "return 1"), set()),
        ("test_a.py", TEST, TEST.replace("import f", "import f, g") + "\ndef test_g():\n    assert g()\n", {"noticed"}),
        ("test_a.py", TEST, TEST.replace("    assert x\n", ""), set()),
        ("test_a.py", TEST, TEST.replace("    assert", "    return\n    assert"), set()),
        ("test_a.py", TEST, TEST.replace("def", "@slow\ndef"), set()),
        ("test_a.py", TEST, "", set()),
        ("a.rs", "#[test]\nfn t() {\n    a();\n}\n", "#[test]\nfn t() {\n}\n", set()),
        ("pytest.ini", "", "addopts = -k nothing\n", set()),
    ],
)
def test_an_answer_is_kept_only_while_nothing_that_it_rests_on_has_changed(change, path, old, new, kept):
    answers = {outcome: Answer(outcome=outcome, names=("f",)) for outcome in ("noticed", "unnoticed")}

    assert set(still_true(answers, [change(path, old, new)], [change("a.py", None, CODE)])) == kept


def test_an_answer_is_not_kept_once_a_function_that_its_own_calls_is_edited(change):
    answers = {name: Answer(outcome="noticed", names=(name,)) for name in "gh"}
    edited = CODE.replace("return 1", "return 5")

    assert set(still_true(answers, [change("a.py", CODE, edited)], [change("a.py", None, edited)])) == {"h"}


ISTANBUL = {"statementMap": {"0": {"start": {"line": 1}}, "1": {"start": {"line": 2}}}, "s": {"0": 3, "1": 0}}


@pytest.mark.parametrize(
    "report",
    [
        "SF:/checkout/src/a.x\nDA:1,3\nDA:2,0\nend_of_record\nSF:b.x\nDA:3,0\n",
        '<coverage><class filename="a.x"><line number="1" hits="3"/><line number="2" hits="0"/></class></coverage>',
        json.dumps({"meta": {}, "files": {"src/a.x": {"executed_lines": [1], "missing_lines": [2]}}}),
        json.dumps({"/checkout/src/a.x": ISTANBUL}),
        "mode: set\nexample.com/m/src/a.x:1.1,1.9 1 1\nexample.com/m/src/a.x:1.9,2.3 1 0\n",
    ],
    ids=["lcov", "Cobertura", "coverage.py", "Istanbul", "Go"],
)
def test_a_coverage_report_gives_the_lines_that_never_ran(report):
    assert lines_never_run(report.encode(), {"src/a.x": 9}) == {"src/a.x": {2}}


@pytest.mark.parametrize("report", [b"", b"\xff", b"<a", b'{"a": 1}', b"SF:a.x\nDA:x", b'{"files": []}'])
def test_a_broken_coverage_report_says_nothing(report):
    assert lines_never_run(report, {"a.x": 9}) == {}


def test_a_report_is_looked_for_where_the_command_puts_it_but_only_in_the_checkout():
    found = report_paths("go test -coverprofile=out/p.cov -o /tmp/a.out -x ../../b.out", "api")

    assert found[:2] == ["api/out/p.cov", "api/coverage.xml"]


@pytest.mark.parametrize(("count", "expected"), [(1, ["test_a.py", "test_c.py"]), (150, ["test_c.py"])])
def test_the_nearest_tests_are_in_files_edited_or_named_after_the_code_unless_those_are_many(count, expected):
    source = "".join(f"def test_{n}():\n    f()\n" for n in range(count)).encode()
    edits = [Edit("src/a.py", "modified"), Edit("test_c.py", "modified", added=[(2, "    f()")])]

    found = nearest_tests(edits, ["src/a.py", "test_a.py", "test_b.py", "test_c.py"], lambda _: source)

    assert sorted(case.file for case in found) == expected


def test_a_failure_for_want_of_a_name_is_told_from_one_that_the_gate_always_prints():
    missing = "E   NameError: name 'limit' is not defined\n"

    assert lost_a_name(missing, "", is_revert=False)
    assert not lost_a_name(missing + "AssertionError", missing, is_revert=False)
    assert lost_a_name("TypeError: f() takes 1 positional argument but 2 were given", "", is_revert=True)
