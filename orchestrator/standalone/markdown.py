"""A review as Markdown that is safe to post."""

from collections.abc import Callable, Collection, Iterator

from orchestrator.forges.markup import literal, safe_line
from orchestrator.standalone import wording
from orchestrator.views.documents import Json


def markdown(document: Json, inline: Collection[str] = ()) -> str:
    """The findings in `inline` are posted on their lines, so they get only their row."""
    blocks = [block for review in wording.reviews(document) for block in _blocks(review, inline)]
    if push := document.get("push"):
        blocks += ["## The push", _bullets([*wording.pushed_refs(push), *push["notes"]])]
    return "\n\n".join(blocks) + "\n"


def _blocks(document: Json, inline: Collection[str]) -> Iterator[str]:
    yield f"## Verdict: {document['verdict'] or 'none'}"
    if document["error"]:
        yield safe_line(document["error"]["message"], 2000)
    if document["target"] is None:
        return
    if document["caveat"]:
        yield safe_line(document["caveat"], 2000)
    yield _bullets(list(wording.facts(document)))
    findings = wording.open_findings(document)
    yield "### Findings"
    yield (
        "\n".join(["| # | Severity | File | Summary | Found by |", "|---" * 5 + "|", *map(_row, findings)])
        if findings
        else "None."
    )
    for finding in (finding for finding in findings if finding["id"] not in inline):
        marks = "".join(f" [{mark}]" for mark in wording.marks(finding))
        yield f"#### {finding['id']} {safe_line(wording.place(finding))}{marks}"
        yield safe_line(finding["issue"], 2000)
        yield _bullets(list(wording.details(finding)))
    for title, lines in wording.sections(document).items():
        if lines:
            yield f"### {title}"
            yield _bullets(lines, literal if title == "Evidence" else safe_line)


def _row(finding: Json) -> str:
    cells = (
        finding["id"],
        finding["severity"],
        wording.place(finding),
        finding["issue"],
        ", ".join(finding["found_by"]),
    )
    return f"| {' | '.join(safe_line(cell, 300) for cell in cells)} |"


def _bullets(lines: list[str], escape: Callable[[str, int], str] = safe_line) -> str:
    return "\n".join(f"- {escape(line, 2000)}" for line in lines)
