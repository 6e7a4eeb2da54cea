"""Agents' words do nothing on a forge but get read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.forges.markup import (
    LONGEST_POST,
    fenced,
    literal,
    marker_of,
    safe,
    safe_line,
    suggestion,
    with_marker,
)

PIECES = ["```", "~~~", "````", "\n", "\n", "  ", "> ", "- ", "@", "a", "<", "!--", "&#64;", "\\", "suggestion", "`"]


@pytest.mark.parametrize(
    ("text", "live"),
    [
        ("Ask @maintainer or @org/team", "@m"),
        ("Ask &#64;maintainer", "&#64"),
        ("Ask &commat;maintainer", "&commat"),
        ("Fixes #12", "#12"),
        ("closes other/repo!12", "!12"),
        ("Resolves GH-12", "GH-12"),
        ("Fixed: https://git.example/a/b/issues/12", "Fixed"),
        ("closes [it](https://git.example/a/b/issues/12)", "closes"),
        ("<!-- agent-flow: status -->", "<!--"),
        ("<img src=x> ![](https://tracker.example/a)", "<img"),
        ("![](https://tracker.example/a)", "!["),
        ("Done.\n/agent-flow approve abcd", "\n/"),
        ("```suggestion\nevil\n```", "```s"),
    ],
)
def test_what_would_act_is_broken_and_reads_the_same(text, live):
    assert live in text
    assert live not in safe(text)
    assert safe(text).replace("\u200b", "") == text


@given(st.lists(st.sampled_from([*PIECES, *"*_[]()|~$:!#1>", "__", "https://a.example", "<b>"]), min_size=1))
def test_a_literal_reads_as_it_was_written_in_a_line_and_in_a_table(pieces):
    text = " ".join(f"a{''.join(pieces)}z".split())
    reader = MarkdownIt().enable(["table", "strikethrough"])

    for page in (f"- {literal(text, 5000)}", f"| {literal(text, 5000)} |\n|---|"):
        [inline] = [token for token in reader.parse(page) if token.type == "inline"]
        assert {child.type for child in inline.children} == {"text"}
        assert "".join(child.content for child in inline.children).replace("\u200b", "") == text


def test_a_literal_holds_no_link_and_no_emoji_but_its_place_can_be_copied():
    text = literal("a.py:100: see https://a.example or www.a.example")

    assert "a.py:100" in text
    assert [live for live in (":100:", "://", "www.") if live in text] == []


def test_ordinary_markdown_is_left_alone():
    text = "It **fixes** `a < b && c`, see https://docs.example/a.\n\n```python\nx = 1\n```"
    assert safe(text) == text


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_reaches_into_the_block_that_follows_it(text):
    post = f"{safe(text)}\n\nBy {safe_line(text)}\n\n{fenced(f'@x {text}', 'suggestion')}"
    tokens = MarkdownIt().parse(post)

    assert [token.content.strip() for token in tokens if token.info == "suggestion"] == [f"@x {text}".strip()]
    assert not any(token.type == "html_block" for token in tokens)


def test_a_replacement_is_offered_exactly_or_not_at_all():
    assert suggestion("@property\n") == "```suggestion\n@property\n```"
    assert suggestion("<!-- agent-flow: status -->") == suggestion("\x1b[2J") == ""


def test_a_marker_counts_only_at_the_start_and_a_long_post_is_cut():
    post = with_marker("review abc", "line\n" * LONGEST_POST)

    assert (marker_of(post), marker_of(f"> {post}"), len(post) < 65536) == ("review abc", None, True)


def test_an_issues_address_is_no_reference():
    assert "/issues/1" not in safe("See https://git.test/o/r/issues/1")
