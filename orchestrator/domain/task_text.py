"""From a task's text, as people write it, to its title and acceptance criteria."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.domain import markdown
from orchestrator.domain.errors import SetupError
from orchestrator.domain.specs import Criterion, Deliverable, TaskSpec
from orchestrator.domain.text import one_line, unix_lines, without_colour

MAX_TEXT_BYTES = 256 * 1024
MAX_CRITERIA = 200
MAX_DELIVERABLES = 200
MAX_LABELS = 100
LABEL_LENGTH = 100
TITLE_LENGTH = 120

_NAME = r"(?:acceptance[\s_-]+criteri(?:a|on)|definition[\s_-]+of[\s_-]+done)"
_SECTION = re.compile(
    rf"(?:h[1-6]\.|\d{{1,3}}[.)])?[\W_]*{_NAME}(?:\s*(?:[/&,+]|and|or)\s*(?:{_NAME}|DoD))?"
    r"(?:\s*\([^)]*\))?(?:[\s*_]*[:\uff1a](?:[*_]+(?=\s|$))?\s*(?P<rest>.*)|[\W_]*)",
    re.IGNORECASE,
)
# Any other label may be a group of criteria, such as "On Windows:". Losing one is worse than gaining one.
_OTHER_SECTION = re.compile(
    r"(?:h[1-6]\.)?[\W_]*(?:(?:additional|other|technical|implementation|dev) )?"
    r"(?:notes?|context|background|description|summary|problem|overview|details|references?|links?|related|see also"
    r"|hints?|tasks|to.?do|questions|screenshots?|environment|out.of.scope|not in scope|non.goals?|steps to reproduce"
    r"|deliverables?)"
    r"[\W_]*",
    re.IGNORECASE,
)
_MARKER = r"[-*+\u2013\u2014]\s|[•◦▪‣·●○■➢\uf0a7\uf0b7]|\(?\d{1,3}[.)](?!\d)|\(?[a-z][.)]\s|AC-?\d+[:.)]"
_BOX = r"\[[ xX✓]?\](?!\()|[☐☑☒✅✓✔]"
_ITEM = re.compile(rf"(?:(?:{_MARKER})\s*(?:{_BOX})?|-?(?:{_BOX}))\s*(?P<text>.*)")
_MARK = r"[(\[]manual(?:ly)?(?: (?:check|test|step)(?:ed)?)?[)\]]"
# The last choice is tried at every position, so its repeats are bounded.
_MANUAL = re.compile(rf"(?i)^[\W_]*{_MARK}[*_]*:?\s*|^manual(?: check| test)?:\s*|\s?[*_]{{0,6}}{_MARK}[*_.]*$")
_DELIVERABLES = re.compile(r"(?i)[\W_]*deliverables?[\W_]*")
_LETTERS = r"\w ./\\@+\x80-\U0010ffff-"
# Brackets count only where there is a folder, as in `app/[id].tsx`, or `parse(a.b)` would be a file.
_PATH = rf"(?:[A-Za-z]:)?[{_LETTERS}]+|(?=[\w.@-]+[/\\])[][()${_LETTERS}]+"
_PATHS = re.compile(rf"(?:`(?:{_PATH})`(?:,? and |, |,)?)+")
_COMMAND = re.compile(
    r"(?i)(?:^\s*[:\u2013\u2014-]+"
    r"|\b(?:run|running|command|(?:(?:re)?generated?|made|built) (?:it )?(?:with|by|via)):?)"
    r"\s*`([^`]+)`[.)\s]*$"
)
_LABEL = re.compile(r"(\*\*|__)[^*_]+\1:?|[^.!?]{1,60}:|h[1-6]\. .*")
_FRONT_MATTER = re.compile(r"---\n(?P<fields>(?:(?:[\w-]+:|[ -] )[^\n]*\n)+)---\n")
_COMMENT = re.compile(r"`[^`\n]*`|<!--.*?(?:-->|\Z)", re.DOTALL)
# What word processors and web pages leave in pasted text: spaces, soft line breaks and marks with no width.
_PASTED = str.maketrans("\xa0\v\f\x85\u2028\u2029", " \n\n\n\n\n", "\u200b\ufeff")
_HTML_HEADING = re.compile(r"(?:<(?:h[1-6]|b|strong|summary|details)>)+([^<]*)(?:</\w+>)+", re.IGNORECASE)


@dataclass(frozen=True)
class _Line:
    text: str
    indent: int
    heading: int
    """Its level, or 0."""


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
    lines = list(_prose(text[front.end() :] if front else text))
    named = re.search(r"^title:\s*[\"']?(.+?)[\"']?$", front["fields"], re.MULTILINE) if front else None
    wanted = list(dict.fromkeys(_criteria(lines)))
    first = next((line.text for line in lines if line.text and not _OTHER_SECTION.fullmatch(line.text)), "")
    first = first or next((line.text for line in lines if line.text), "")
    title = named[1] if named else wanted[0] if wanted and _SECTION.fullmatch(first) else first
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
    )


def with_criteria(spec: TaskSpec) -> str:
    """Its text, for editing, with any criteria and marks that came from elsewhere written into it."""
    text, written = spec.text, numbered(written_criteria(spec.text))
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


def _deliverables(lines: list[_Line]) -> Iterator[Deliverable]:
    """Only items that begin with a path in backticks, since people also list deliverables in prose."""
    for index, line in enumerate(lines):
        if _DELIVERABLES.fullmatch(line.text):
            for item in _items(_section(lines, index), or_prose=False):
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
    """Only those under a heading that says so."""
    return list(_criteria(list(_prose(unix_lines(text)))))


def _prose(text: str) -> Iterator[_Line]:
    """The lines that a reader of the rendered page would take for prose.

    Markdown decides what is a heading or fenced code. Lists are read from the lines themselves,
    since people also write them with bullets and boxes that Markdown does not know.
    """
    text = _COMMENT.sub(lambda match: "" if match[0].endswith("-->") else match[0], text.translate(_PASTED))
    lines = text.expandtabs(4).split("\n")
    levels: dict[int, int] = {}
    tokens = markdown.blocks(text, html=False)
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence" or (token.type == "hr" and token.level == 0):
            lines[start:end] = [""] * (end - start)
        elif token.type == "heading_open" and token.level == 0 and end - start <= 2:
            lines[start:end] = [tokens[index + 1].content] + [""] * (end - start - 1)
            levels[start] = int(token.tag[1])
    for number, line in enumerate(lines):
        words = " ".join(line.lstrip("> ").split())
        if html := _HTML_HEADING.fullmatch(words):
            words, levels[number] = html[1], 3
        yield _Line(words.strip("-=") and words, len(line) - len(line.lstrip("> ")), levels.get(number, 0))


def _criteria(lines: list[_Line]) -> Iterator[str]:
    for index, line in enumerate(lines):
        if match := _SECTION.fullmatch(line.text):
            if match["rest"] and not match["rest"].endswith(":"):
                yield match["rest"]
            yield from _items(_section(lines, index), or_prose=not match["rest"])


def _section(lines: list[_Line], start: int) -> Iterator[_Line]:
    """The lines under a heading, up to the next heading of its rank."""
    level = lines[start].heading or 6
    for line in lines[start + 1 :]:
        label = not line.indent and _LABEL.fullmatch(line.text) and not _ITEM.fullmatch(line.text)
        ends = 0 < line.heading <= level or ((label or line.heading) and _OTHER_SECTION.fullmatch(line.text))
        if ends or _SECTION.fullmatch(line.text) or _DELIVERABLES.fullmatch(line.text):
            return
        yield _Line("", 0, 0) if line.heading or label else line


def _items(section: Iterator[_Line], *, or_prose: bool) -> list[str]:
    items: list[str] = []
    prose: list[str] = []
    indent, adjacent = 0, False
    for line in section:
        if match := _ITEM.fullmatch(line.text):
            items.append(match["text"])
            indent, adjacent = line.indent, True
        elif not line.text:
            adjacent = False
        elif items and (adjacent or line.indent > indent):
            items[-1] += f" {line.text}"
        elif or_prose and line.text != "_No response_":
            prose.append(line.text)
    return [item.strip() for item in items or prose if item.strip()]
