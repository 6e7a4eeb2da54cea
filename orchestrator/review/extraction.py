"""Finds the one JSON object in an agent's final message, or says why there isn't one.

It errs towards refusing: a refusal costs one more turn, and a wrong reading could be an approval.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from orchestrator.domain.text import decode

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_OBJECT_CHARS = 1024 * 1024
_MAX_FALSE_STARTS = 100
_MAX_OBJECTS = 1000

Json = dict[str, Any]

_OPENING = re.compile(r'\{\s*+"')
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[}\]])', re.DOTALL)
_REPLY_KEYS = ("summary", "findings", "criteria", "round", "severity", "evidence")
_REPLY_KEY = re.compile(rf'"(?:{"|".join(_REPLY_KEYS)})"\s*+:')
_STATED_STATUS = re.compile(r"""(?:status|verdict)["'*]*+\s*+[:=][\s"'*`]*+([\w-]++)( \w++)?""", re.IGNORECASE)
_THOUGHT = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratchpad|analysis)"
# As various models mark their reasoning. A tag in backticks is only being talked about.
_THINKING_TAG = re.compile(
    rf"(?P<opens><{_THOUGHT}(?: [^<>]{{0,100}})?>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis)"
    rf"|</{_THOUGHT} ?>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final|(?P<quoted>`</?{_THOUGHT}>`)",
    re.IGNORECASE,
)
_SYNONYMS = {
    "approve": "approved",
    "changes_requested": "request_changes",
    "requested_changes": "request_changes",
    "request_change": "request_changes",
    "reject": "request_changes",
    "rejected": "request_changes",
    "blocked": "block",
    "ready": "ready_for_review",
    "need_human": "needs_human",
}


class Malformed(Exception):
    """A reply that cannot be used, with complaints that its author can act on."""

    def __init__(self, *complaints: str) -> None:
        super().__init__(" ".join(complaints))
        self.complaints = complaints


def as_message(output: bytes) -> str:
    """Decode a program's output. Invalid bytes are replaced, so that stray ones around the reply do not spoil it."""
    try:
        return decode(output)
    except ValueError:
        return output.decode(errors="replace")


def normalize_enum(value: str) -> str:
    """Normalize an enum value: `Still Present` gives `still_present`."""
    return re.sub(r"[\s-]+", "_", value.strip().lower())


def normalize_status(value: str) -> str:
    return _SYNONYMS.get(normalize_enum(value), normalize_enum(value))


def extract(message: str, statuses: Collection[str]) -> Json:
    """Return the reply object in a message, or raise Malformed. `statuses` are the values its `status` may have."""
    if not message.strip():
        raise Malformed("The reply was empty. Send one JSON object.")
    replies, outside = _scan(message, statuses)
    if not replies:
        raise Malformed("The reply holds no JSON object with a `status`. Send one, as your final message.")
    _refuse_if_only_thought("\n".join(outside[:-1]), outside[-1])
    *drafts, reply = replies
    if any(key not in reply or reply[key] != value for draft in drafts for key, value in draft.items()):
        raise Malformed("The reply holds JSON objects that differ. Send exactly one.")
    around = "\n".join([*outside, f"verdict: {reply.get('verdict')}"])
    stated = {
        normalize_status(spelling)
        for first, second in _STATED_STATUS.findall(around)
        for spelling in (first, first + second)
    }
    if others := (stated & set(statuses)) - {normalize_status(str(reply.get("status")))}:
        raise Malformed(f"The reply also gives another status, `{min(others)}`. Give one.")
    return reply


def _refuse_if_only_thought(before: str, after: str) -> None:
    """An object is a draft unless the model's thinking ended before it. Some servers leave out the opening tag."""
    depth = 0
    for tag in _THINKING_TAG.finditer(before):
        if not tag["quoted"]:
            depth = depth + 1 if tag["opens"] else max(depth - 1, 0)
    if depth or any(not tag["quoted"] for tag in _THINKING_TAG.finditer(after)):
        raise Malformed("The JSON object is part of your thinking. Finish thinking, and then send the object alone.")


def _scan(message: str, statuses: Collection[str]) -> tuple[list[Json], list[str]]:
    """The top-level objects that look like a reply, and the texts before, between and after them."""
    replies: list[Json] = []
    around: list[str] = []
    position = kept = false_starts = objects = 0
    while opening := _OPENING.search(message, position):
        start = opening.start()
        if false_starts > _MAX_FALSE_STARTS or objects > _MAX_OBJECTS:
            raise Malformed("The message is full of JSON fragments. Send only the one object.")
        try:
            found, length, repeated = _parse(message[start : start + MAX_OBJECT_CHARS])
        except json.JSONDecodeError as error:
            _refuse_if_damaged_reply(error, statuses)
            false_starts += 1
            position = start + 1
            continue
        objects += 1
        position = start + length
        if normalize_status(str(found.get("status"))) in statuses or _is_shaped_like_reply(found):
            if repeated:
                raise Malformed(f"The key `{repeated[0]}` stands twice in one object. Give it once.")
            replies.append(found)
            around.append(message[kept:start])
            kept = position
    return replies, [*around, message[kept:]]


def _is_shaped_like_reply(found: Json) -> bool:
    keys = found.keys()
    return len(keys & {"status", *_REPLY_KEYS}) > 1 or "findings" in keys


def _parse(text: str) -> tuple[Json, int, list[str]]:
    """The object that the text starts with, its length, and any keys that were repeated."""
    repeated: list[str] = []

    def build(pairs: list[tuple[str, Any]]) -> Json:
        built: Json = {}
        for key, value in pairs:
            if key in built:
                repeated.append(key)
            built[key] = value
        return built

    decoder = json.JSONDecoder(strict=False, object_pairs_hook=build)
    try:
        try:
            found, length = decoder.raw_decode(text)
        except json.JSONDecodeError as error:
            if not text[: error.pos + 1].rstrip("}] \t\r\n").endswith(","):
                raise
            found, length = decoder.raw_decode(_STRING_OR_LAST_COMMA.sub(lambda m: m[1] or " ", text))
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError):
        raise Malformed("The JSON is nested too deeply, or holds an enormous number.") from None
    return found, length, repeated


def _refuse_if_damaged_reply(error: json.JSONDecodeError, statuses: Collection[str]) -> None:
    """Raise Malformed if the invalid JSON is a broken reply. A stray brace in prose is ignored."""
    valid_part, rest = error.doc[: error.pos], error.doc[error.pos :]
    ends_here = not rest.strip().strip("`") or error.msg.startswith("Unterminated string")
    if ends_here and len(error.doc) == MAX_OBJECT_CHARS:
        raise Malformed("The JSON object is over 1 MiB. Shorten it.")
    if ends_here:
        raise Malformed("The JSON object is cut off before its end. Send all of it, shorter if need be.")
    stated = {normalize_status(first) for first, _ in _STATED_STATUS.findall(valid_part)}
    if _REPLY_KEY.search(valid_part) or stated & set(statuses):
        raise Malformed(f"The JSON is not valid: {error.msg}, where it reads {rest[:40]!r}.")
