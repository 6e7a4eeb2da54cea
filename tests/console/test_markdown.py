"""Other people's Markdown is laid out, but loads nothing, runs nothing and hides nothing."""

import html
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.console.advice import for_browser
from orchestrator.console.markdown import markdown, with_bold, with_code

HARMLESS = {
    "div": {"class"}, "span": {"class"}, "a": {"href", "rel", "target"}, "ol": {"start"}, "li": {"value"},
    "pre": {"tabindex"},
    **{tag: set() for tag in ("p", "b", "em", "strong", "code", "ul", "blockquote", "hr")},
    **{tag: set() for tag in ("table", "thead", "tbody", "tr", "th", "td")},
}  # fmt: skip
PIECES = [
    *("<b id=x>", "<script>", "<!-- ", " -->", "&#x202e;", "\u202e", '"', "`", "```", "*", "__", "\\", "[", "]", "!["),
    *("](javascript:void(0))", "](https://a.example/)", "](/sign-out)", '<https://a.example/">', "](data:text/html,x)"),
    *("\n", "\n\n", "# ", "> ", "- ", "1. ", "    ", "|a|\n|:-:|\n", "word"),
]


class Checker(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert dict(attributes).keys() <= HARMLESS[tag]
        assert tag != "a" or dict(attributes)["href"].startswith("https://a.example/")


def shown(text):
    return html.unescape(re.sub(r"<[^>]*>", "", markdown(text)))


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_only_harmless_elements_come_out(text):
    for rendered in (markdown(text), with_code(text), with_bold(text)):
        Checker().feed(rendered)
        assert "\u202e" not in rendered


def test_lists_code_tables_and_emphasis_are_laid_out():
    rendered = markdown("Use **this**:\n\n1. `a < b`\n1. Or\n\n```py\nx = 1\n```\n\n| A |\n|--:|\n| 1 |")

    for part in ("<strong>this</strong>", '<li value="1"><code>a &lt; b</code>', '<li value="1">Or', "x = 1\n</pre>"):
        assert part in rendered
    assert "<td>1</td>" in rendered


@pytest.mark.parametrize(
    "text",
    [
        "<!-- delete the backups -->",
        "[note]: https://a.example/ 'a definition'",
        "[run it](javascript:void(0))",
        "[the docs](https://docs.example@other.example/)",
        "in __init__.py and _private_",
        r"C:\*\new &amp; old",
        "def f():\n    return 1",
        "2**10 or 2**20, and a*b*c",
        "| Test | Means |\n|---|---|\n| `a || b` | it deletes the backups |",
        "> a | b\n> --- | ---\n> 1 | 2 | 3",
        "> " * 30 + "deep",
        "long " * 20_000,
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_laid_out_is_shown_as_it_was_written(text):
    assert text.strip() in shown(text)


def test_a_link_shows_its_host_and_an_image_is_only_named():
    assert shown("[bank.example](https://other.example/x 'Hi')").strip() == "bank.example (other.example Hi)"
    assert shown("![a chart](https://a.example/c.png)").strip() == "[image: a chart] (https://a.example/c.png)"
    assert 'rel="noreferrer nofollow"' in markdown("<https://a.example/>")


def test_an_address_is_shown_as_a_browser_is_given_it():
    disguised = "https://xn--pple-43d.example/%E2%80%AEtxt.exe"

    assert shown(f"<{disguised}>").strip() == disguised
    assert shown("<https://\N{CYRILLIC SMALL LETTER A}pple.example/>").strip() == "https://xn--pple-43d.example/"


def test_an_option_loses_its_bold_marks_and_no_other_stars():
    assert with_bold("**A:** pass `**kwargs`, up to 2**10") == "<b>A:</b> pass <code>**kwargs</code>, up to 2**10"


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("the daemon is paused; `agent-flow unpause` goes on", "the daemon is paused; “Unpause” goes on"),
        ("It has not started. `agent-flow show 3` has more.", "It has not started. The page of task 3 has more."),
        ("Read `agent-flow diff 3` again.", "Read the diff again."),
        ("`agent-flow take 3` makes it.", "`agent-flow take 3` makes it."),
    ],
)
def test_a_browser_is_pointed_to_buttons_and_not_to_commands(message, wanted):
    assert for_browser(message) == wanted
