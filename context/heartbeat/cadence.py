"""Parses how often a check runs, and quiet hours, as people write them."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from context.clock import UNITS, duration
from context.text import excerpt

_DAY = timedelta(days=1)
_NUMBERS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_READ_CHARS = 1_000
_EVERY = re.compile(
    rf"(?:\b(?:every|each|once (?:a|an|per|every)|cooldown|interval|кажд\w+|раз в)\b[\s:=*~]*"
    r"|每隔?\s*)"
    rf"(?:(\d{{1,6}}(?:\.\d+)?)(?:\s*[-–]\s*\d+)?\s*)?({UNITS})(?![a-z])(?:\s*(\d\d?)\s*m(?:in)?\b)?"
)
_BARE = re.compile(
    rf"(?:[(\[:—–,]|\s-)[\s*]*(\d{{1,6}}(?:\.\d+)?\s*(?:{UNITS}))[\s*]*(?:cooldown)?\s*(?:[)\]]|\.?$)"
)
_TIMES = re.compile(
    r"\b([1-9]\d?)(?:\s*[-–]\s*\d+)?\s*(?:x|×|times)\s*(?:a |per |/)?\s*(day|daily|week)"
)
_WORDS = {
    r"\bevery (?:heart)?beat\b|\bhalf[- ](?:an )?hour": timedelta(minutes=30),
    r"\bhourly\b|ежечасно": timedelta(hours=1),
    r"\bevery few hours\b": timedelta(hours=4),
    r"\b(?:daily|nightly|(?:every|each) (?:morning|evening|night|weekday))\b|ежедневн|每日": _DAY,
    r"^\W*(?:morning|evening)\b": _DAY,
    r"\bevery (?:other day|few days)\b": 2 * _DAY,
    r"\b(?:weekly|every (?:mon|tues|wednes|thurs|fri|satur|sun)day)\b|еженедельн": 7 * _DAY,
    r"\bmonthly\b|ежемесячн|每月": 30 * _DAY,
}
_CLOCK = r"(\d\d?)(?:[:.](\d\d))?\s*([ap]m)?"
_RANGE = re.compile(rf"(?<![\d:.-]){_CLOCK}\s*(?:[-–—~]|to|until|and|до|到|至)\s*{_CLOCK}(?![\d-])")
_QUIET = re.compile(
    r"quiet (?:hours|time|from|between)|^\W*quiet\b|not disturb|late night"
    r"|(?:never|not|n['’]t) (?:message|ping|notify|bother|disturb) me"
    r"|тихие часы|не беспоко|免打扰|勿扰|静默|安静"
)
_ACTIVE = re.compile(r"^\W*(?:active|working|waking) hours")


def cadence_in(text: str) -> timedelta | None:
    """Find an interval such as "every 2h", "twice a day" or "weekly" in some text."""
    text = excerpt(text, _READ_CHARS).lower().replace("twice", "2 times")
    text = re.sub(rf"\b({_NUMBERS})\b", lambda n: str(_NUMBERS.split("|").index(n[1]) + 1), text)
    if times := _TIMES.search(text):
        return _DAY * (7 if times[2] == "week" else 1) / int(times[1])
    if every := _EVERY.search(text):
        return duration(f"{every[1] or 1} {every[2]} {every[3] or 0}m")
    if bare := _BARE.search(f":{text}"):
        return duration(bare[1])
    return next((length for words, length in _WORDS.items() if re.search(words, text)), None)


@dataclass(frozen=True)
class Quiet:
    """The local hours in which a heartbeat stays silent. An equal start and end mean none."""

    start: time = time(23)
    end: time = time(8)

    def __str__(self) -> str:
        return "none" if self.start == self.end else f"{self.start:%H:%M}–{self.end:%H:%M}"

    def over(self, local: datetime) -> datetime:
        """Return the first moment, from this one on, that is not in the quiet hours."""
        now = local.time()
        if self.start <= self.end:
            inside = self.start <= now < self.end
        else:
            inside = now >= self.start or now < self.end
        if not inside:
            return local
        day = local.date() + _DAY if now >= self.end else local.date()
        return datetime.combine(day, self.end, local.tzinfo)


def quiet_in(text: str) -> Quiet | None:
    """Find quiet hours in a line. Active hours are read as their opposite."""
    text = excerpt(text, _READ_CHARS).lower()
    if not (_QUIET.search(text) or _ACTIVE.search(text)):
        return None
    if not (found := _RANGE.search(text)):
        return Quiet(time(), time()) if re.search(r"\b(none|off|no quiet)\b", text) else None
    start, end = _time(*found.groups()[:3]), _time(*found.groups()[3:])
    if not (start and end):
        return None
    return Quiet(end, start) if _ACTIVE.search(text) else Quiet(start, end)


def _time(hours: str, minutes: str | None, half: str | None) -> time | None:
    hour, minute = int(hours), int(minutes or 0)
    if hour > 24 or minute > 59:
        return None
    return time(hour % 12 + (12 if half == "pm" else 0) if half else hour % 24, minute)
