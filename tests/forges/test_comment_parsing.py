"""What is read out of people's text, and out of git."""

import pytest

from orchestrator.actions.commands.base import CommentSyntax
from orchestrator.bootstrap import open_project
from orchestrator.forge_sync.comment_commands import parse
from orchestrator.forge_sync.issues import as_shown, dependencies
from orchestrator.workspace.line_anchors import Anchor, changed_in, relocate


@pytest.mark.parametrize(
    ("text", "verb", "word", "message"),
    [
        ("/agent-flow approve `abc1234`", "approve", "abc1234", ""),
        ("Good.\r\n\r\n/Agent-Flow Approve --head abc1234\r\n", "approve", "abc1234", "abc1234"),
        ("\ufeff/agent-flow\xa0resolve retry Use UTC.\n\nEverywhere.", "resolve", "retry", "Use UTC.\n\nEverywhere."),
        ('/agent-flow dismiss F1: -m "It is meant."', "dismiss", "F1", "It is meant."),
        ("/agent-flow", "", "", ""),
    ],
)
def test_a_command_is_read_as_people_type_it(text, verb, word, message):
    command = parse(text)
    assert command.verb == verb
    assert command.arguments(CommentSyntax(word="word", text="message")) == {"word": word, "message": message}


@pytest.mark.parametrize(
    "text",
    [
        "> /agent-flow cancel",
        "> They said:\n/agent-flow cancel",
        "```\n/agent-flow cancel\n```",
        "    /agent-flow cancel",
        "Try `/agent-flow cancel`",
        "<!--\n/agent-flow cancel\n-->",
        "/agent-flowers cancel",
    ],
)
def test_a_command_that_is_only_quoted_is_none(text):
    assert parse(text) is None


def test_dependencies_are_read_from_prose_alone():
    text = (
        "Depends on #3, #4 and #5. See #6.\r\n**Blocked by:**\r\n- [ ] #7\r\n\r\n`depends on #8` <!-- depends on #9 -->"
    )
    assert dependencies(text + "\nDepends on other/repo#10") == [3, 4, 5, 7]


def test_hidden_text_is_dropped_and_code_is_kept():
    assert as_shown("a<!-- b\nc -->d `<!-- e -->`\n```\n<!-- f -->\n```") == "ad `<!-- e -->`\n```\n<!-- f -->\n```"
    assert as_shown("Begin a comment with <!-- and go on.") == "Begin a comment with <!-- and go on."


def test_a_line_is_found_again_after_edits_moves_and_a_rename(machine):
    lines = [f"line {number}\n" for number in range(1, 31)]
    old = machine.commit({"a.txt": "".join(lines)})
    shifted = machine.commit({"a.txt": "".join(["new\n", *lines])})
    machine.git("mv", "a.txt", "b.txt")
    edited = machine.commit({"b.txt": "".join(["new\n", *lines[:4], "five\n", *lines[5:9], *lines[10:], lines[9]])})
    head = machine.commit({"other.txt": "two\n"})
    private_git = open_project(machine.repo).private_git

    found = [relocate(private_git, Anchor("a.txt", line), old, head) for line in (1, 5, 10, 20)]
    assert found == [Anchor("b.txt", 2), Anchor("b.txt", 6, intact=False), Anchor("b.txt", 31), Anchor("b.txt", 20)]
    assert [changed_in(private_git, Anchor("a.txt", line), old, head) for line in (5, 1)] == [edited, shifted]
    assert (changed_in(private_git, None, old, head), changed_in(private_git, None, head, head)) == (head, None)
