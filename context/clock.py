"""The injected clock, and time zones as people write them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(r"\b(?:UTC|GMT)\s*([+\-−])\s*(\d{1,2})(?::?([0-5]\d))?\b", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z][\w+-]*(?:/[\w+-]+)*")
_LARGEST_OFFSET_HOURS = 14


@dataclass
class Clock:
    """Tells the time. Its zone is the deployment's, for owners who have none."""

    zone: tzinfo = UTC

    def now(self) -> datetime:
        return datetime.now(UTC)


@cache
def _zones_by_lower_case() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}


def find_zone(text: str) -> str | None:
    """The zone that some text names: an IANA name, else an offset from UTC, else UTC itself."""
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


def zone_named(name: str) -> tzinfo:
    """The zone for a name that `find_zone` returned."""
    if name.startswith(("UTC+", "UTC-")):
        offset = timedelta(hours=int(name[4:6]), minutes=int(name[7:]))
        return timezone(offset if name[3] == "+" else -offset)
    return ZoneInfo(name)
