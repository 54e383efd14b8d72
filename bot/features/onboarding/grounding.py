"""Checks a value against what someone really said. Small models invent names and cities."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import resources

from context.clock import find_zone, zone_named

# Scripts in which a word stands between spaces. In the others it may touch its neighbours.
_SPACED = r"[0-9a-z\u0370-\u052f]"
_STEM_CHARS = 5


def _folded(text: str) -> str:
    plain = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", "".join(plain).casefold()))


@dataclass(frozen=True)
class Evidence:
    """What someone said, for checking the values that a model wants to save."""

    text: str

    def has(self, value: str) -> bool:
        """Whether every word of the value was said, ignoring case and accents."""
        found = self._words_found(value)
        return bool(found) and all(found)

    def supports(self, value: str) -> bool:
        """Whether at least half of the value's words were said, so that it may be a paraphrase."""
        found = self._words_found(value, _STEM_CHARS)
        return bool(found) and 2 * sum(found) >= len(found)

    def places(self, zone: str, now: datetime) -> bool:
        """Whether the text names a time zone, or its city, country or abbreviation."""
        abbreviation = now.astimezone(zone_named(zone)).tzname() or ""
        names = [zone.rpartition("/")[2], _countries().get(zone, "")]
        shouted = abbreviation.isalpha() and re.search(rf"\b{abbreviation}\b", self.text)
        return find_zone(self.text) == zone or bool(shouted) or any(map(self.has, names))

    def _words_found(self, value: str, stem: int | None = None) -> list[bool]:
        text = _folded(self.text)
        found = []
        for word in _folded(value).split():
            start = f"(?<!{_SPACED})" if re.match(_SPACED, word) else ""
            end = f"(?!{_SPACED})" if not stem and re.match(_SPACED, word[-1]) else ""
            found.append(bool(re.search(start + re.escape(word[:stem]) + end, text)))
        return found


@cache
def _countries() -> dict[str, str]:
    """Map each time zone to its country, using the time zone database."""

    def rows(name: str) -> list[list[str]]:
        text = (resources.files("tzdata.zoneinfo") / name).read_text(encoding="utf-8")
        return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]

    names = {row[0]: row[1] for row in rows("iso3166.tab")}
    return {row[2]: names[row[0]] for row in rows("zone.tab")}
