"""Parses and applies caps on spending, which are written as `$20/day, 5M/day, $200/month`."""

import re
from dataclasses import dataclass
from functools import lru_cache

_CAP = re.compile(
    r"(\$?)\s*(\d{1,12}(?:\.\d+)?)\s*([kmb]?)\s*(usd|tokens)?\s*(?:/|a |per )\s*(day|month)"
)
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


@dataclass(frozen=True)
class Spent:
    """An amount spent. `unpriced_tokens` are those of `tokens` that had no known price."""

    tokens: int = 0
    unpriced_tokens: int = 0
    usd: float = 0

    def __str__(self) -> str:
        dollars = f", ${self.usd:,.2f}" if self.usd >= 0.005 else ", under $0.01"
        return f"{self.tokens:,} tokens{dollars if self.usd else ''}"


@dataclass(frozen=True)
class Cap:
    """The limits for one period. With a limit in dollars, only unpriced tokens count as tokens."""

    tokens: float | None = None
    usd: float | None = None

    def share_used(self, spent: Spent) -> float:
        """Return how much of the cap is used, where 1 is all. The two limits' shares add up."""
        tokens = spent.tokens if self.usd is None else spent.unpriced_tokens
        return sum(
            used / limit for used, limit in ((tokens, self.tokens), (spent.usd, self.usd)) if limit
        )


@lru_cache(maxsize=256)
def parse(text: str) -> dict[str, Cap]:
    """Parse caps into one for each period, `day` or `month`. Raises `ValueError` for bad text."""
    limits: dict[str, dict[str, float]] = {}
    plain = re.sub(r"(?<=\d)[,_](?=\d{3})", "", text.strip().lower())
    for part in [] if plain in ("", "off") else plain.split(","):
        if not (found := _CAP.fullmatch(part.strip())) or not float(found[2]):
            raise ValueError(
                "write caps such as $20/day, 5M/day, $200/month (M is million tokens), or off"
            )
        unit = "usd" if found[1] or found[4] == "usd" else "tokens"
        limits.setdefault(found[5], {})[unit] = float(found[2]) * _SCALES[found[3]]
    return {period: Cap(**each) for period, each in limits.items()}


def in_force(period: str, chosen: str, *defaults: str) -> Cap:
    """Return the cap that applies in a period.

    A cap in dollars alone takes its tokens from the first default that has some, or a model with no
    known price would have no limit.
    """
    cap = parse(chosen).get(period, Cap())
    if cap.usd and not cap.tokens:
        others = (parse(text).get(period, Cap()).tokens for text in defaults)
        return Cap(next(filter(None, others), None), cap.usd)
    return cap


def checked(text: str) -> str:
    """Return the text if it is valid as caps, or raise `ValueError`."""
    parse(text)
    return text
