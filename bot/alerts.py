"""Tells the admins something, in their direct chats."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from adapters.protocol import native_id, platform_of
from bot.delivery import Delivery
from context import meta
from context.conversations import Place
from context.outbox import Letter
from context.storage.database import Tx

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alerts:
    admins: Sequence[str]
    accounts: Callable[[], Sequence[str]]
    delivery: Delivery

    async def send(
        self, tx: Tx, text: str, about: int | None = None, buttons: Sequence[tuple[str, str]] = ()
    ) -> None:
        # One account a platform, however many bots there are.
        accounts = {platform_of(account): account for account in reversed(self.accounts())}
        for admin in self.admins:
            if account := accounts.get(admin.partition(":")[0]):
                await self.delivery.post(
                    tx, Letter(Place(account, native_id(admin)), text, about, buttons=buttons)
                )

    async def once(self, tx: Tx, key: str, text: str) -> None:
        """Not again for this key until it is cleared, whichever process asks."""
        if await meta.put(tx, f"alert {key}", "sent"):
            log.warning("%s", text)
            await self.send(tx, f"⚠️ {text}")

    async def clear(self, tx: Tx, key: str) -> None:
        await meta.remove(tx, f"alert {key}")
