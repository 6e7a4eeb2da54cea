"""Which tool calls count as having read a file."""

import pytest

from orchestrator.review.reading import Command, FileRead, Material, Search

FILES = {"src/a.py": "def one():\n    return 1\n", "b c.py": "two = 2\n", "AGENTS.md": "Be kind.\n"}
A_DIFF = "diff --git a/src/a.py b/src/a.py\n@@ -2 +2 @@\n-    return 0\n+    return 1\n"
B_DIFF = "diff --git a/b c.py b/b c.py\n@@ -0,0 +1 @@\n+two = 2\n"
A, B = "src/a.py", "b c.py"


def seen(*uses, is_in_prompt=False):
    patches = {A: A_DIFF.encode(), B: B_DIFF.encode()}
    packet = {"/packet/diff.patch": A_DIFF + B_DIFF}
    return Material("/repo", FILES, lambda path: [FILES[path]], patches, packet, is_in_prompt).seen_by(uses)


@pytest.mark.parametrize(
    ("use", "files"),
    [
        (FileRead("/repo/src/a.py"), {A}),
        (FileRead("./src/../b c.py", "1\ttwo = 2"), {B}),
        (FileRead("AGENTS.md"), set()),
        (Search(".", "src/a.py:2:    return 1"), {A}),
        (Search("src", "a.py:2:     return 1"), {A}),
        (Search("/repo/src/a.py", "2:    return 1"), {A}),
        (Search("src"), set()),
        (Command("cat 'b c.py'; echo", "two = 2\n"), {B}),
        (Command("cd src && nl -ba a.py | sed -n 1p", "     1\tdef one():\n"), {A}),
        (Command("cat src/*.py", FILES[A]), {A}),
        (Command("git show HEAD:src/a.py", FILES[A]), {A}),
        (Command("python3 -c \"print(open('src/a.py').read())\"", FILES[A]), {A}),
        (Command("rg -n return", "./src/a.py:2:    return 1\n"), {A}),
        (Command("git diff HEAD~", A_DIFF + B_DIFF), {A, B}),
    ],
)
def test_a_call_that_shows_a_file_opens_the_checkout_and_covers_only_that_file(use, files):
    assert seen(use).files == files
    assert seen(use).opened_checkout


@pytest.mark.parametrize(
    "use",
    [
        FileRead("/packet/guidance/AGENTS.md", "Be kind.\n"),
        FileRead("src"),
        Search(".", "Found 1 file\nsrc/a.py"),
        Search(".", "No matches found"),
        Search("/packet", "AGENTS.md:1:Be kind."),
        Search("/packet"),
        Command("ls -l src/a.py; echo src/a.py", "-rw-r--r-- 1 me me 24 12:00 src/a.py\nsrc/a.py\n"),
        Command("wc -l src/a.py", "2 src/a.py\n"),
        Command("cat src/a.py >/dev/null", ""),
        Command("cat src/a.py || true", "cat: src/a.py: Permission denied\n"),
        Command("git diff --stat HEAD~", " src/a.py | 2 +-\n"),
        Command("cat $AGENT_FLOW_PACKET/guidance/AGENTS.md", "Be kind.\n"),
        Command("echo 'unclosed", ""),
    ],
)
def test_a_call_that_shows_no_line_of_the_checkout_opens_nothing(use):
    assert seen(use).files == set()
    assert not seen(use).opened_checkout


@pytest.mark.parametrize(
    ("use", "files"),
    [
        (FileRead("/packet/diff.patch"), {A, B}),
        (FileRead("../packet/diff.patch", lines=(1, 4)), {A}),
        (FileRead("/packet/diff.patch", "5\tdiff --git a/b c.py b/b c.py\n6\t@@ -0,0 +1 @@"), {B}),
        (Command("head -4 /packet/diff.patch", A_DIFF), {A}),
    ],
)
def test_the_packets_diff_covers_the_files_that_were_reached_but_is_not_the_checkout(use, files):
    assert seen(use).files == files
    assert not seen(use).opened_checkout


def test_a_diff_in_the_prompt_covers_its_files_but_is_not_the_checkout():
    assert seen(is_in_prompt=True).files == {A, B}
    assert not seen(is_in_prompt=True).opened_checkout
