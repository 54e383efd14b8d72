"""What a heartbeat check is. `bot.features.heartbeat.builtin` declares one from a function."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from context.errors import Refusal


class NotSetUp(Refusal):
    """Something cannot work until someone sets it up, so retrying is pointless."""


@dataclass(frozen=True)
class Finding:
    """What a check found. Empty `text` means nothing new. `cursor` is passed to its next run."""

    text: str
    cursor: Any


@dataclass(frozen=True)
class Builtin:
    """A check that code makes. `advice` tells the model what to do about it, with `tools`.

    A plugin's check has a `summary`, since no manual tells people or the model that it exists.
    `is_outside` and `is_third_party` mark what it finds, as they do a `Message`.
    """

    name: str
    cooldown: timedelta
    look: Callable[..., Awaitable[Finding]]
    advice: str
    tools: tuple[str, ...]
    is_outside: bool
    summary: str = ""
    is_third_party: bool = False
