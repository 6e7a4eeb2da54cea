"""Titles and criteria, from tasks as people write and save them."""

import json
import os
import subprocess
import sys

import pytest

from orchestrator.domain.errors import SetupError
from orchestrator.domain.task_text import read_task
from orchestrator.domain.text import decode

TEXT = "# Café menu\n\nSome context.\n\n## Acceptance criteria\n- [ ] One — first\n- [x] Two\n\n## Notes\n- Not one\n"


def criteria(text):
    return [criterion.text for criterion in read_task(text).criteria]


@pytest.mark.parametrize(
    "heading",
    [
        "## Acceptance criteria",
        "###### ACCEPTANCE CRITERIA: ##",
        "**Acceptance Criteria**",
        "__Definition of Done:__",
        "Definition of done\n------",
        "acceptance criteria:",
        "Acceptance criteria",
        "### ✅ Acceptance criteria (must have)",
        "## 3. Definition of Done",
        "h2. Acceptance Criteria",
        "<h3>Acceptance criteria</h3>",
        "##Acceptance criteria",
        "## Acceptance criteria / Definition of done",
        "## Acceptance criteria\nThe context manager must:",
        "## Acceptance criteria\n**Context menu**",
    ],
)
@pytest.mark.parametrize(
    "items",
    [
        "- One\n- Two",
        "\n* [ ] One\n* [X] Two",
        "1. One\n\n2) Two",
        "• One\n•\tTwo",
        "[ ] One\n☐ Two",
        "    - One\n    - Two",
        "One\nTwo",
    ],
)
def test_any_style_of_heading_and_list_gives_the_criteria(heading, items):
    assert criteria(f"Title\n\n- context\n\n{heading}\n{items}\n\n## Notes\n- Not one") == ["One", "Two"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fix the rounding\n\n- a step\n- another", ["Fix the rounding"]),
        ("T\n\nThe acceptance criteria are unclear.\n- a", ["T"]),
        ("T\n\n## Acceptance criteria\n\n_No response_\n\n## Other", ["T"]),
        ("T\n\n```\n## Acceptance criteria\n- quoted\n```", ["T"]),
        ("T\n\n## Acceptance criteria\n<!--\n- template\n-->\n- real\n- [ ]", ["real"]),
        ("T\n\n## Acceptance criteria\n- One that\n  wraps\n  - nested\n\nA remark.", ["One that wraps", "nested"]),
        ("T\n\n## Acceptance criteria\nAll of these:\n### API\n- a\n### UI\n- b\n## End\n- c", ["a", "b"]),
        ("T\n\n**Acceptance criteria**\n- a\n\n**Out of scope**\n- b", ["a"]),
        ("T\n\nAcceptance criteria:\n- a\n\nDefinition of done:\n- b\n- a", ["a", "b"]),
        ("T\n\nAcceptance criteria:\n- a\nOn Windows:\n- b\n\nNotes:\n- c", ["a", "b"]),
        ("T\n\nAcceptance criteria: 1.5 is shown", ["1.5 is shown"]),
        (
            "T\n\n## Acceptance criteria\n- [x](link) keeps `a  -- b`\n- -1 is refused",
            ["[x](link) keeps `a -- b`", "-1 is refused"],
        ),
        ("T\n\n## Acceptance criteria\n- `<b>` and `<!-- x -->` are escaped", ["`<b>` and `<!-- x -->` are escaped"]),
        ("T\nAcceptance criteria\n- a\nDeliverables\n- `b.txt`", ["a"]),
        ("T\n\n## Acceptance criteria\n- a\n---\n- b", ["a", "b"]),
        ("T\u2028Acceptance criteria\u2028- a\v- b\n\u200b- c\n\uf0b7\td", ["a", "b", "c", "d"]),
    ],
)
def test_only_what_was_meant_as_a_criterion_is_one(text, expected):
    assert criteria(text) == expected


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("\n\n# Fix it #\nBody", "Fix it"),
        ("Fix it\n======\nBody", "Fix it"),
        ("## Description\n\nFix it", "Fix it"),
        ("#\xa0Fix it", "Fix it"),
        ("<!-- template -->\nFix it", "Fix it"),
        ('---\ntitle: "Fix it"\nlabels: bug\n---\nBody', "Fix it"),
        ("## Acceptance criteria\n- Fix it", "Fix it"),
        ("#12 breaks `<b>`", "#12 breaks `<b>`"),
        ("x" * 200, "x" * 119 + "…"),
    ],
)
def test_the_title_is_the_first_line(text, title):
    assert read_task(text).title == title


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_gives_the_same_task_however_it_was_saved(machine, encoding, newline):
    machine.write({"task.md": TEXT.replace("\n", newline).encode(encoding)})

    task = machine.do("add", "--file", "task.md")

    assert (task["title"], task["criteria"], task["status"]) == ("Café menu", ["One — first", "Two"], "queued")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b" \n", "no text"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(128, 255)), "Cannot read task.md"),
        ("é".encode() + b"\xff", "not valid utf-8"),
        (None, "No such file"),
    ],
    ids=["blank", "binary", "damaged", "missing"],
)
def test_a_file_that_is_no_task_is_refused_with_the_cause(machine, content, reason):
    machine.write({"task.md": content} if content else {})

    assert reason in machine.do("add", "--file", "task.md", code=2)["error"]["message"]
    assert machine.do("status")["tasks"] == []


def test_the_end_of_file_mark_of_windows_does_not_hide_a_manual_criterion(machine):
    machine.write({"task.md": "T\r\nAcceptance criteria:\r\n- It looks right (manual)\r\n\x1a"})

    assert machine.do("add", "--file", "task.md")["manual_criteria"] == ["It looks right"]


@pytest.mark.parametrize(
    ("written", "paths"),
    [
        (r".\docs\sizes.txt", ["docs/sizes.txt"]),
        ("out\\", ["out"]),
        ("cafe\u0301.txt", ["cafe\u0301.txt"]),
        ("app/(shop)/[id].tsx", ["app/(shop)/[id].tsx"]),
        ("parse(a.b)", []),
    ],
)
def test_a_deliverables_path_is_read_as_any_system_writes_it(written, paths):
    assert [d.path for d in read_task(f"T\n\nDeliverables:\n- `{written}`").deliverables] == paths


@pytest.mark.parametrize("written", [r"C:\work\a.txt", r"..\a.txt", r"\\server\a.txt"])
def test_a_windows_path_outside_the_repository_is_no_deliverable(written):
    with pytest.raises(SetupError, match="not inside the repository"):
        read_task(f"T\n\nDeliverables:\n- `{written}`")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["修复 the login page", "一 the login page", "“Fix” the login page"])
def test_utf_16_without_a_byte_order_mark_may_start_with_any_character(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("data", [b"\0flask\nrequests\n", b"#\0\nflask\nrequests\n"])
def test_a_stray_zero_byte_at_the_start_does_not_make_a_file_utf_16(data):
    with pytest.raises(ValueError, match="binary data"):
        decode(data)


def test_a_title_is_escaped_where_the_locale_cannot_show_it(machine):
    machine.write({"task.md": TEXT})
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def output(*args):
        command = [sys.executable, "-m", "orchestrator", *args]
        return subprocess.check_output(command, cwd=machine.repo, env=ascii_locale, text=True)

    assert "Caf\\xe9 menu" in output("add", "--file", "task.md")
    assert json.loads(output("show", "1", "--json"))["title"] == "Café menu"
