"""Declares a check that code makes. The model is shown only what is new."""

import zlib
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any

from bot.features.heartbeat.subject import Subject
from bot.turns.checks import Builtin as Builtin
from bot.turns.checks import Finding as Finding
from bot.turns.services import Services
from context.errors import Refusal
from context.secrets import vault
from context.secrets.vault import Secret
from context.storage.database import Tx

_ITEMS_A_RUN = 30


class NotSetUp(Refusal):
    """A check cannot work until someone sets something up, so retrying is pointless."""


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


async def account_secret(tx: Tx, subject: Subject, name: str, command: str) -> Secret:
    """The secret for an owner's mailbox or calendar. The agent's secrets do not count."""
    if subject.is_person and not subject.agent.allows("accounts"):
        raise NotSetUp("This agent does not allow personal accounts.")
    if secret := (await vault.of_owners(tx, [subject.scope.owner_id])).get(name):
        return secret
    raise NotSetUp(f"The operator can set it up with `kithbot account {command}`.")
