"""Declares a check that code makes. The model is shown only what is new."""

import zlib
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any

from bot.features.heartbeat.subject import Subject
from bot.turns.checks import Builtin as Builtin
from bot.turns.checks import Finding as Finding
from bot.turns.checks import NotSetUp as NotSetUp
from bot.turns.services import Services

_ITEMS_A_RUN = 30


Look = Callable[[Services, Subject, Any], Awaitable[Finding]]


def builtin(
    cooldown: timedelta,
    tools: tuple[str, ...] = ("notify",),
    *,
    outside: bool = False,
    third_party: bool = False,
) -> Callable[[Look], Builtin]:
    """Declare a check. The function gives its name, and its docstring is the model's advice."""
    return lambda look: Builtin(
        look.__name__,
        cooldown,
        look,
        " ".join((look.__doc__ or "").split()),
        tools,
        outside,
        is_third_party=third_party,
    )


def unseen(items: Mapping[str, str], cursor: Any) -> Finding:
    """A finding with the items whose keys are new. The cursor holds hashes, and no words."""
    hashed = {zlib.crc32(key.encode(errors="replace")): line for key, line in items.items()}
    known = [key for key in hashed if key in (cursor or ())]
    new = [key for key in hashed if key not in known][:_ITEMS_A_RUN]
    return Finding("\n".join(f"- {hashed[key]}" for key in new), known + new)
