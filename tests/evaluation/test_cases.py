"""Case files, ours and other people's, and which findings match their labels."""

import re
import tomllib

import pytest

from orchestrator.domain.errors import SetupError
from orchestrator.domain.findings import Observation
from orchestrator.evaluation.cases import Defect
from orchestrator.evaluation.loading import SHIPPED, load_cases
from orchestrator.evaluation.scoring import matches
from tests.support.world import ROOT, blocker

EXAMPLE = re.search(r"```toml\n(.*?)```", (ROOT / "docs/eval.md").read_text(), re.DOTALL)[1]


def reported(**fields):
    return Observation(**blocker(**fields), reviewer="general", round=1)


def load(folder, content):
    (folder / "case.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_cases(folder, (), private_git=None)["case"]


def test_our_cases_are_model_labelled_and_a_finding_in_the_right_place_must_still_say_the_right_thing():
    cases = load_cases(SHIPPED, (), private_git=None).values()

    assert (len(cases), sum(case.clean for case in cases)) == (20, 6)
    assert {case.labelled_by for case in cases} == {"model"}
    for defect in (defect for case in cases for defect in case.defects):
        place = {"file": defect.at[0].file, "line": defect.at[0].first}
        assert matches(reported(issue=defect.words[0], **place), defect)
        assert not matches(reported(issue="This has no test.", **place), defect)


@pytest.mark.parametrize(
    ("fields", "words", "expected"),
    [
        ({"line": 8}, [], True),
        ({"line": 7}, [], False),
        ({"line": 14}, [], True),
        ({"line": 15}, [], False),
        ({"line": 2, "end_line": 8}, [], True),
        ({"line": 10, "file": "b.py"}, [], False),
        ({"line": 99, "file": "whole.py"}, [], True),
        ({"line": None}, [], False),
        ({"line": None, "issue": "It RACES."}, ["race"], True),
        ({"line": 10, "issue": "See the trace."}, ["race"], False),
        ({"line": 10, "suggestion": "Use a??b."}, ["??"], True),
    ],
)
def test_a_finding_matches_by_place_and_words(fields, words, expected):
    defect = Defect(what="A defect", at=["a.py:10-12", "whole.py"], words=words)

    assert matches(reported(**{"file": "a.py"} | fields), defect) is expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_manuals_example_reads_the_same_when_saved_on_windows(tmp_path, encoding):
    assert load(tmp_path, EXAMPLE.replace("\n", "\r\n").encode(encoding)).after == tomllib.loads(EXAMPLE)["after"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"person"', "person", "not valid TOML"),
        (' "person"', '\xa0"person"', "no-break or invisible space"),
        ("labelled_by", "```toml\nlabelled_by", "Markdown fence"),
        pytest.param('"person"', "9" * 5000, "not valid TOML", id="long number"),
        ('labelled_by = "person"', "", "labelled_by: this key is required"),
        ("[[defects]]", "[defects]", "two brackets"),
        ("[[defects]]", "clean = true\n[[defects]]", "either clean = true"),
        ("[[defects]]", 'base = "main"\n[[defects]]', "either base and head"),
        ("[[defects]]", 'deleted = ["x"]\n[[defects]]', "deleted names x"),
        ("what =", "clean = true\nwhat =", "defects[1].clean: it belongs at the top"),
        ("words =", "word =", "Choose from: what, at, words"),
        ('["pages.py:2"]', '"pages.py:2"', "expected a list"),
        ('["pages.py:2"]', "[]", "at least one place"),
        ("pages.py:2", "pages.py:3", "has lines 1-2"),
        ("pages.py:2", "page.py:2", "no file page.py"),
        ('"pages.py" =', "pages.py =", "Put its path in quotes"),
        ('"pages.py" =', '"../pages.py" =', "give a path from the root"),
        ('"pages.py" =', '".git/config" =', "outside .git"),
        ('"pages.py" =', '"GIT~1/config" =', "outside .git"),
        ("[after]", '[after]\n"pages.py/x" = ""', "both a file and a folder"),
        ("return total // size", "return -(-total // size)", "changes nothing"),
    ],
)
def test_a_bad_case_is_refused_with_its_file_and_the_cause(tmp_path, old, new, complaint):
    with pytest.raises(SetupError, match=rf"case\.toml(:| is) .*{re.escape(complaint)}"):
        load(tmp_path, EXAMPLE.replace(old, new))
