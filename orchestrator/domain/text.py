"""Other people's text: decoding it, and making it safe to show."""

import json
import re
import unicodedata
from collections.abc import Iterable

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# Control characters, the marks that reorder text on screen, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WRAPPER = re.compile(r"<(?=[\s/]*untrusted)", re.IGNORECASE)
# How other encodings look when read as Windows-1252: a word of accented letters alone (Cyrillic, Greek, Chinese),
# a sign in the middle of a word (Polish), or a sign before each letter (Japanese).
_GARBLED = re.compile(
    r"([\xa1-\xff])(?!\1)[\xa1-\xff]{3}|[a-z][\xa3\xb3\xb9\xbf][a-z\xb9\xea\xf3]|(?:[\u0192\u201a].){3}"
)


def decode(data: bytes) -> str:
    """Read a file as editors save it, with LF line ends. Raises ValueError if it is not text."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not valid {encoding}; save the file as UTF-8") from None
    if "\0" in text:
        raise ValueError("it holds binary data, not text")
    return unix_lines(text).removesuffix("\x1a")  # The end-of-file mark that Windows' `copy` adds.


def decode_prose(data: bytes) -> str:
    """Like `decode`, but it refuses text in an old encoding other than Windows-1252, whose words would be garbled.

    charset-normalizer judges a file as a whole: it passes one Russian line in an English task, and refuses Finnish.
    """
    text = decode(data)
    if encoding_of(data) == "cp1252" and (garbled := _GARBLED.search(text)):
        line = text.count("\n", 0, garbled.start()) + 1
        raise ValueError(f"line {line} is in neither UTF-8 nor Windows-1252; save the file as UTF-8")
    return text


def encoding_of(data: bytes) -> str:
    """The codec for a file: the one that its byte order mark names, or else UTF-16, UTF-8 or Windows-1252.

    Statistical detectors do not suit: they misread some valid UTF-8, or add a tenth of a second to every command.
    """
    # This function is not particular to JSON when there is a mark. Without one, it assumes an ASCII first character.
    if (marked := json.detect_encoding(data)) in ("utf-8-sig", "utf-16", "utf-32"):
        return marked
    # In UTF-16, each Latin character has a zero as its high byte.
    for encoding, high_byte in (("utf-16-le", 1), ("utf-16-be", 0)):
        if b"\0" in data and data[high_byte::2].count(0) * 4 > len(data):
            return encoding
    # UTF-8 with a few bad bytes is damaged, and is refused. With no valid sequence at all, it is Windows-1252.
    return "cp1252" if not data.isascii() and data.decode("utf-8", "ignore").isascii() else "utf-8"


def unix_lines(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """The text with everything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def is_blank(text: str) -> bool:
    """Whether it has only spaces and characters that do not show, such as a zero-width space."""
    return all(char.isspace() or unicodedata.category(char) in ("Cc", "Cf") for char in text)


def fold_name(path: str) -> str:
    """The name as a file system that ignores case and Unicode form sees it."""
    return unicodedata.normalize("NFC", path).casefold()


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(without_colour(text[: limit * 8]).split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def listing(items: Iterable[str], most: int = 5) -> str:
    """Items for a sentence: `a, b and 3 more`."""
    names = list(items)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def untrusted(text: str, kind: str) -> str:
    """Wrap text for a prompt, so that it can neither close its wrapper nor open another."""
    return f"<untrusted_{kind}>\n{_WRAPPER.sub('&lt;', text).strip()}\n</untrusted_{kind}>"


def without_email(actor: str) -> str:
    """The name alone, from an actor that is a git identity such as `Name <address>`."""
    return actor.partition(" <")[0]
