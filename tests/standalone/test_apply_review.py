"""`apply-review` on a local review: the checks before a write, and the walk-through on a real terminal."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.apply_review.files import TextFile, repository_path
from orchestrator.apply_review.relocate import Replacement, locate
from orchestrator.domain.errors import Refused
from tests.support.world import blocker, rejecting

POEM = "one\ntwo\nthree\nfour\nfive\nsix\n"


def fix(line, replacement, end_line=None, file="poem.txt", **fields):
    return blocker(f"Line {line} limps.", file=file, line=line, end_line=end_line, replacement=replacement, **fields)


def reviewed(world, *findings, poem=POEM):
    world.commit({"poem.txt": poem})
    world.script(reviewer=[rejecting(*findings)])
    world.do("review", code=1)
    return world.repo / "poem.txt"


def outcomes(world, names, code=0, *more):
    results = world.do("apply-review", "--apply", names, "--yes", *more, code=code)["results"]
    return [result["reason"] or result["outcome"] for result in results]


def test_by_default_it_shows_the_review_and_writes_nothing(author):
    assert author.do("apply-review", code=2)["error"]["code"] == "no_review"
    author.configure(reviewers=("a", "b"))
    reviewed(author, fix(2, "TWO"), fix(5, None, severity="nit"))

    done = author.flow("apply-review")

    assert all(text in done.out for text in ("Verdict: request_changes", "which matches HEAD", "2/2 a, b", "| TWO"))
    assert [finding["id"] for finding in author.do("apply-review", "--severity", "warning")["findings"]] == ["F1"]
    assert author.do("apply-review", "--apply", "F1", code=2)["error"]["code"] == "usage"
    assert author.do("apply-review", "--apply", "F1,F9", "--yes", code=2)["error"]["code"] == "no_such_finding"
    assert author.git("status", "--porcelain", "--ignored") == "!! agent-flow.toml"
    author.commit({"other.txt": "two\n"})
    assert author.do("apply-review")["stale"] == "HEAD is 1 commit newer than the review"


def test_yes_takes_a_stale_review_says_so_and_writes_only_over_lines_that_are_as_reviewed(author):
    poem = reviewed(author, fix(2, "TWO"), fix(5, "FIVE"))
    author.commit({"poem.txt": POEM.replace("five", "cinq")})

    done = author.flow("apply-review", "--apply", "F1,F2", "--yes")

    assert (done.code, "Stale: HEAD is 1 commit newer than the review" in done.out) == (1, True)
    assert poem.read_text().split() == ["one", "TWO", "three", "four", "cinq", "six"]


def test_several_applies_in_one_file_land_on_their_lines_in_one_go_or_in_several(author):
    poem = reviewed(author, fix(1, "1a\n1b\n1c\n"), fix(2, "", 3), fix(5, "FIVE"), fix(3, "clash", 4), fix(6, "six\n7"))
    head = author.git("rev-parse", "HEAD")

    assert outcomes(author, "F2,F1") == ["applied", "applied"]
    assert outcomes(author, "5") == ["applied"]
    assert outcomes(author, "F4,F3,F5", 1) == [
        "poem.txt:3-4 no longer matches the reviewed commit",
        "applied",
        "it has been applied already",
    ]

    assert poem.read_text().split() == ["1a", "1b", "1c", "four", "FIVE", "six", "7"]
    assert (author.git("status", "--porcelain"), author.git("rev-parse", "HEAD")) == ("M poem.txt", head)
    assert author.git("diff", "--cached") == ""


def test_a_finding_of_an_earlier_review_is_followed_to_where_its_lines_are_now(author):
    poem = reviewed(author, fix(5, "FIVE"))
    author.commit({"poem.txt": f"title\n{POEM}"})
    author.script(reviewer=[{"prior": "still_present"}])
    author.do("review", code=1)

    assert outcomes(author, "F1") == ["applied"]
    assert poem.read_text() == f"title\n{POEM.replace('five', 'FIVE')}"


def test_a_tasks_review_is_applied_on_its_branch_and_refused_elsewhere(world):
    world.script(reviewer=[{"findings": [fix(1, "hello, you", file="greeting.txt", severity="warning")]}])
    world.run()

    assert "no longer matches" in outcomes(world, "F1", 1, "--task", 1)[0]
    world.git("switch", "-q", "agent/task-1")
    assert outcomes(world, "F1", 0, "--task", 1) == ["applied"]
    assert (world.repo / "greeting.txt").read_text() == "hello, you\n"


def test_the_mode_and_line_endings_are_kept_and_no_link_is_written_through(author):
    author.commit({"sub/a.txt": "a\n", "b.txt": "b\n"})
    poem = reviewed(author, fix(2, "é\nè"), fix(1, "A", file="sub/a.txt"), fix(1, "B", file="b.txt"), poem=b"1\r\n2")
    poem.chmod(0o750)
    for name in ("sub", "b.txt"):
        (author.repo / name).rename(author.stage / name)
        (author.repo / name).symlink_to(author.stage / name)

    applied, *refused = outcomes(author, "1,2,3", 1)

    assert (applied, poem.read_bytes(), poem.stat().st_mode & 0o777) == ("applied", "1\r\né\r\nè".encode(), 0o750)
    assert all("symlink" in reason for reason in refused)
    assert (author.stage / "sub/a.txt").read_text() + (author.stage / "b.txt").read_text() == "a\nb\n"


@pytest.mark.parametrize("name", ["../x", "/etc/x", "//x", "a/../../x", ".git/config", "a/.GIT/hooks/x", "", "a\0"])
def test_only_the_repositorys_own_files_can_be_named(tmp_path, name):
    with pytest.raises(Refused):
        repository_path(tmp_path, name)


@pytest.mark.parametrize("final", ["", "\n"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "koi8-r"])
def test_a_file_is_saved_as_it_was_found(encoding, ending, final):
    letter = "я" if encoding == "koi8-r" else "é"

    def saved(*lines):
        text = "\n".join([f"# coding: {encoding}" * (encoding == "koi8-r") + f"\f {letter}", *lines]) + final
        return text.replace("\n", ending).encode(encoding)

    document = TextFile.of(saved("b", "c"))

    assert bytes(document.replacing(2, 3, [letter, "d"])) == saved("b", letter, "d")
    assert bytes(document.replacing(2, 3, [])) == saved("b")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_file_keeps_its_byte_order(encoding):
    document = TextFile.of("\ufeffa\r\nb\r\n".encode(encoding))

    assert bytes(document.replacing(0, 1, ["é"])) == "\ufeffé\r\nb\r\n".encode(encoding)


@pytest.mark.parametrize("first", [b"\x81\xe9", "é".encode() + b"\xff", b"# coding: unknown \xe9"])
def test_bytes_that_cannot_be_decoded_are_kept(first):
    assert bytes(TextFile.of(first + b"\nb\n").replacing(1, 2, ["c"])) == first + b"\nc\n"


def test_a_letter_that_the_files_encoding_lacks_is_refused():
    with pytest.raises(Refused, match="cannot hold"):
        bytes(TextFile.of("é\n".encode("cp1252")).replacing(0, 1, ["я"]))


@given(st.lists(st.tuples(st.sampled_from("xy"), st.none() | st.integers(0, 3)), min_size=1, max_size=8), st.randoms())
def test_suggestions_applied_in_any_order_give_the_same_file_though_its_lines_repeat(lines, chance):
    reviewed = [line for line, _ in lines]
    replacements = [Replacement(at, at + 1, [f"new {at}"] * count) for at, (_, count) in enumerate(lines) if count]
    expected = [word for at, (line, count) in enumerate(lines) for word in ([f"new {at}"] * count if count else [line])]
    current = list(reviewed)

    for swap in chance.sample(replacements, len(replacements)):
        start, matches, _ = locate(reviewed, current, swap, [other for other in replacements if other is not swap])
        assert matches
        current[start : start + 1] = swap.new

    assert current == expected


@pytest.mark.parametrize("new", [["b", "x"], ["x", "b"], ["x"]])
@pytest.mark.parametrize("first", ["a", "edited by hand"])
def test_a_suggestion_is_not_applied_twice(first, new):
    below = Replacement(3, 4, ["d", "y"])

    assert locate(list("abcd"), [first, *new, "c", "d"], Replacement(1, 2, new), [below]).is_applied


def test_a_replacement_is_refused_if_a_secret_was_masked_in_it_or_its_lines_are_unsure(author):
    author.monkeypatch.setenv("CACHE_KEY_PREFIX", "made-up-production")
    author.commit({"old.txt": "one\rtwo\r"})
    reviewed(author, fix(1, "use made-up-production"), fix(1, "ONE", file="old.txt"))

    masked, unsure = outcomes(author, "1,2", 1)

    assert ("masked" in masked, "line ends" in unsure, author.git("status", "--porcelain")) == (True, True, "")


def test_with_a_reviewer_named_it_is_that_reviewers_suggestion_that_is_applied(author):
    author.configure(reviewers=("a", "b"))
    author.commit({"poem.txt": POEM})
    author.script(a=[rejecting(fix(1, "the longer one"))], b=[rejecting(fix(1, "short"))])
    author.do("review", code=1)

    outcomes(author, "F1", 0, "--reviewer", "b")

    assert (author.repo / "poem.txt").read_text().startswith("short\n")


def test_the_same_text_at_the_same_number_is_no_match_once_the_file_has_shifted():
    reviewed = ["def a():", "return", "def b():", "return"]

    assert locate(reviewed, ["def z():", "return", *reviewed], Replacement(1, 2, ["pass"]), []) == (3, False, False)


@contextmanager
def terminal(world, *args):
    """Yields a function that waits for a prompt, types an answer, and returns what was shown before."""
    ours, theirs = pty.openpty()
    child = world.spawn("apply-review", *args, stdin=theirs, stdout=theirs, stderr=subprocess.STDOUT)
    os.close(theirs)

    def answer(prompt, typed=None):
        shown = ""
        while prompt not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 65536).decode()
        if typed is not None:
            os.write(ours, f"{typed}\n".encode())
        return shown

    try:
        yield answer
        assert child.wait(60) == 0
    finally:
        os.close(ours)


def test_the_walk_through_goes_by_severity_and_writes_only_after_a_yes(author):
    findings = [fix(6, "SIX", severity="nit"), fix(1, "1a\n1b"), fix(3, None, severity="warning"), fix(4, "FOUR")]
    poem = reviewed(author, *findings, fix(5, None, severity="warning"), fix(2, None, severity="nit"))
    author.write({".gitignore": "build"})

    with terminal(author) as answer:
        answer("[done]: ", "walk")
        assert "Finding 1 of 6: F2" in answer("stop: ", "apply")
        assert "+1b" in answer("[y/N] ", "")
        answer("stop: ", "a")
        assert poem.read_text() == POEM
        answer("[y/N] ", "y")
        answer("stop: ", "apply")
        answer("[y/N] ", "yes")
        assert "apply /" not in answer("stop: ", "defer")
        answer("deferred.md? [y/N] ", "y")
        answer(".gitignore? [y/N] ", "y")
        answer("stop: ", "discuss")
        assert "> Line 5 limps." in answer("stop: ", "skip")
        answer("stop: ", "stop")
        summary = answer("Nothing was staged")

    assert all(
        line in summary for line in ("F4 applied", "F3 deferred", "F5 discussed", "F1 skipped", "F6 not reached")
    )
    assert poem.read_text().split() == ["1a", "1b", "two", "three", "FOUR", "five", "six"]
    assert "- [ ] F3 poem.txt:3 (warning): Line 3 limps." in (author.repo / ".review/deferred.md").read_text()
    assert author.git("check-ignore", "build", ".review/deferred.md").split() == ["build", ".review/deferred.md"]


def test_a_stale_review_needs_an_acknowledgement_and_a_mismatch_the_words_yes_force(author):
    author.configure(reviewers=("a", "b"))
    author.commit({"poem.txt": POEM})
    author.script(a=[rejecting(fix(2, "TWO"), fix(4, None))], b=[rejecting(fix(6, "SIX"))])
    author.do("review", code=1)
    author.commit({"poem.txt": POEM.replace("two", "deux")})
    with terminal(author) as answer:
        answer("Go on with it? [y/N] ", "")

    with terminal(author) as answer:
        answer("Go on with it? [y/N] ", "y")
        answer("[done]: ", "reviewer")
        answer("a / b: ", "a")
        assert "Finding 1 of 2" in answer("stop: ", "apply")
        for typed in ("yes", "YES FORCE", "yes force"):
            answer("force / skip / discuss / stop: ", "force")
            answer("to go on: ", typed)
        assert "-deux" in answer("[y/N] ", "y")
        answer("stop: ", "defer")
        answer("deferred.md? [y/N] ", "n")
        summary = answer("Nothing was staged")

    assert "F1 applied with force" in summary
    assert author.git("status", "--porcelain") == "M poem.txt"
    assert (author.repo / "poem.txt").read_text() == POEM.replace("two", "TWO")


def test_a_review_of_uncommitted_work_is_not_said_to_match_head(author):
    author.write({"greeting.txt": "hello there\n"})
    author.do("review")

    assert f"uncommitted work on top of {author.git('rev-parse', 'HEAD')[:12]}" in author.flow("apply-review").out
