"""Reading a reply: generous where the meaning is certain, and never a false approval."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.domain.reports import CriterionAnswer
from orchestrator.domain.specs import Criterion
from orchestrator.review import schemas
from orchestrator.review.criteria import match_to_criteria
from orchestrator.review.extraction import Malformed
from orchestrator.review.normalize import Paths
from orchestrator.review.replies import read_reply
from orchestrator.review.reply_form import ReplyForm

FINDING = {"severity": "blocking", "category": "IMPL_ERROR", "issue": "Wrong.", "evidence": "See {x}.", "line": 3}
APPROVAL = {
    "status": "approved",
    "round": 1,
    "summary": "Fine.",
    "findings": [],
    "criteria": [{"criterion": "a", "met": True}],
}
REJECTION = APPROVAL | {"status": "request_changes", "findings": [FINDING]}
YES, NO = json.dumps(APPROVAL), json.dumps(REJECTION)


def approval(**changes):
    return json.dumps(APPROVAL | changes)


@pytest.mark.parametrize(
    "message",
    [
        f"```json\n{YES}\n```",
        f"The block `if (x) {{` is never closed, nor is {{this.\n{YES}\nThat is all }}",
        f'It returns {{"status": "ok"}} and {{"a": oops}} and {{" alone.\n{YES}',
        approval(summary='Use ```json\n{"status": "block"}\n``` here, ]'),
        f"{YES}\n\n{json.dumps(APPROVAL, indent=2)}",
        f'I will answer {{"status": "approved"}}:\n{YES}',
        YES.replace("Fine.", "Two\nlines\there."),
        YES.replace("}]}", "},],}"),
        "\ufeff" + YES.replace(", ", ",\r\n"),
        f"<think>Is it right? Yes.</think>\n{YES}",
        f"<think>A draft: {YES}</think>\n{YES}",
        f"It is right.</think>{YES}",
        f"The parser now drops `<think>` tags.\n{YES}\nAnd `</think>` too.",
        approval(summary="It drops <think> tags."),
        approval(status=" APPROVED ", round="1"),
        approval(coverage=None, prior=None, permission_violations="none", extra={"unknown": 1}),
        approval(findings=[FINDING | {"severity": "Nit", "file": None, "line": 0, "issue": "\ud800"}]),
        pytest.param("x" * 10 * 2**20 + "\n" + YES, id="after a 10 MiB line"),
    ],
)
def test_a_reply_with_one_meaning_is_read(message):
    report = read_reply("reviewer", message)

    assert (report.status, report.round) == ("approved", 1)
    assert report.model_dump_json()


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("", "empty"),
        ("Approved, looks good.", "no JSON object"),
        (f"{NO}\n{YES}", "differ"),
        (f"{YES}\n{NO}", "differ"),
        (f"{YES}\n{NO[:30]}", "cut off"),
        (f"{YES}\n{NO[:8]}", "cut off"),
        (YES[:-1], "cut off"),
        (f"<think>A draft: {YES} But wait", "thinking"),
        (f"<think>{YES}</think>\nOn reflection, this must not merge.", "thinking"),
        (f"A draft: {YES}</think>\nThis must not merge.", "thinking"),
        (f"{YES}\n<think>But wait", "thinking"),
        (f"<think>One.</think><THINKING>Two: ```json\n{YES}\n```", "thinking"),
        (f"<reasoning><think>Hm.</think>{YES}", "thinking"),
        (f"[THINK]{YES}[/THINK] No.", "thinking"),
        (f"<|channel|>analysis<|message|>{YES}", "thinking"),
        (f'{{"status": "block", "example": {YES}', "cut off"),
        (f'{{"note": oops, "example": {YES}, "status": "block"}}', "another status"),
        (f"VERDICT: REQUEST_CHANGES\n{YES}", "another status"),
        (f"{{'status': 'request_changes'}} {YES}", "another status"),
        (YES.replace('"status"', '"status": "block", "status"'), "stands twice"),
        (NO.replace("}]}", '}], "findings": []}'), "stands twice"),
        (json.dumps({"review": APPROVAL}), "no JSON object"),
        (approval(status="not approved"), "In status"),
        (approval(status=True), "In status"),
        (approval(verdict="request_changes"), "another status"),
        (f'{YES} {{"status": "rejected"}}', "differ"),
        (approval(net_lines_removable=1e30), "In net_lines_removable"),
        (approval(findings=None), "'findings' is a required property"),
        (approval(findings=[FINDING | {"severity": "high"}]), "findings[0].severity"),
        (approval(criteria=[{"met": "partly"}]), "criteria[0].met"),
        (approval(findings=[FINDING]), "findings[0] is `blocking`"),
        (approval(findings=[FINDING | {"severity": "nit", "category": "SPEC_ERROR"}]), "SPEC_ERROR"),
        (approval(findings=[FINDING | {"severity": "warning", "category": "ARCH_ERROR"}]), "ARCH_ERROR"),
        (approval(criteria=[{"id": "C2", "met": False}]), "not met: C2"),
        (approval(permission_violations=["deploy/x"]), "permission_violations"),
        (approval(status="request_changes"), "no reason"),
        pytest.param(approval(summary="x" * 2**21), "over 1 MiB", id="huge"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
        pytest.param('{"a" ' * 100_000, "fragments", id="fragments"),
    ],
)
def test_any_other_goes_back_with_the_reason(message, reason):
    with pytest.raises(Malformed) as refusal:
        read_reply("reviewer", message)

    assert reason in str(refusal.value)


def is_read_as_approval(message):
    try:
        return read_reply("reviewer", message).status == "approved"
    except Malformed:
        return False


NOISE = st.sampled_from(["{", "}", "[", "]", '"', ",", ":", "\\", "\n", "```", '{"', "\ufeff", " ", "null", "x"])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.lists(NOISE, max_size=3).map("".join)), max_size=4)


def damaged(text, edits):
    for place, cut, noise in edits:
        at = int(place * len(text))
        text = text[:at] + noise + text[at + cut :]
    return text


@settings(max_examples=1500)
@given(status=st.sampled_from(["request_changes", "block"]), edits=EDITS, keep=st.floats(0, 2))
def test_no_damaged_rejection_is_read_as_an_approval_even_if_it_quotes_one(status, edits, keep):
    quoting = FINDING | {"evidence": f"The fixture holds {YES}"}
    text = json.dumps(REJECTION | {"status": status, "findings": [quoting]})

    assert not is_read_as_approval(damaged(text, edits)[: int(keep * len(text))])


@settings(max_examples=500)
@given(edits=EDITS)
def test_a_damaged_reply_is_an_approval_only_if_its_text_says_so_and_holds_no_blocker(edits):
    text = damaged(approval(findings=[FINDING]), edits)

    if is_read_as_approval(text):
        assert "approve" in text
        assert '"severity": "blocking"' not in text


def test_no_part_of_a_reply_is_an_approval():
    nested = json.dumps({"example": APPROVAL} | REJECTION)

    assert not any(is_read_as_approval(text[:end]) for text in (YES, nested) for end in range(len(text)))


@pytest.mark.parametrize(
    ("given_path", "path"),
    [
        ("./src/a.py", "src/a.py"),
        ("/work/tree/src/new.py", "src/new.py"),
        ("/somewhere/else/src/a.py", "src/a.py"),
        ("C:\\tree\\src\\a.py", "src/a.py"),
        ("b/src/a.py", "src/a.py"),
        ("b/real.py", "b/real.py"),
        ("other/src/a.py", "other/src/a.py"),
        ("/etc/passwd", "/etc/passwd"),
    ],
)
def test_paths_are_repaired_only_where_the_file_is_certain(given_path, path):
    assert Paths({"src/a.py", "b/real.py", "real.py"}, ["/work/tree"]).normalize(given_path) == path


def test_a_line_may_be_a_string_a_range_or_part_of_the_path():
    anchors = [{"file": "a.py", "line": "42"}, {"file": "a.py", "line": "L4-L6"}, {"file": "a.py:7", "line": None}]

    report = read_reply("reviewer", json.dumps(REJECTION | {"findings": [FINDING | anchor for anchor in anchors]}))

    assert [(f.file, f.line, f.end_line) for f in report.findings] == [
        ("a.py", 42, None),
        ("a.py", 4, 6),
        ("a.py", 7, None),
    ]


@pytest.mark.parametrize(
    ("said", "ids"),
    [
        (["**Export writes CSV files**", "c2 - whatever"], ["C1", "C2"]),
        (["JSON files get written on export", "exports are written as csv"], ["C2", "C1"]),
        (["Export writes CSV files", "CSV file export is written"], ["C1", "C1"]),
        (["Export writes files", "The code is tidy"], [None, None]),
    ],
)
def test_a_paraphrased_criterion_is_matched_only_where_one_fits_best(said, ids):
    criteria = [Criterion(id="C1", text="Export writes CSV files"), Criterion(id="C2", text="Export writes JSON files")]

    assert [
        answer.id
        for answer in match_to_criteria([CriterionAnswer(met=True, criterion=text) for text in said], criteria)
    ] == ids


def test_a_runs_schema_demands_coverage_and_prior_and_lists_the_ids():
    accepts = jsonschema.Draft7Validator(schemas.for_review(ReplyForm.of(["prior"]), ["C1"], ["F3"])).is_valid
    reply = APPROVAL | {"round": 2, "coverage": [], "prior": [{"id": "F3", "state": "fixed"}]}

    assert accepts(reply)
    for fault in (
        {"coverage": None},
        {"prior": None},
        {"prior": [{"id": "F4", "state": "fixed"}]},
        {"criteria": [{"id": "C2", "met": True}]},
    ):
        assert not accepts(reply | fault)


@pytest.mark.parametrize("name", schemas.MODELS)
def test_the_strict_form_closes_every_object(name):
    def objects(node):
        children = [*node.get("properties", {}).values(), *([node["items"]] if "items" in node else [])]
        return [*([node] if "properties" in node else []), *(found for child in children for found in objects(child))]

    jsonschema.Draft202012Validator.check_schema(schemas.published(name))
    found = objects(schemas.strict(schemas.plain(name)))

    assert found
    assert all(node["required"] == list(node["properties"]) and node["additionalProperties"] is False for node in found)


@pytest.mark.parametrize("value", ["off", 0.0, []])
def test_a_value_that_only_a_conversion_would_fit_is_refused_as_the_schema_says(value):
    reply = {"status": "ready_for_review", "summary": "Done.", "refactor": value}

    with pytest.raises(Malformed, match=r"In refactor: .* is not of type"):
        read_reply("implementer", json.dumps(reply))
