"""Finds the sections of a task's text that hold its criteria and its deliverables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from orchestrator.domain.task_lines import ITEM, Line

_FULL_NAME = (
    r"(?:acceptance[\s_-]+criteri(?:as?|on)|definition[\s_-]+of[\s_-]+done|(?:akzeptanz|abnahme)kriterien"
    r"|critères d['\u2019]acceptation|crit[eé]rios de ace(?:ptación|itação|ite)|критерии при[её]мки"
    r"|验收标准|受け?入れ?(?:条件|基準))"
)
# These can mean other things, so they count in fewer places.
_SHORT_NAME = (
    r"(?:acceptance(?: (?:tests?|checks?|checklist|conditions|scenarios|requirements))?|ACs?|DoD"
    r"|(?:(?:success|exit|done|completion) )?criteria|criteria for (?:acceptance|success|completion)"
    r"|conditions of (?:satisfaction|acceptance)|done (?:when|means))"
)
_NAME = rf"(?:(?P<full>{_FULL_NAME})|{_SHORT_NAME})"
_HEADING = re.compile(
    rf"(?:\d{{1,3}}[.)])?[\W_]*{_NAME}(?:\s*(?:[/&,+]|and|or)\s*(?:{_FULL_NAME}|DoD))?"
    r"(?:\s*\([^)]*\))?(?:[\s*_]*[:\uff1a](?:[*_]+(?=\s|$))?\s*(?P<rest>.*)|[\W_]*)",
    re.IGNORECASE,
)
_QUALIFIED_NAME = re.compile(
    rf"(?i)[\W\d_]*(?:(?!(?:no|non|not|old|the|on|of|about)\b)[\w-]+ )?{_FULL_NAME}(?: (?:for|of|and|&) .*|[\W_]*)"
)
_STARTS_WITH_NAME = re.compile(rf"(?i)[\W\d_]*{_FULL_NAME}")
_EMOJI_CODE = re.compile(r"(?<!\w):[a-z0-9_+-]{1,40}:(?!\w)")
_BETWEEN_LANGUAGES = re.compile(r"[/|()\[\]·\u2013\u2014]| - |[^\x00-\u024f]+")
_LONGEST_HEADING = 120
_SEEMS_LIKE_CRITERIA = re.compile(r"(?i)[ck]rit[eéè]r|критери|acceptance|definition of done")
_SPEAKS_OF_ACCEPTANCE = re.compile(
    rf"(?i){_FULL_NAME}|\bacceptance\b|\b(?:success|exit|done|completion) criteri|\bdone (?:when|means)\b"
    r"|\bcriteria for (?:success|completion|done)\b"
)
# Any other label may be a group of criteria, such as "On Windows:". Losing one is worse than gaining one.
_OTHER_HEADING = re.compile(
    r"[\W_]*(?:(?:additional|other|technical|implementation|dev) )?"
    r"(?:notes?|context|background|description|summary|problem|overview|details|references?|links?|related|see also"
    r"|hints?|tasks|to.?do|questions|screenshots?|environment|out.of.scope|not in scope|non.goals?|steps to reproduce"
    r"|deliverables?)"
    r"[\W_]*",
    re.IGNORECASE,
)
_DELIVERABLES = re.compile(r"(?i)[\W_]*deliverables?[\W_]*")
NUMBERED = re.compile(
    r"(?i)[*_]{0,2}(?:AC|criterion)[ #-]{0,2}\d+(?:\.\d+)*[*_]{0,2}(?: ?[:.)\u2013\u2014-]+|$|(?<=[*_]) )"
)
"""The start of a criterion such as `**AC1 - Rounding**`."""
SCENARIO = re.compile(r"(?i)[*_]{0,2}scenario(?: outline| template)?(?: ?#?\d+)?[*_]{0,2} ?[:\u2013\u2014-]")
STEP = re.compile(r"(?i)[*_]{0,2}(given|when|then|and|but)[*_:,]{0,3} ")


@dataclass(frozen=True)
class Section:
    heading: str
    lines: list[Line]
    inline: str = ""
    """What follows the heading on its own line, as in `Acceptance criteria: it works`."""


def criteria_sections(lines: list[Line]) -> list[Section]:
    title = _title_index(lines)
    found = [
        Section(line.text, list(_body(lines, index)), inline)
        for index, line in enumerate(lines)
        if (inline := _after_criteria_heading(line, is_title=index == title)) is not None
    ]
    return found or list(islice(_without_heading(lines, title), 1))


def deliverables_sections(lines: list[Line]) -> Iterator[list[Line]]:
    return (list(_body(lines, index)) for index, line in enumerate(lines) if _DELIVERABLES.fullmatch(line.text))


def doubtful_heading(lines: list[Line]) -> str | None:
    """A heading that speaks of acceptance or of being done, though not in a way that says that criteria follow."""
    headings = (line.text for line in lines[_title_index(lines) + 1 :] if line.heading or line.is_label)
    return next(filter(_SPEAKS_OF_ACCEPTANCE.search, headings), None)


def is_other_heading(text: str) -> bool:
    return bool(_OTHER_HEADING.fullmatch(_EMOJI_CODE.sub("", text)))


def _title_index(lines: list[Line]) -> int:
    return next((index for index, line in enumerate(lines) if line.text), 0)


def _after_criteria_heading(line: Line, *, is_title: bool = False) -> str | None:
    """The rest of the line, often empty, if it is a heading for criteria. Otherwise None."""
    if line.cells:
        return None
    may_be_title = is_title and line.heading < 2
    is_item = not line.heading and ITEM.fullmatch(line.text)
    words = line.text[:_LONGEST_HEADING]
    # Codes are taken only from the heading itself, and not from a criterion that follows it.
    for text in (line.text.strip(), _EMOJI_CODE.sub("", words).strip() + line.text[_LONGEST_HEADING:]):
        match = _HEADING.fullmatch(text)
        if match and (match["full"] or not (is_item or (may_be_title and not line.is_label))):
            rest = match["rest"] or ""
            return "" if rest.endswith(":") or (line.heading and _SEEMS_LIKE_CRITERIA.match(rest)) else rest
    if may_be_title or is_item or words != line.text:
        return None
    words = _EMOJI_CODE.sub("", words)
    names = (_HEADING.fullmatch(part.strip()) for part in _BETWEEN_LANGUAGES.split(words))
    if line.heading and _STARTS_WITH_NAME.match(words):
        return ""
    if line.heading or line.is_label:
        is_heading = _QUALIFIED_NAME.fullmatch(words) or any(name and (name["full"] or line.heading) for name in names)
        return "" if is_heading and not NUMBERED.match(words) else None
    return "" if len(words.split()) < 9 and words[-1:] != "." and any(n and n["full"] for n in names) else None


def _without_heading(lines: list[Line], title: int) -> Iterator[Section]:
    """Criteria that say by their own form what they are: `AC1: …`, or a scenario with steps."""
    written = [(index, line.text) for index, line in enumerate(lines) if line.text and index > title]
    for (index, text), (_, following) in zip(written, [*written[1:], (0, "")], strict=False):
        if NUMBERED.match(_unlisted(text)) or (SCENARIO.match(text) and STEP.match(_unlisted(following))):
            yield Section(text, [lines[index], *_body(lines, index)])


def _unlisted(text: str) -> str:
    return item["text"] if (item := ITEM.fullmatch(text)) else text


def _body(lines: list[Line], start: int) -> Iterator[Line]:
    """The lines under a heading, up to the next heading of its rank."""
    level, is_first = lines[start].heading or 6, True
    in_jira_list = lines[start].markup == "jira"
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if _ends_any_section(lines, index):
            return
        if line.markup == "#" and (in_jira_list or (is_first and _starts_jira_list(lines, start, index))):
            in_jira_list, line = True, Line(f"- {line.text}")
        elif line.heading and is_first and not lines[start].heading:
            level = line.heading - 1  # A bold label has no rank, so the headings right under it are its own.
        elif 0 < line.heading <= level and not (NUMBERED.match(line.text) or SCENARIO.match(line.text)):
            return
        elif not line.text and lines[start].markup == "#":
            in_jira_list = False
        is_first = is_first and (not line.text or (line.is_label and not line.heading and lines[start].heading > 0))
        yield line


def _ends_any_section(lines: list[Line], index: int) -> bool:
    line = lines[index]
    if (line.heading or line.is_label) and is_other_heading(line.text):
        following = lines[index + 1].text if index + 1 < len(lines) else ""
        return not (line.text == "Background:" and STEP.match(following))
    return _after_criteria_heading(line) is not None or bool(_DELIVERABLES.fullmatch(line.text))


def _starts_jira_list(lines: list[Line], start: int, index: int) -> bool:
    """Jira numbers a list with `#`, which in Markdown makes each item a heading of the first rank."""
    following = lines[index + 1] if index + 1 < len(lines) else Line()
    is_repeated = following.markup == "#" and following.heading == 1
    return lines[index].heading == 1 and (is_repeated or lines[start].markup != "#")
