"""Long polling that confirms an update only once it is stored."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any, cast

from telegram import Bot
from telegram.error import Conflict
from telegram.request import BaseRequest

from adapters.errors import PlatformError
from adapters.health import Health
from adapters.telegram.failures import translated
from adapters.telegram.updates import KINDS

log = logging.getLogger(__name__)

RawUpdate = dict[str, Any]
Handler = Callable[[RawUpdate], Awaitable[None]]


class PollingBot(Bot):
    """The SDK's `Bot`, able to fetch updates without parsing them."""

    async def raw_updates(
        self, offset: int | None, seconds: int, read_seconds: float
    ) -> list[RawUpdate]:
        """Fetch updates as plain JSON.

        The SDK's `get_updates` fails a whole batch, every time, over one update that it cannot
        parse.
        """
        asked = {"offset": offset, "timeout": seconds, "allowed_updates": KINDS}
        return cast(
            list[RawUpdate], await self._post("getUpdates", asked, read_timeout=read_seconds)
        )


class Poller:
    """Polls for updates, and confirms each only after it has been handled.

    The SDK's own updater confirms first, and so loses its queue in a crash.
    """

    def __init__(
        self, bot: PollingBot, transport: BaseRequest, health: Health, seconds: int
    ) -> None:
        self._bot, self._transport, self._health = bot, transport, health
        self._seconds = seconds
        self._offset: int | None = None
        self._has_conflict = False

    async def session(self, handle: Handler, on_connected: Callable[[], Awaitable[None]]) -> None:
        """Poll until something fails. `on_connected` is called after the first poll."""
        # A quick first poll shows at once that all is well, but would miss another poller.
        await self._poll(self._seconds if self._has_conflict else 0, handle)
        await on_connected()
        while True:
            await self._poll(self._seconds, handle)

    async def _poll(self, seconds: int, handle: Handler) -> None:
        """Fetch one batch and handle it: chats in parallel, and each chat in order."""
        read_seconds = seconds + (self._transport.read_timeout or 0)
        try:
            with translated():
                updates = await self._bot.raw_updates(self._offset, seconds, read_seconds)
        except PlatformError as error:
            await self._recover(error.__cause__)
            raise
        # After a quiet week ids restart at random, so an offset is used once.
        self._offset = None
        handled: set[int] = set()

        async def in_order(chat: list[RawUpdate]) -> None:
            for update in chat:
                await handle(update)
                handled.add(update["update_id"])

        failures = await asyncio.gather(*map(in_order, _by_chat(updates)), return_exceptions=True)
        for update in takewhile(lambda update: update["update_id"] in handled, updates):
            self._offset = update["update_id"] + 1
        if failure := next(filter(None, failures), None):
            raise failure
        self._health.works()

    async def _recover(self, cause: BaseException | None) -> None:
        """After a failed poll, remove a webhook that is in the way, and open a new connection."""
        self._has_conflict = isinstance(cause, Conflict)
        if self._has_conflict and "webhook" in str(cause).lower():
            log.warning("Removing the bot's webhook, because TELEGRAM_WEBHOOK_URL is not set")
            with suppress(PlatformError), translated():
                self._has_conflict = not await self._bot.delete_webhook()
        # A stalled connection would otherwise be used again.
        try:
            await self._transport.shutdown()
        finally:
            await self._transport.initialize()


def _by_chat(updates: list[RawUpdate]) -> Iterable[list[RawUpdate]]:
    chats: dict[object, list[RawUpdate]] = defaultdict(list)
    for update in updates:
        chat = None
        with suppress(LookupError, TypeError, AttributeError, StopIteration):
            event = next(value for value in update.values() if isinstance(value, dict))
            chat = event.get("message", event)["chat"]["id"]
        chats[str(chat)].append(update)
    return chats.values()
