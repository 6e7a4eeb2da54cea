"""Slips that a diff hides or a commit would act on are flagged, sent back or made harmless."""

import pytest

from orchestrator.forges.markup import safe_in_commit, safe_in_local_commit

EXAMPLE = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic\n"


def test_clashing_names_a_lost_executable_bit_and_converted_line_ends_are_flagged(world):
    world.commit({"run.sh": "x\n"})
    (world.repo / "run.sh").chmod(0o755)
    world.git("add", "run.sh")
    lines = "a\nb\nc\nd\n"
    world.commit({"README.md": "x\n", "docs/a": "x\n", "Old": "moved\n", "whole": lines, "stray": f"z\r\n{lines}"})
    files = {"readme.md": "y\n", "Docs/b": "y\n", "docs/c": "y\n", "stray": f"z\n{lines}"}
    files |= {"whole": lines.replace("\n", "\r\n"), "new": "a\r\n"}
    world.script(implementer=[{"write": files, "sh": "chmod -x run.sh; mv Old old"}])

    assert {(flag["kind"], flag["file"]) for flag in world.run()["flags"]} == {
        ("name_clash", "readme.md"),
        ("name_clash", "Docs/b"),
        ("executable_lost", "run.sh"),
        ("line_ends", "whole"),
    }


def test_markers_from_the_agents_own_stash_are_sent_back_before_any_review(world):
    stash = "echo a > greeting.txt; git stash; echo b > greeting.txt; git commit -am b; git stash pop; git stash drop"
    world.script(implementer=[{"sh": stash}, {}])

    task = world.run()

    assert [call.role for call in world.calls()] == ["implementer", "implementer", "reviewer"]
    assert "conflict markers remain in greeting.txt" in world.calls("implementer")[1].prompt
    assert task["waiting_for"] == "approval"


def test_underlines_and_files_that_are_about_markers_are_not_conflicts(world):
    world.commit({"merge.py": EXAMPLE})
    files = {
        "merge.py": EXAMPLE + EXAMPLE.replace("topic", "other"),
        "greeting.txt": "Heading\n=======\n\nHeading\n>>>>>>>\n\nHeading\n<<<<<<<\n",
        "docs/conflicts.md": EXAMPLE,
    }
    world.script(implementer=[{"write": files}])

    task = world.run()

    assert (task["round"], task["waiting_for"]) == (1, "approval")


def test_an_example_added_to_a_test_is_flagged_and_a_merge_left_in_one_is_sent_back(world):
    world.commit({"tests/a.txt": "a\n", "docs/b.md": "b\n", "docs/c.md": "ours\n"})
    files = {"tests/a.txt": f"a\n{EXAMPLE}", "prompt.txt": "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n"}
    merged = {"docs/b.md": EXAMPLE, "docs/c.md": EXAMPLE}
    world.script(implementer=[{"write": files | merged}, {"write": dict.fromkeys(merged, "ours\n")}])

    task = world.run()

    assert "markers remain in docs/b.md, docs/c.md (" in world.calls("implementer")[1].prompt
    assert [(flag["kind"], flag["file"]) for flag in task["flags"]] == [("conflict_markers", "tests/a.txt")]
    assert (task["round"], task["waiting_for"]) == (2, "approval")


@pytest.mark.parametrize("words", ["Fixes: #1", "resolved a/b#1", "Closes issue #1", "fix GH-1", "fix https://a/1"])
def test_other_ways_to_close_an_issue_are_broken_up(words):
    assert words not in safe_in_local_commit(words)


def test_a_local_commit_neither_skips_ci_nor_closes_an_issue(world):
    world.script(implementer=[{"reply": {"summary": "Done [skip ci], and close #12. See #3 and @scope/a."}}])
    head = world.run("Fix #7 in @types/node")["head"]
    world.do("approve", 1)

    messages = world.git("log", "--format=%B", "main", head)

    assert messages.count("Fix #7 in @types/node\n") == 2
    assert "See #3 and @scope/a." in messages
    for words in ("[skip ci]", "close #12"):
        assert words not in messages
        assert words in messages.replace("\u200b", "")


@pytest.mark.parametrize("words", ["[no ci]", "[Skip Actions]", "[ci-skip]", "***NO_CI***", "skip-checks: true"])
def test_other_ways_to_skip_ci_are_broken_up(words):
    assert words not in safe_in_commit(f"Done.\n\n{words}")
