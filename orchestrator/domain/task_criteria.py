"""Reads the criteria in one section of a task: from lists, paragraphs, tables, subheadings and Gherkin."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from orchestrator.domain.task_lines import ITEM, Line
from orchestrator.domain.task_sections import NUMBERED, SCENARIO, STEP, Section
from orchestrator.domain.text import one_line

MANUAL_MARK = r"[(\[]manual(?:ly)?(?: (?:check|test|step)(?:ed)?)?[)\]]"
_PLACEHOLDER = re.compile(
    r"(?i)(?:n/?a|n\.a|none(?: yet)?|nil|no response|not applicable|to.?do|tb[acd]|to be \w+ed)?"
    r"|(?:n/a|not applicable) ?[(,\u2013\u2014-].*|tb[acd] ?[(:,\u2013\u2014-].*"
)
_STRUCK = re.compile(r"(`[^`]*`)|~~[^~]+(?:~[^~]+)*~~|<(?:del|s|strike)>[^<]*</\w+>|^~[^~]+~$|^-[^\W\d].*\w-$")
_WHY_STRUCK = re.compile(
    r"(?i)[*_ ]*(?:\(.*\)[*_.]*$|[:,\u2013\u2014-] |(?:dropped|removed|moved|descoped|obsolete|no longer|not needed)\b)"
)
_NOT_TEXT = re.compile(
    r"(?i)(?:!\[[^\]]*\]\([^)]*\) ?)+|(?:see:? )?https?://\S+"
    r"|(?=</?(?:img|table|t[rdh]|thead|tbody)\b)(?:<[^<>]*+> ?)++"
)
_HTML_TABLE = re.compile(r"(?i)<(?:table|t[rdh]|thead|tbody)\b.*</(?:table|t[rdh]|thead|tbody)>")
_LEAD_IN = re.compile(r"(?i):[*_]*$|\b(?:the following|as follows|all of these|(?:criteria|items|list) below)\b")
_OBLIGATION = re.compile(r"(?i)\b(?:must|shall|should)\b")
_BOOKKEEPING = re.compile(r"(?i)[\W_]*(?:id|no|nr|ref|ac|status|done|met|pass(?:ed)?|owner|priority)?[\W_]*")
_ROW_NUMBER = re.compile(r"(?i)[\W_]*(?:[a-z]{0,3}[ -]?[\d.]+|x)?[\W_]*")
_LONGEST_COLUMN_NAME = 60
_LONGEST_BACKGROUND = 500


@dataclass
class _Block:
    kind: Literal["title", "item", "paragraph", "row", "scenario"]
    text: str
    indent: int = 0
    rank: int = 7
    """A title's level. A bold label ranks below every heading."""
    is_named: bool = False
    """It began with a name such as `AC1`, so it is surely a criterion."""


def criteria_in(section: Section) -> list[str]:
    blocks = [block for block in _join_scenarios(_blocks(section.lines)) if _is_text(block)]
    groups: list[list[_Block]] = [[]]
    for block in blocks:
        if block.kind == "title" or (block.is_named and block.kind == "paragraph"):
            groups.append([])
        groups[-1].append(block)
    texts = [section.inline, *_entries(groups[0], with_prose=not section.inline)]
    has_list = any(block.kind != "paragraph" for block in groups[0])
    for group, following in pairwise([*groups[1:], []]):
        texts += _group(group, following, after_list=has_list)
    return [text for text in map(_without_struck, texts) if not _is_placeholder(text)]


def has_content(section: Section) -> bool:
    """Whether it holds code, a picture or other text. A section that says `N/A`, or is struck out, does not."""
    blocks = (block for block in _blocks(section.lines) if block.kind != "title")
    return any(line.is_code for line in section.lines) or any(
        not (_is_placeholder(_without_struck(block.text)) or _LEAD_IN.search(block.text)) for block in blocks
    )


def list_items(lines: Sequence[Line]) -> list[str]:
    return [_without_struck(block.text) for block in _blocks(lines) if block.kind == "item"]


def _is_text(block: _Block) -> bool:
    """A picture, a bare link or the rows of an HTML table are not. A sentence that begins with a tag is."""
    return not (_NOT_TEXT.fullmatch(block.text) or (block.kind != "item" and _HTML_TABLE.fullmatch(block.text)))


def _blocks(lines: Sequence[Line]) -> list[_Block]:
    blocks: list[_Block] = []
    header: tuple[str, ...] = ()
    adjacent = False
    for line in lines:
        last = blocks[-1] if blocks else _Block("title", "")
        if line.is_header:
            header = line.cells
        elif line.cells:
            blocks.append(_Block("row", _row(header, line.cells)))
        elif line.text and _continues(last, line, adjacent):
            last.text += f" {line.text}"
        elif line.text:
            blocks.append(_block(line))
        adjacent = bool(line.text)
    return blocks


def _continues(last: _Block, line: Line, adjacent: bool) -> bool:
    text = line.text
    if line.heading or line.is_label or ITEM.fullmatch(text) or NUMBERED.match(text) or SCENARIO.match(text):
        return False
    if last.kind == "item":
        return adjacent or line.indent > last.indent
    # People also write one criterion on each line, with no bullets. A line that merely wrapped begins in lower case.
    wrapped = last.text.endswith(",") or (text[0].islower() and not STEP.match(text) and last.text[-1:] not in ".;:")
    return last.kind == "paragraph" and adjacent and wrapped


def _block(line: Line) -> _Block:
    item = None if line.heading else ITEM.fullmatch(line.text)
    text = item["text"] if item else line.text
    if name := NUMBERED.match(text):
        text = text[name.end() :].strip()
        if len(re.findall(r"\*\*|__", name[0])) == 1:  # The bold type that began before the name ends after it.
            text = re.sub(r"\*\*|__", "", text, count=1).strip()
    if item:
        return _Block("item", text, line.indent, is_named=bool(name))
    if line.heading or (line.is_label and not STEP.match(text)):
        return _Block("title", text.strip("*_ "), rank=line.heading or 7, is_named=bool(name))
    return _Block("paragraph", text, line.indent, is_named=bool(name))


def _row(header: Sequence[str], cells: Sequence[str]) -> str:
    """A row as a sentence. With several columns that say something, each cell is given its column's name."""
    named = [(header[n] if n < len(header) else "", cell) for n, cell in enumerate(cells) if cell]
    kept = [
        (name, cell)
        for name, cell in named
        if not _BOOKKEEPING.fullmatch(name[:_LONGEST_COLUMN_NAME])
        or not (_ROW_NUMBER.fullmatch(cell[:_LONGEST_COLUMN_NAME]) or (name.strip("#*_ ") and len(cell.split()) < 3))
    ]
    if not kept or not _without_struck(kept[0][1]) or all(_is_placeholder(cell) for _, cell in kept):
        return ""
    if len(kept) == 1:
        return kept[0][1]
    text = "; ".join(f"{one_line(name, _LONGEST_COLUMN_NAME).strip('*_')}: {cell}".lstrip(": ") for name, cell in kept)
    unmarked, marks = re.subn(rf"(?i) ?{MANUAL_MARK}", "", text)
    return unmarked + " (manual)" * bool(marks)


def _join_scenarios(blocks: Sequence[_Block]) -> Iterator[_Block]:
    """Make one block of each Gherkin scenario, with its steps, its examples and the feature's background."""
    background, start = "", 0
    while start < len(blocks):
        first, end = blocks[start], _end_of_scenario(blocks, start)
        text = " ".join(b.text + ";" * (b.kind == "row") for b in blocks[start + 1 : end]).removesuffix(";")
        if first.text == "Background:":
            background = one_line(text, _LONGEST_BACKGROUND)
        elif text or SCENARIO.match(first.text):
            opening = first.text if STEP.match(first.text) or not text else f"{first.text.rstrip(':.')}:"
            whole = f"{opening} {text}".strip() + f" (Background: {background})" * bool(background)
            yield _Block("scenario", whole) if text else first
        elif first.kind == "item" or not first.text.startswith("Feature:"):
            yield first
        start = end


def _end_of_scenario(blocks: Sequence[_Block], start: int) -> int:
    """The index after the last block that belongs with this one."""
    first = blocks[start]
    is_heading = SCENARIO.match(first.text) or first.text == "Background:"
    if first.kind == "row" or not (is_heading or STEP.match(first.text)):
        return start + 1
    has_outcome = not is_heading and bool(re.search(r"(?i)\bthen\b", first.text))
    for index in range(start + 1, len(blocks)):
        block, step = blocks[index], STEP.match(blocks[index].text)
        word = step[1].lower() if step and block.kind != "row" else ""
        # A list of sentences that each begin with "When" is not a scenario.
        is_new = word in ("given", "when") and not is_heading and (has_outcome or _first_word(first) in (word, "when"))
        if is_new or not (word or (index > start + 1 and (block.kind == "row" or block.text == "Examples:"))):
            return index
        has_outcome = has_outcome or word == "then"
    return len(blocks)


def _first_word(block: _Block) -> str:
    return step[1].lower() if (step := STEP.match(block.text)) else ""


def _group(group: list[_Block], following: list[_Block], *, after_list: bool) -> list[str]:
    """The criteria under one subheading. After the section's own list, a plain one is likelier to head a remark."""
    title, *body = group
    if title.text and not _without_struck(title.text):
        return []
    if after_list and not title.is_named:
        return _entries(body, with_prose=False)
    entries, name = _entries(body, with_prose=True), title.text.rstrip(":")
    if not body:
        heads_others = following and (following[0].is_named or following[0].rank > title.rank)
        return [name] if title.is_named or not (heads_others or title.text.endswith(":")) else []
    is_described = title.is_named and body[0].kind == "paragraph" and entries[:1] == [body[0].text]
    if is_described or (len(entries) == 1 and all(block.kind in ("paragraph", "scenario") for block in body)):
        first, *others = entries
        if _is_placeholder(_without_struck(first)):
            return [name, *others] if title.is_named else []
        return [f"{name.rstrip('.')}: {first}" if name else first, *others]
    return [name, *entries] if title.is_named or SCENARIO.match(name) else entries


def _entries(blocks: Sequence[_Block], *, with_prose: bool) -> list[str]:
    """A paragraph above a list is a criterion, unless it only leads into it. One below is a remark, unless it binds."""
    last_listed = max((n for n, block in enumerate(blocks) if block.kind != "paragraph"), default=-1)
    texts = []
    for index, block in enumerate(blocks):
        if block.kind != "paragraph":
            texts.append(block.text)
        elif index < last_listed:
            before, stop, last_sentence = block.text.rpartition(". ")
            is_lead_in = _LEAD_IN.search(last_sentence)
            texts.append((before + stop).strip() if is_lead_in else block.text)
        elif (with_prose and last_listed < 0) or _OBLIGATION.search(block.text):
            texts.append(block.text)
    return texts


def _without_struck(text: str) -> str:
    """Empty if all of it is struck out, but for a remark on why."""
    first = _STRUCK.match(text)
    if first and not first[1] and _WHY_STRUCK.match(text, first.end()):
        return ""
    return " ".join(_STRUCK.sub(lambda match: match[1] or "", text).split())


def _is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text.strip("*_[]<>.…?!\u2013\u2014- ").removeprefix("(").removesuffix(")")))
