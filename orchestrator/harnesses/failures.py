"""Tells what kind of failure an error is.

It is given only what a CLI reports as an error, never an agent's own words: an issue or a finding
may quote a usage-limit notice, and that is no limit.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from orchestrator import clock
from orchestrator.domain.runs import Failure, FailureKind
from orchestrator.domain.text import one_line, without_colour


def _any_of(*patterns: str) -> str:
    """Not compiled here: these are slow to compile, and most processes never see a failure."""
    return "(?i)" + "|".join(patterns)


_CONTEXT = _any_of(
    r"(prompt|input|request|conversation|context|message)s?\b[^.]{0,30}too[ _](long|large|big)",
    r"context[ _](window|length|limit|size)",
    r"(input|prompt)\b[^.]{0,40}exceed(s|ed)\b[^.]{0,20}(maximum|\d+ ?[mk]i?b)",
    r"too many (input )?tokens(?! per|, please wait)",
    r"ran out of room",
)
_PER_MINUTE = _any_of(r"per[ _-]?(min|sec)", r"\b[tr]pm\b", r"retry (after|in) [\d.]+ ?m?s")
_LIMIT = _any_of(
    r"(usage|spend(ing)?|session|plan|daily|weekly|monthly|\d+.(hour|day))[ _](limit|cap|allowance)",
    r"(hit|reached|used up|exhausted) (your|the) (?!rate|retry|max)[\w -]{0,24}(limit|allowance)",
    r"(exceed|exhaust|reach|insufficient|out of|over)[\w' ]{0,24}?(?<!disk)[ _]quota\b",
    r"(?<!disk )\bquota[ _]?(\w+ ){0,3}(exceeded|exhausted|reached|limit|will reset)|QuotaError",
    r"billing[ _](details|error|issue|problem|hard|not|is|account|period|cycle)|(plan|plans) (and|&) billing",
    r"payment required",
    r"credit balance|(out of|insufficient|no more|not enough)[ _](extra )?(credits?|funds|balance|usage)",
    r"per[ _-]?day",
)
_AUTH = _any_of(
    r"(invalid|incorrect|missing|no|expired|revoked|bad)[ _](x-)?(api[ _-]?key|credential|bearer|auth)",
    r"(api[ _-]?key|token|credentials?|login|session)\b[^.]{0,24}(not valid|invalid|expired|revoked|missing|not set)",
    r"\b(unauthori[sz]ed|unauthenticated|permission_denied)\b",
    r"authentication[ _]?(failed|failure|error|required)|(to|please|re-?) ?authenticate\b|error authenticating",
    r"not (logged|signed) in|(log|sign) ?in again|(run|use) /login|refresh (the |your )?(access )?token",
    r"(missing|specify|set)\b[^.]{0,40}\w_(API_KEY|TOKEN)",
)
_NO_SIGN_IN = _any_of(
    r"could not load [\w ]{0,20}credentials|invalid_(grant|client|rapt)\b",
    r"(UnrecognizedClient|ExpiredToken|InvalidSignature|AccessDenied)Exception",
    r"IneligibleTier|no longer supported for Gemini Code Assist",
)
"""A cloud's sign-in has failed, whatever status or advice comes with it."""
_NO_MODEL = _any_of(r"DeploymentNotFound|deployment for this resource does not exist")
_TRANSIENT = _any_of(
    r"please wait before|Model(StreamError|NotReady|Timeout)Exception",
    r"rate[ _-]?limit|too many requests|throttl|overloaded|capacity|high (demand|load|traffic)|resource.exhausted",
    r"(server|internal|gateway|upstream|network)[ _]error|unavailable|bad gateway|temporar",
    r"timed? ?out|deadline exceeded|try again|empty response",
    r"connect(ion)?\b[^.]{0,30}(failed|refused|reset|closed|error|lost|proxy)|(unable to|n't|not) connect",
    r"fetch failed|socket hang up|\bE(CONN[A-Z]+|TIMEDOUT|NOTFOUND|AI_AGAIN|[A-Z]+UNREACH)",
    r"stream\b[^.]{0,20}(disconnect|ended|closed|cut|interrupted)",
)
_STATUS = re.compile(r"""(?:^|status(?:[ _]code)?|http|api error|error code|"code")["':\s(]*([45]\d\d)\b""", re.I)
_PATH = re.compile(r"""(?<![^\s'"(])[\w.~-]*/[\w./-]*[/.][\w/.-]+|\b[\w-]+\.(py|[cm]?[jt]s|go|rs|json)\b""")
_NOTICE = re.compile(r"\W*(you('ve| have)|your|claude|api error|error|usage limit|[\w-]+ limit|quota|credit)", re.I)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d{1,6}(?:\.\d+)?)\s*(?:(d)(?:ays?)?|(h)(?:(?:ou)?rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?)(?![a-z])"
_RESET_PREFIX = r"(?:resets?|again|retry|until|available|access)\b[a-z ]{0,8}?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_OF_DAY = re.compile(
    rf"{_RESET_PREFIX}\s(?:(?P<month>{'|'.join(_MONTHS)})[a-z]*\.? (?P<day>\d\d?)[a-z]*,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?=:|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?(?: \(?(?P<zone>UTC|\w+/[\w/+-]+))?",
    re.IGNORECASE,
)


def classify(error: str, status: int | None = None, now: datetime | None = None) -> Failure:
    """Classify an error message. Its words count before its HTTP status, since 400 and 429 have several meanings."""
    text = without_colour(error[-4000:]).replace("\u2019", "'").strip()
    if status is None and (found := _STATUS.search(text)):
        status = int(found[1])
    kind = _kind(_PATH.sub("", text), status)
    resets_at = reset_time(text, now or clock.local_now().astimezone()) if kind == "limit" else None
    return Failure(kind=kind, message=one_line(text, 700), resets_at=resets_at)


def _kind(text: str, status: int | None) -> FailureKind:
    if re.search(_NO_SIGN_IN, text):
        return "auth"
    if re.search(_NO_MODEL, text):  # Azure advises trying again even so.
        return "crash"
    if status == 413 or (re.search(_CONTEXT, text) and status != 429):
        return "context"
    if status == 402 or (status != 401 and re.search(_LIMIT, text) and not re.search(_PER_MINUTE, text)):
        return "limit"
    if status in (408, 409, 424, 429) or (status or 0) >= 500:
        return "transient"
    if status in (401, 403) or re.search(_AUTH, text):
        return "auth"
    return "transient" if re.search(_TRANSIENT, text) or re.search(_PER_MINUTE, text) else "crash"


def from_exit(exit_code: int, stderr: str, status: int | None = None) -> Failure:
    """Classify the failure of a program whose output gave no reason, from its exit code and stderr."""
    if exit_code < 0 or exit_code in (130, 137, 143):
        return Failure(kind="crash", message=f"it was ended by signal {abs(exit_code) % 128}.")
    lines = [line for line in stderr.splitlines() if line.strip() and not re.match(r"\s+(at |File \")", line)]
    failure = classify("\n".join(lines[-8:])[-700:], status)
    return failure.but(message=f"exit code {exit_code}. {failure.message}".strip())


def limit_notice(reply: str) -> Failure | None:
    """Detect a usage limit that a CLI printed in place of its reply: a short notice and nothing else."""
    text = reply.strip().replace("\u2019", "'")
    if len(text) > 400 or "{" in text or not _NOTICE.match(text):
        return None
    failure = classify(text)
    return failure if failure.kind == "limit" else None


def reset_time(text: str, now: datetime) -> float | None:
    """When a usage limit ends, as a Unix time, if the message says."""
    if epoch := re.search(r"(?:\||resets?_?at\W{1,4})(1\d{9})\b", text, re.IGNORECASE):
        return float(epoch[1])
    if span := re.search(rf"{_RESET_PREFIX}\s(?:in|after) ((?:{_SPAN}[ ,]*(?:and )?)+)", text, re.IGNORECASE):
        parts = re.findall(_SPAN, span[1].lower())
        return now.timestamp() + sum(float(count) * _UNITS["".join(unit)] for count, *unit in parts)
    try:
        if date := re.search(r"(\d{4}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d(?::\d\d)?)(?:\.\d+)?([+-]\d\d:\d\d)?", text):
            return datetime.fromisoformat(f"{date[1]}T{date[2]}{date[3] or 'Z'}").timestamp()
        match = _TIME_OF_DAY.search(text)
        return _next_occurrence(match, now).timestamp() if match else None
    except (ValueError, ZoneInfoNotFoundError):
        return None


def _next_occurrence(match: re.Match[str], now: datetime) -> datetime:
    name = match["zone"]
    zone: tzinfo | None = now.tzinfo if not name else UTC if name.upper() == "UTC" else ZoneInfo(name)
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    moment = now.astimezone(zone).replace(hour=hour, minute=int(match["minute"] or 0), second=0, microsecond=0)
    if not match["month"]:
        # A provider's clock may lag, and a reset that has only just passed is not tomorrow's.
        return moment if moment > now - timedelta(minutes=30) else moment + timedelta(days=1)
    moment = moment.replace(month=_MONTHS.index(match["month"].lower()) + 1, day=int(match["day"]))
    return moment if moment > now - timedelta(days=1) else moment.replace(year=moment.year + 1)
