"""Works out the time zone of an imported USER.md, where it may be an abbreviation or prose."""

import re
from zoneinfo import available_timezones

from context.clock import find_zone
from context.files.fields import read_field
from context.people import owners
from context.people.owners import Owner
from context.storage.database import Tx
from context.text import excerpt

# CST, IST and BST are left out: each names several zones.
_SPOKEN = {
    "America/New_York": r"E[SD]?T|(?i:eastern(?! (?:euro|afri|austr)))",
    "America/Chicago": r"CD?T|(?i:central (?:standard |daylight )?time|us central)",
    "America/Denver": r"M[SD]?T|(?i:mountain)",
    "America/Los_Angeles": r"P[SD]?T|(?i:pacific)",
    "Europe/Berlin": r"CES?T|(?i:central europe(?:an)?)",
    "Europe/Moscow": r"MSK|МСК|Москва",
    "Asia/Shanghai": r"(?i:beijing|china)|北京时间|中国标准时间",
    "Asia/Kolkata": r"(?i:india)",
    "Asia/Tokyo": r"JST",
    "Asia/Seoul": r"KST",
    "Australia/Sydney": r"AE[SD]T",
}
_CONTINENTS = ("Africa/", "America/", "Asia/", "Europe/", "Pacific/")


def likely_zone(text: str) -> str | None:
    """Guess a zone from a city or, failing that, an abbreviation. None unless just one fits."""
    cities = {
        zone.rpartition("/")[2].replace("_", " "): zone
        for zone in sorted(available_timezones())
        if zone.startswith(_CONTINENTS)
    }
    found = {zone for city, zone in cities.items() if city in text and _has(city, text)}
    found = found or {zone for zone, words in _SPOKEN.items() if _has(words, text)}
    return found.pop() if len(found) == 1 else None


def _has(words: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", text))


async def adopt(tx: Tx, person: Owner, profile: str) -> str:
    """Set a person's zone from a loosely written profile, and return a remark on which applies.

    A zone that the profile names exactly was set already, when the file was stored.
    """
    written = read_field(profile, "Time zone")
    if zone := find_zone(written):
        return f"Time zone: {zone}."
    if not person.timezone and (zone := likely_zone(written)):
        await owners.set_timezone(tx, person.id, zone)
        return f"Time zone: “{excerpt(written, 60)}” was taken to mean {zone}."
    fault = f"“{excerpt(written, 60)}” is no one time zone" if written else "It has no time zone"
    return f"{fault}, so {person.zone(tx.clock)} holds. Write one such as Europe/Berlin."
