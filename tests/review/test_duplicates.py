"""Where two reviewers' findings lie decides how alike their words must be."""

from orchestrator.domain.findings import Observation
from orchestrator.review.ledger import add_observations
from orchestrator.review.similarity import group

PAGE = "The final partial page is dropped because the count uses floor division"
PAGE_AGAIN = "Floor division rounds the number down, so leftover items at the end never get a page"
NONE = "parse_limit returns None for an empty string instead of the default"
NONE_AT_CALLER = "An empty limit crashes with TypeError, since parse_limit gives None"


def at(reviewer, issue, symbol, line, file="pages.py"):
    place = {"file": file, "line": line, "symbol": symbol}
    common = {"severity": "blocking", "category": "IMPL_ERROR", "evidence": "Traced it.", "round": 1}
    return Observation(reviewer=reviewer, issue=issue, **place, **common)


def ids(*observations):
    return add_observations((), observations)[1]


def test_three_reviewers_two_defects_are_two_findings():
    assert group([PAGE, PAGE_AGAIN]) == [[0], [1]], "their words alone must not be enough"
    found = ids(
        at("a", PAGE, "Pager.page_count", 12),
        at("a", NONE, "parse_limit", 30),
        at("b", PAGE_AGAIN, "page_count()", 12),
        at("b", NONE_AT_CALLER, "list_items", 8, "views.py"),
        at("c", "Export fails on an empty limit: parse_limit returns None", "export", 40, "export.py"),
    )

    assert found == ["F1", "F2", "F1", "F2", "F2"]


def test_different_defects_stay_apart_on_one_line_and_between_caller_and_callee():
    assert ids(at("a", PAGE, "count", 12), at("b", "A size of zero raises an error", "count", 12)) == ["F1", "F2"]
    unchecked = "Anybody may list another user's items, whatever parse_limit allows"
    assert ids(at("a", NONE, "parse_limit", 30), at("b", unchecked, "list_items", 8, "views.py")) == ["F1", "F2"]


def test_the_same_mistake_in_unrelated_places_is_two_findings():
    assert ids(at("a", PAGE, "count_users", 12), at("b", PAGE, "count_items", 50)) == ["F1", "F2"]
    assert ids(at("a", f"main: {PAGE}", "main", 12), at("b", f"main: {PAGE}", "main", 12, "other.py")) == ["F1", "F2"]
