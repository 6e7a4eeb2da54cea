"""Slips that a diff hides or a commit would act on are flagged, sent back or made harmless."""

import pytest

from orchestrator.forges.markup import safe_in_commit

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


def test_a_local_commit_neither_skips_ci_nor_closes_an_issue(world):
    world.script(implementer=[{"reply": {"summary": "Done [skip ci], and close #12."}}])
    head = world.run("Greet [ci skip]")["head"]
    world.do("approve", 1)

    messages = world.git("log", "--format=%B", "main", head)

    for words in ("[skip ci]", "[ci skip]", "close #12"):
        assert words not in messages
        assert words in messages.replace("\u200b", "")


@pytest.mark.parametrize("words", ["[no ci]", "[Skip Actions]", "[ci-skip]", "***NO_CI***", "skip-checks: true"])
def test_other_ways_to_skip_ci_are_broken_up(words):
    assert words not in safe_in_commit(f"Done.\n\n{words}")
