"""The clock that tests can replace, and parsers for time zones, periods and lengths of time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from context.errors import Refusal

_OFFSET = re.compile(r"\b(?:UTC|GMT)\s*([+\-−])\s*(\d{1,2})(?::?([0-5]\d))?\b", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z][\w+-]*(?:/[\w+-]+)*")
_LARGEST_OFFSET_HOURS = 14
_YEARS = range(1970, 3000)


_SECONDS_IN = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?|мин\\w*|分钟": 60,
    "h|hrs?|hours?|ч|час\\w*|个?小时": 3_600,
    "d|days?|день|дн\\w+|天": 86_400,
    "w|weeks?|недел\\w+|周": 604_800,
    "months?": 2_592_000,
}
UNITS = "|".join(_SECONDS_IN)
_AMOUNT = rf"(\d{{1,6}}(?:[.,]\d{{1,6}})?)\s*({UNITS})(?![a-z])\s*"


@dataclass
class Clock:
    """The source of the current time. `zone` is the deployment's, used for owners who have none."""

    zone: tzinfo = UTC

    def now(self) -> datetime:
        return datetime.now(UTC)


def is_recent(moment: datetime, now: datetime, span: timedelta) -> bool:
    """Whether a moment is less than `span` ago. One far ahead is from a wrong clock, and is not."""
    return abs(now - moment) < span


@cache
def _zones_by_lower_case() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}


def find_zone(text: str) -> str | None:
    """Find the zone that some text names: an IANA name, else an offset from UTC, else UTC."""
    words = [word.lower() for word in _WORD.findall(text)]
    # "America/New York" is a common way to write America/New_York.
    candidates = words + _WORD.findall(text.lower().replace(" ", "_"))
    for word in candidates:
        if word in _zones_by_lower_case():
            return _zones_by_lower_case()[word]
    if offset := _OFFSET.search(text):
        sign, hours = "+" if offset[1] == "+" else "-", int(offset[2])
        valid = hours <= _LARGEST_OFFSET_HOURS
        return f"UTC{sign}{hours:02}:{offset[3] or '00'}" if valid else None
    return "UTC" if {"utc", "gmt"} & set(words) else None


def zone_of_city(city: str) -> str | None:
    """Return the zone that is named after a city, if there is exactly one."""
    ending = f"/{'_'.join(city.lower().split())}"
    named = [zone for name, zone in _zones_by_lower_case().items() if name.endswith(ending)]
    return named[0] if len(named) == 1 else None


def zone_named(name: str) -> tzinfo:
    """Return the zone for a name that `find_zone` gave."""
    if name.startswith(("UTC+", "UTC-")):
        offset = timedelta(hours=int(name[4:6]), minutes=int(name[7:]))
        return timezone(offset if name[3] == "+" else -offset)
    return ZoneInfo(name)


def duration(text: str) -> timedelta | None:
    """Parse a length of time such as `90s`, `4 hours` or `1h 30m`, or return None."""
    if not re.fullmatch(f"(?:{_AMOUNT}){{1,3}}", text := text.strip().lower()):
        return None
    seconds = sum(
        float(count.replace(",", ".")) * size
        for count, unit in re.findall(_AMOUNT, text)
        for names, size in _SECONDS_IN.items()
        if re.fullmatch(names, unit)
    )
    return timedelta(seconds=min(seconds, 3650 * 86_400))


def in_words(length: timedelta) -> str:
    """Write a length of time in the largest unit that divides it, such as `90 min`."""
    seconds = round(length.total_seconds())
    size, unit = next(
        each
        for each in ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"))
        if seconds % each[0] == 0
    )
    return f"{seconds // size} {unit}"


def period_bound(text: str, zone: tzinfo, *, is_end: bool = False) -> datetime:
    """Parse an ISO time. A bare date means the start of that day or, for an end, all of it."""
    with suppress(ValueError, OverflowError):
        try:
            given = datetime.combine(date.fromisoformat(text.strip()), time())
            given += timedelta(days=is_end)
        except ValueError:
            given = datetime.fromisoformat(text.strip())
        if given.year in _YEARS:
            return given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)
    raise Refusal("Write since and until as YYYY-MM-DD or YYYY-MM-DDTHH:MM.")
