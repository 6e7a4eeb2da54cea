"""Working hours, such as "Mon-Fri 19:00-07:00" and "Sat,Sun", in local time."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = f"(?:{'|'.join(_DAYS)})"
_TIME = r"((?:[01]?\d|2[0-3]):[0-5]\d|24:00)"
_SPAN = re.compile(rf"({_DAY}(?:-{_DAY})?(?:, ?{_DAY}(?:-{_DAY})?)*)? ?(?:{_TIME}-{_TIME})?")


def checked_hours(text: str) -> str:
    text = re.sub(r" ?[-\u2013] ?", "-", " ".join(text.lower().split()))
    if not (text and _SPAN.fullmatch(text)):
        raise ValueError('write days, times or both, such as "Mon-Fri 19:00-07:00" or "Sat,Sun"')
    return text


def opens_at(hours: Sequence[str], now: datetime) -> datetime:
    """The first moment from now on that lies within these hours."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    moments = []
    for text in hours:
        match = _SPAN.fullmatch(text)
        assert match, "see checked_hours"
        start, end = _since_midnight(match[2] or "0:00"), _since_midnight(match[3] or "24:00")
        end += timedelta(days=end <= start)  # A span over midnight belongs to the day that it starts on.
        for day in (midnight + timedelta(days=offset) for offset in range(-1, 8)):
            if day.weekday() in _weekdays(match[1] or "mon-sun") and now < day + end:
                moments.append(max(now, day + start))
    return min(moments, default=now)


def _since_midnight(clock: str) -> timedelta:
    hours, minutes = clock.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))


def _weekdays(text: str) -> set[int]:
    spans = [[_DAYS.index(name.strip()) for name in span.split("-")] for span in text.split(",")]
    return {(span[0] + offset) % 7 for span in spans for offset in range((span[-1] - span[0]) % 7 + 1)}
