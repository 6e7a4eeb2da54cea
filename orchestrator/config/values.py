"""The kinds of value that agent-flow.toml holds."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from orchestrator.domain.model import Model

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def _seconds(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(f"(?:{_SPAN})+", value.strip().lower()):
        return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_SPAN, value.lower()))
    if isinstance(value, str | bool):
        raise ValueError('write a duration such as "90s", "10m" or "1h30m"')
    return value


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _host(value: str) -> str:
    """Normalize a host and port. A whole URL is accepted too, because people paste those."""
    host = re.sub(r"^https?://|/.*", "", value.strip().lower())
    host = f"[{host}]" if re.fullmatch(r"([0-9a-f]*:){2,}[0-9a-f.]*", host) else host
    match = re.fullmatch(r"(?:\*|(?:\*\.)?[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", host)
    if not match or not 0 < int(match[1] or 1) < 65536 or re.fullmatch(r"[\d.]+/\d+", value.strip()):
        raise ValueError('give a host such as "example.com", "*.example.com" or "127.0.0.1:5432"')
    return host


Host = Annotated[str, AfterValidator(_host)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, allow_inf_nan=False)]
Wait = Annotated[float, BeforeValidator(_seconds), Field(ge=0, allow_inf_nan=False)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, strict=True)]
Name = Annotated[str, matching(r"\w[\w\u0300-\u036f .:+-]{0,63}", "use up to 64 letters, digits, spaces or - _ . : +")]
Variable = Annotated[str, matching(r"[A-Za-z_]\w*", "give the name of a variable, not its value")]
Origin = Annotated[
    str,
    matching(r"https?://\S+", 'give an address such as "https://gateway.example"'),
    AfterValidator(lambda url: url.rstrip("/").removesuffix("/v1")),
]
HostPath = Annotated[str, matching(r"(/|~/).*", "give an absolute path, or one that starts with ~/")]
Word = Annotated[str, matching(r"[^\0]*", "it holds a NUL character, which no program can be given")]
Command = Annotated[str, matching(r"(?s)\s*[^\s\0][^\0]*", "give a shell command")]


class Table(Model):
    """The base class of every TOML table. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", serialize_by_alias=True)
