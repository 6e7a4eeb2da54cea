"""Finds credentials in added lines. Every regex repetition is bounded or possessive, so the scan takes linear time."""

import re
from collections.abc import Iterator

from orchestrator.domain.changes import Edit, Flag

_TOKENS = {
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,255}|github_pat_\w{30,255}",
    "a GitLab token": r"glpat-[\w-]{20,255}",
    "a Slack token": r"xox[abeprs]-[A-Za-z0-9-]{10,255}|hooks\.slack\.com/services/T[\w/]{30,255}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{16,255}",
    "a model provider's key": r"sk-(?:(?:ant|proj|svcacct|or)-[\w-]{20,255}|[A-Za-z0-9]{32,255})",
    "a Google API key": r"AIza[\w-]{35}",
    "a registry token": r"(?:npm|hf)_[A-Za-z0-9]{34,255}|pypi-AgE[\w-]{50,255}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "a signed web token": r"eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{20}",
}
_TOKEN = re.compile(r"(?<![\w-])(?:" + "|".join(f"({pattern})" for pattern in _TOKENS.values()) + ")")
# A header inside a closed string is code that recognises keys, not a key.
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s*+$|(?:\\[rn]| ){0,2}[\w+/]{16})")
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@]{6,200}+)@")
_SETTING = r"(?:password|passwd|secret|token|(?:api|access|private|secret|signing)[_-]?key)[\"']?\]?"
_QUOTED = re.compile(
    rf"{_SETTING}(?:: ?&?\w{{1,10}})? {{0,40}}(?::=|=>|[:=]) {{0,40}}[bu]?[\"'`]([^\s\"'`]{{10,200}}+)[\"'`]",
    re.I,
)
_BARE = re.compile(rf"{_SETTING} {{0,40}}[:=] {{0,40}}([^\s\"'`]{{10,200}}+)(?!\S)", re.I)
_BEARER = re.compile(r"Bearer ([\w.+/=-]{20,200})")
_SETTINGS_FILE = re.compile(r"\.(env|ya?ml|ini|cfg|conf|properties|sh|npmrc|pypirc)$|\.env\.|Dockerfile")

_PLACEHOLDER = re.compile(r"example|placeholder|redacted|dummy|fake|sample|your|change.?me|x{5}|0{8}|\.\.\.", re.I)
_NOT_A_VALUE = re.compile(
    r"test|mock|^[a-z]{0,20}(pass|secret|token)[a-z]*+\d*+$|[{}<>()]|\*\*\*|^[$%/~]|^\.\.?/|://", re.I
)
_WORDS_AND_NUMBERS = re.compile(r"(?:(?:[a-z]++|[A-Z]++)\d{0,3}|\d++)(?:[-_.:/](?:(?:[a-z]++|[A-Z]++)\d{0,3}|\d++))+")


def flags(edit: Edit) -> Iterator[Flag]:
    settings = bool(_SETTINGS_FILE.search(edit.path))
    for number, line in edit.added:
        if what := secret_in(line, bare_values=settings):
            yield Flag(kind="secret", file=edit.path, line=number, detail=f"looks like {what}")


def secret_in(line: str, *, bare_values: bool = False) -> str | None:
    """The kind of secret in a line, if any. `bare_values` counts unquoted values too, which suits config files only."""
    for token in _TOKEN.finditer(line):
        if token.lastindex and not _PLACEHOLDER.search(token[0]):
            return list(_TOKENS)[token.lastindex - 1]
    if _PRIVATE_KEY.search(line):
        return "a private key"
    if any(map(_is_real, _URL_PASSWORD.findall(line))):
        return "a password in a URL"
    values = _QUOTED.findall(line) + _BEARER.findall(line) + (_BARE.findall(line) if bare_values else [])
    return "a password or key" if any(map(_is_real, values)) else None


def _is_real(value: str) -> bool:
    """Whether a value of no known shape is more likely a credential than a name, a path or a stand-in."""
    if _PLACEHOLDER.search(value) or _NOT_A_VALUE.search(value) or _WORDS_AND_NUMBERS.fullmatch(value):
        return False
    return len(set(value)) >= 7 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))
