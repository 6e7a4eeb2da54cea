"""From a task's text, as people write it, to its title and acceptance criteria."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.domain.errors import SetupError
from orchestrator.domain.specs import MAX_TEXT_BYTES, TITLE_LENGTH, Criterion, Deliverable, TaskSpec
from orchestrator.domain.task_criteria import MANUAL_MARK, criteria_in, has_content, list_items
from orchestrator.domain.task_lines import Line, read_lines
from orchestrator.domain.task_sections import (
    criteria_sections,
    deliverables_sections,
    doubtful_heading,
    is_other_heading,
)
from orchestrator.domain.text import one_line, unix_lines, without_colour

MAX_CRITERIA = 200
MAX_DELIVERABLES = 200
MAX_LABELS = 100
LABEL_LENGTH = 100

# The last choice is tried at every position, so its repeats are bounded.
_MANUAL = re.compile(
    rf"(?i)^[\W_]*{MANUAL_MARK}[*_]*:?\s*|^manual(?: check| test)?:\s*|\s?[*_]{{0,6}}{MANUAL_MARK}[*_.]*$"
)
_LETTERS = r"\w ./\\@+\x80-\U0010ffff-"
# Brackets count only where there is a folder, as in `app/[id].tsx`, or `parse(a.b)` would be a file.
_PATH = rf"(?:[A-Za-z]:)?[{_LETTERS}]+|(?=[\w.@-]+[/\\])[][()${_LETTERS}]+"
_PATHS = re.compile(rf"(?:`(?:{_PATH})`(?:,? and |, |,)?)+")
_COMMAND = re.compile(
    r"(?i)(?:^\s*[:\u2013\u2014-]+"
    r"|\b(?:run|running|command|(?:(?:re)?generated?|made|built) (?:it )?(?:with|by|via)):?)"
    r"\s*`([^`]+)`[.)\s]*$"
)
_FRONT_MATTER = re.compile(r"---\n(?P<fields>(?:(?:[\w-]+:|[ -] )[^\n]*\n)+)---\n")


def read_task(text: str, labels: Sequence[str] = ()) -> TaskSpec:
    data = text.encode(errors="replace")
    if len(data) > MAX_TEXT_BYTES:
        raise SetupError("task_too_large", f"A task's text may have {MAX_TEXT_BYTES // 1024} KiB at most.")
    if len(labels) > MAX_LABELS or any(len(label) > LABEL_LENGTH for label in labels):
        raise SetupError("task_too_large", f"A task may have {MAX_LABELS} labels, of {LABEL_LENGTH} characters each.")
    if any(label.encode(errors="replace").decode() != label for label in labels):
        raise SetupError("usage", "A label is not text in this locale. Use a UTF-8 locale, such as LANG=C.UTF-8.")
    text = without_colour(unix_lines(data.decode())).strip()
    if text.startswith("{\\rtf"):
        raise SetupError("unreadable_task", "The task was saved as rich text (RTF). Save it as plain text.")
    front = _FRONT_MATTER.match(text)
    lines = read_lines(text[front.end() :] if front else text)
    named = re.search(r"^title:\s*[\"']?(.+?)[\"']?$", front["fields"], re.MULTILINE) if front else None
    found = [(section, criteria_in(section)) for section in criteria_sections(lines)]
    wanted = list(dict.fromkeys(criterion for _, criteria in found for criterion in criteria))
    unread = next((section.heading for section, criteria in found if not criteria and has_content(section)), None)
    unread = unread if found else doubtful_heading(lines)
    first = next((line.text for line in lines if line.text and not is_other_heading(line.text)), "")
    first = first or next((line.text for line in lines if line.text), "")
    title = named[1] if named else wanted[0] if wanted and first == found[0][0].heading else first
    if not title:
        raise SetupError("empty_task", "The task has no text. Say what should change.")
    if len(wanted) > MAX_CRITERIA:
        raise SetupError("task_too_large", f"A task may have {MAX_CRITERIA} criteria at most. Split it.")
    deliverables = tuple(_deliverables(lines))
    if len(deliverables) > MAX_DELIVERABLES:
        raise SetupError("task_too_large", f"A task may have {MAX_DELIVERABLES} deliverables at most. Split it.")
    return TaskSpec(
        title=one_line(title, TITLE_LENGTH),
        text=text,
        criteria=numbered(wanted or [title]),
        labels=tuple(labels),
        deliverables=deliverables,
        unread_section=unread and one_line(unread.strip("*_: "), TITLE_LENGTH),
    )


def with_criteria(spec: TaskSpec) -> str:
    """Its text, for editing, with any criteria and marks that came from elsewhere written into it."""
    text, written = spec.text, numbered(written_criteria(spec.text))
    if not written and spec.has_only_its_title and spec.judged:
        return f"{text}\n"
    if not written:
        return f"{text}\n\n{sections(spec.criteria)}\n"
    for criterion, as_written in zip(spec.criteria, written, strict=False):
        if criterion.manual and not as_written.manual:
            text = text.replace(criterion.text, f"{criterion.text} (manual)", 1)
    return f"{text}\n"


def sections(criteria: Sequence[Criterion], deliverables: Sequence[Deliverable] = ()) -> str:
    """As `read_task` reads them."""
    lines = ["## Acceptance criteria", "", *(f"- {c.text}{' (manual)' * c.manual}" for c in criteria)]
    if deliverables:
        lines += ["", "## Deliverables", ""]
        lines += (f"- `{d.path}`" + (f": `{d.command}`" if d.command else "") for d in deliverables)
    return "\n".join(lines)


def numbered(texts: Sequence[str]) -> tuple[Criterion, ...]:
    return tuple(
        Criterion(id=f"C{number}", text=_MANUAL.sub("", text) or text, manual=bool(_MANUAL.search(text)))
        for number, text in enumerate(texts, 1)
    )


def _deliverables(lines: list[Line]) -> Iterator[Deliverable]:
    """Only items that begin with a path in backticks, since people also list deliverables in prose."""
    for section in deliverables_sections(lines):
        for item in list_items(section):
            yield from _named_in(item)


def _named_in(item: str) -> Iterator[Deliverable]:
    paths = _PATHS.match(item)
    if paths is None:
        return
    rest = item[paths.end() :]
    command = _COMMAND.search(rest)
    for name in re.findall(r"`([^`]+)`", paths[0]):
        path = name.replace("\\", "/").removeprefix("./").rstrip("/")
        if path.startswith("/") or path[1:2] == ":" or {"..", ".git"} & set(path.split("/")):
            raise SetupError("unreadable_task", f"The deliverable {path} is not inside the repository.")
        if re.search(r"[./\\]|file$|^[A-Z]+$", name) or command:  # Any other word is likelier a function than a file.
            yield Deliverable(path=path, command=command[1] if command else None)


def written_criteria(text: str) -> list[str]:
    """Only those that the author wrote as criteria, and never the title."""
    found = criteria_sections(read_lines(unix_lines(text)))
    return [criterion for section in found for criterion in criteria_in(section)]
