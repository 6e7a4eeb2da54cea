"""Grouping findings that say the same thing in different words."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.review.similarity import group, stems

LEAK = "load_user_config never closes the file handle when parsing raises, so descriptors leak"
LEAK_AGAIN = "File handle is leaked in load_user_config if the parser raises an error"
TRAVERSAL = "load_user_config joins the name to the folder unchecked, which allows path traversal"


def test_stems_ignore_naming_style_endings_and_stop_words():
    assert stems("retryHTTPRequest") == stems("retry_http_request") == stems("It retries the HTTP requests")
    assert stems("it is in the") == frozenset()


def test_stems_keep_numbers():
    assert stems("exits with 1") != stems("exits with 2")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Überprüfung", "überprüfen"),
        ("проверка", "Проверки"),
        ("空指针异常", "出现空指针"),
        ("किताब", "किताबें"),
    ],
)
def test_stems_match_in_other_scripts(one, other):
    assert stems(one) & stems(other)


@pytest.mark.parametrize(
    "texts",
    [
        [LEAK, LEAK_AGAIN],
        ["SQL injection in get_user", "get_user builds its SQL by concatenation, which allows injection"],
        ["用户为空时会抛出空指针异常", "当用户为空，这里出现空指针异常"],  # noqa: RUF001
        ["Typo", "typo."],
    ],
)
def test_two_paraphrases_join(texts):
    assert group(texts) == [[0, 1]]


@pytest.mark.parametrize(
    "texts",
    [
        [LEAK, TRAVERSAL],
        ["Missing null check in parse_config", "Missing timeout in parse_config"],
        ["divide crashes on zero", "divide returns floats"],
        ["", ""],
    ],
)
def test_two_different_defects_in_one_function_stay_apart(texts):
    assert group(texts) == [[0], [1]]


def test_groups_are_ordered_by_their_first_member():
    assert group([LEAK, TRAVERSAL, LEAK_AGAIN]) == [[0, 2], [1]]


def test_a_third_text_cannot_bridge_two_that_may_not_join():
    assert group([LEAK, LEAK_AGAIN, LEAK], lambda a, b: (a, b) != (0, 1)) == [[0, 2], [1]]


def test_a_text_near_one_group_stays_with_its_closer_match():
    near = "The file handle is opened on an unchecked path, which allows traversal"
    nearer = "An unchecked path allows traversal"
    assert group(["The file handle leaks", "File handle leak", near, nearer]) == [[0, 1], [2, 3]]


@given(
    st.lists(st.sampled_from([LEAK, LEAK_AGAIN, TRAVERSAL]) | st.text(), max_size=8),
    st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7))),
)
def test_the_result_is_a_partition_in_which_every_pair_may_join(texts, forbidden):
    groups = group(texts, lambda a, b: (a, b) not in forbidden)
    assert sorted(index for members in groups for index in members) == list(range(len(texts)))
    assert not forbidden & {pair for members in groups for pair in combinations(members, 2)}
