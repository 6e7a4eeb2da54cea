"""Titles and criteria, from tasks as people write and save them."""

import json
import os
import subprocess
import sys

import pytest

from orchestrator.domain.errors import SetupError
from orchestrator.domain.task_text import read_task, with_criteria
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
        "## Acceptance",
        "**Success criteria**",
        "Done when:",
        "AC:",
        "## :white_check_mark: Acceptance criteria :rocket:",
        ":dart: **Acceptance criteria**",
        "## Acceptance criteria / Kryteria akceptacji",
        "## Kryteria akceptacji (Acceptance Criteria)",
        "**완료 조건 Acceptance Criteria**",
        "Acceptance criteria | Kryteria akceptacji",
        "## Critères d'acceptation",
        "## Acceptance criteria Kryteria akceptacji",
        "## Proposed acceptance criteria",
        "## Acceptance criteria for the API",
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
        "# One\n# Two",
        "\n| # | Criterion | Status |\n|---|---|---|\n| 1 | One | To do |\n| AC-2 | Two | |",
        "<ul>\n<li>One</li>\n<li>Two</li>\n</ul>",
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


GHERKIN = "Scenario: Empty\n  Given no rows\n  When I export\n  Then it warns\n\n"
GHERKIN += "Scenario: Full\n  Given rows\n  Then it saves"
SCENARIOS = ["Scenario: Empty: Given no rows When I export Then it warns", "Scenario: Full: Given rows Then it saves"]


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("Exports are UTF-8.\n\n- a\n- b", ["Exports are UTF-8.", "a", "b"]),
        ("Exports are UTF-8. Also:\n- a", ["Exports are UTF-8.", "a"]),
        ("All of the following must hold.\n\n- a", ["a"]),
        ("- a\n\nOld files must still open.\n\nThanks!", ["a", "Old files must still open."]),
        ("A sentence that\nwraps.\n\nAnother.", ["A sentence that wraps.", "Another."]),
        (
            "Input | Shown\n--|--\n`a\\|b` | 1 KB (manual)\n0 | N/A\n~~1~~ | x",
            ["Input: `a|b`; Shown: 1 KB", "Input: 0; Shown: N/A"],
        ),
        ("||ID||Criterion||\n|1|a|\n|2|b|", ["a", "b"]),
        (GHERKIN, SCENARIOS),
        (f"```gherkin\n@tag\nFeature: Export\n# A comment\n{GHERKIN}\n```", SCENARIOS),
        ("Given a\nWhen b\nThen c\nAnd d\n\nGiven e\nThen f", ["Given a When b Then c And d", "Given e Then f"]),
        ("- **Given** a\n- **Then** b\n- It is quick", ["**Given** a **Then** b", "It is quick"]),
        ("- Given a, then b\n- Given c, then d", ["Given a, then b", "Given c, then d"]),
        ("- When offline, it waits\n- When online, it sends", ["When offline, it waits", "When online, it sends"]),
        ("Background:\nGiven a\n\nScenario: S\nThen b", ["Scenario: S: Then b (Background: Given a)"]),
        (
            "Scenario Outline: S\nThen <n>\nExamples:\n| n |\n| one |",
            ["Scenario Outline: S: Then <n> Examples: n; one"],
        ),
        (
            "**AC1 - Rounding**\nIt rounds.\n\n**AC2 - Units**\n\nIt has units.",
            ["Rounding: It rounds.", "Units: It has units."],
        ),
        ("**AC1 - It rounds**\n\n**AC2 - It has units**", ["It rounds", "It has units"]),
        ("**AC1:** It rounds.\n**AC2 \u2013 Units.** It has them.", ["It rounds.", "Units. It has them."]),
        ("**AC1 - It rounds**\n- up\n- down", ["It rounds", "up", "down"]),
        ("### It rounds\n### It has units", ["It rounds", "It has units"]),
        ("### Rounding\nIt rounds.\n### API\n- a", ["Rounding: It rounds.", "a"]),
        ("## AC1: Empty\nGiven a\nThen b\n## AC2\nIt rounds.", ["Empty: Given a Then b", "It rounds."]),
        ("- N/A\n- [ ] TBD\n- _None._\n- TBD: ask Ann\n- ...\n- N/A is shown for 0", ["N/A is shown for 0"]),
        (
            "- ~~a~~\n- [x] ~~b~~ (dropped)\n- <del>c</del>\n- ~~5~~ 9 tries\n- `~~d~~` stays",
            ["9 tries", "`~~d~~` stays"],
        ),
        ("### ~~Old~~\n- a\n### New\n- b", ["b"]),
        ("- a\n\n**Design**\nWe use a queue.\n\n**Example**\n```\nx\n```", ["a"]),
        ("**AC1 - Units**\nIt has units.\n- KB", ["Units: It has units.", "KB"]),
        ("- <img> tags have alt text\n- <table> is wide", ["<img> tags have alt text", "<table> is wide"]),
        ("- Feature: export is off by default", ["Feature: export is off by default"]),
        ("N/A", ["T"]),
        ("", ["T"]),
    ],
)
def test_criteria_are_read_in_the_forms_that_people_write(section, expected):
    spec = read_task(f"T\n\n## Acceptance criteria\n\n{section}\n\n## Testing\n- Not one")

    assert [criterion.text for criterion in spec.criteria] == expected
    assert spec.unread_section is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T\n\nh2. Acceptance Criteria\n# a\n## b\n# -old one-\n* c\n** d\n\nh2. Design\n# e", ["a", "b", "c", "d"]),
        ("T\n\n*Acceptance Criteria:*\n# a", ["a"]),
        ("T\n\n## Acceptance criteria\n- a\n\n# Design\n# More", ["a"]),
        ("T\n\n**Acceptance criteria**\n### API\n- a\n### UI\n- b\n## Design\n- c", ["a", "b"]),
        ("T\n\nWhy.\n\n**AC1 - a**\n\n**AC2 - b**\n\n## Design\n- c", ["a", "b"]),
        (f"T\n\n{GHERKIN}", SCENARIOS),
        ("Acceptance tests: mend the flaky one\n\n- a", ["Acceptance tests: mend the flaky one"]),
        ("# Parse acceptance criteria\n\n- a", ["Parse acceptance criteria"]),
        ("T\n\n- Criteria\n- a", ["T"]),
    ],
)
def test_a_section_of_criteria_begins_and_ends_where_its_author_meant(text, expected):
    assert criteria(text) == expected


@pytest.mark.parametrize(
    ("heading", "section"),
    [
        ("Acceptance criteria", "```\nsize(1536) == '1.5 KB'\n```"),
        ("Acceptance criteria", "![the list](list.png)"),
        ("Acceptance criteria", "<table>\n<tr><td>It rounds</td></tr>\n</table>"),
        ("What our acceptance criteria are", "- It rounds"),
        ("Acceptance criteria", '```python\n"""\nGiven a list, sort it.\nThen return it.\n"""\n```'),
        ("Acceptance criteria", "```\nGiven a list, sort it.\n```"),
        ("Acceptance criteria", '<img src="list.png">'),
    ],
)
def test_a_section_that_is_not_understood_is_pointed_out_until_it_is_mended(machine, heading, section):
    added = machine.flow("add", f"Fix it\n\n## {heading}\n{section}")

    assert f'no criterion was understood under "{heading}"' in added.out
    assert [flag["kind"] for flag in machine.do("show", 1)["flags"]] == ["unread_criteria"]
    assert machine.do("edit", 1, TEXT)["flags"] == []


@pytest.mark.parametrize("line", ["Filter by the following criteria:", "## Criterion benchmarks"])
def test_criteria_of_another_kind_are_not_pointed_out(line):
    assert read_task(f"T\n\n{line}\n- a").unread_section is None


def test_a_long_single_criterion_reaches_reviewers_whole():
    text = "It rounds " + "up and " * 30 + "down"

    assert text in read_task(f"## Acceptance criteria\n- {text}").judged[0].text


def test_the_title_of_a_bug_is_not_offered_for_editing_as_a_criterion():
    assert with_criteria(read_task("It crashes on an empty file")) == "It crashes on an empty file\n"


@pytest.mark.parametrize(
    "unit",
    ["AC1: a\n", "Given a\n", "And a\n", "~~a ", "| a |\n", "**a**\n", "# a\n", "<del>", "![", ":a", "*", "AC:\n"],
)
def test_a_long_and_repetitive_section_is_read_in_one_pass(unit):
    """Work that grew with the square of these would take minutes."""
    assert read_task("T\n\nAcceptance criteria\n" + unit * (100_000 // len(unit))).title == "T"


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


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Исправить округление", "cp1251"),
        ("Ошибка", "koi8-r"),
        ("Διόρθωση", "cp1253"),
        ("Popraw błąd", "cp1250"),
        ("修复登录", "gbk"),
        ("ログイン", "cp932"),
    ],
)
def test_a_file_in_another_old_encoding_is_refused_even_if_most_of_it_is_english(machine, words, encoding):
    machine.do("add", "A task")
    machine.write({"task.md": ("Some words in English.\n" * 50 + words).encode(encoding)})

    for command in (["add"], ["edit", 1]):
        assert "save the file as UTF-8" in machine.do(*command, "--file", "task.md", code=2)["error"]["message"]


@pytest.mark.parametrize(
    "title", ["Créé à l'été, déjà", "Päätös: hääyö", "Það þýðir", "Ação", "“5 €” … ½ m³ ±3 °C ····", "¿Qué?"]
)
def test_western_text_in_windows_1252_is_not_taken_for_another_encoding(machine, title):
    machine.write({"task.md": title.encode("cp1252")})

    assert machine.do("add", "--file", "task.md")["title"] == title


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
