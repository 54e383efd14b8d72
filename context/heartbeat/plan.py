"""The plan that a HEARTBEAT.md describes: its checks, quiet hours and routes."""

import re
import zlib
from dataclasses import dataclass, field
from datetime import timedelta

from context.heartbeat.cadence import Quiet
from context.text import excerpt

MAX_CHECKS = 30
Route = tuple[str, str]
"""A channel, and the project that its messages belong to."""

_LEAD = r"(?:(?:check|review|scan|read|look at|the|my|for|new|unread|urgent|upcoming|any)\s+){0,8}"
_ALONE = (
    r"(?: check| review| maintenance| status)?"
    r"(?:\s*[^\w\s].*|\s+(?:every|daily|weekly|hourly|\d).*)?$"
)
_AMONG = r"(?:\w+(?:,| and| &|, and) ){0,4}"
_TO_SOMEONE = r" (?:me|my|the|an?|(?-i:[A-Z][a-z]+)) \w"
_DECORATION = re.compile(
    r"[*`]|^\W*(?:\d+[.)]\W*)?(?:(?:every|daily|weekly|hourly)[^,:]{0,30}[,:])?", re.IGNORECASE
)
MEMORY = "memory"
"""The one check that no beat runs. It sets how often notes are distilled."""
# Every built-in check's name, and the wording that means it.
_WORDING = {
    "email": rf"(?!e?-?mail{_TO_SOMEONE}){_LEAD}{_AMONG}(?:e-?mails?|g?mail|inbox)\b"
    r"|.*\b(?:(?:unread|urgent) e?-?mails?|in (?:my |the )?inbox(?:es)?)\b",
    "calendar": rf"{_LEAD}{_AMONG}calendars?\b",
    "todo_inbox": rf"{_LEAD}(?:to-?dos?(?:[ _]inbox|\.md| list)?){_ALONE}",
    "projects": rf"{_LEAD}projects?{_ALONE}|{_LEAD}(?:stalled|stuck) (?:tasks|projects)\b",
    "channel_sync": r"(?:channel[ _-]sync|sync (?:the )?channels?)\b",
    MEMORY: rf"{_LEAD}memory{_ALONE}",
}


@dataclass(frozen=True)
class Check:
    """One thing to check, at most once in each `cooldown`.

    `key` is a built-in check's name, or else a hash of this check's name.
    """

    key: str
    name: str
    prompt: str
    cooldown: timedelta | None


def key_for(name: str) -> str:
    """Hash a check's name, ignoring case and how its words are separated."""
    return f"{zlib.crc32(' '.join(re.findall(r'[^ _-]+', name.casefold())).encode()):08x}"


def add_wording(name: str) -> None:
    """Recognise a plugin's check in a line that names it, such as `Check the weather (daily)`."""
    _WORDING.setdefault(name, rf"{_LEAD}{name.replace('_', '[ _-]')}{_ALONE}")


def builtins_in(name: str) -> list[str]:
    """List the built-in checks that a line's wording means."""
    plain = _DECORATION.sub("", excerpt(name)).strip()
    return [key for key, form in _WORDING.items() if re.match(form, plain, re.IGNORECASE)]


@dataclass
class Plan:
    """What a HEARTBEAT.md asks for.

    `guidance` applies to every check. `prose` is what code could not read, and is left for the
    model. `unread` describes what was not understood, for the file's owner.
    """

    checks: dict[str, Check] = field(default_factory=dict)
    quiet: Quiet | None = None
    routes: list[Route] = field(default_factory=list)
    guidance: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def add(self, name: str, prompt: str, cooldown: timedelta | None) -> None:
        """Add a check.

        A repeat joins the earlier one's prompt, and the shorter cooldown applies.
        """
        known = builtins_in(name)
        for key in known or [key_for(name)]:
            if earlier := self.checks.get(key):
                prompt = prompt if prompt == earlier.prompt else f"{earlier.prompt}\n{prompt}"
                cooldown = min(filter(None, [cooldown, earlier.cooldown]), default=None)
            elif len(self.checks) >= MAX_CHECKS:
                self.unread.append(f"{excerpt(name, 80)} (over the limit of {MAX_CHECKS} checks)")
                continue
            self.checks[key] = Check(key, key if known else excerpt(name, 80), prompt, cooldown)
