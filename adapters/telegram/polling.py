"""Long polling that confirms an update only once it is stored."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from telegram import Bot, Update
from telegram.error import Conflict
from telegram.request import BaseRequest

from adapters.errors import NotSent, PlatformError
from adapters.telegram.failures import translated
from adapters.telegram.updates import KINDS

log = logging.getLogger(__name__)
_LONGEST_PAUSE = 10


async def poll(
    bot: Bot, transport: BaseRequest, seconds: int, handle: Callable[[Update], Awaitable[None]]
) -> None:
    """The SDK's own updater confirms first, and so loses its queue in a crash."""
    offset = None
    failures = 0
    while True:
        pause = min(2.0**failures, _LONGEST_PAUSE)
        try:
            with translated():
                updates = await bot.get_updates(offset, timeout=seconds, allowed_updates=KINDS)
            # After a quiet week ids restart at random, so an offset is used once.
            offset = None
            # Started in order, so they are stored in order.
            outcomes = await asyncio.gather(*map(handle, updates), return_exceptions=True)
            for update, error in zip(updates, outcomes, strict=True):
                if error:
                    raise error
                offset = update.update_id + 1
        except PlatformError as error:
            if isinstance(error, NotSent) and error.retry_after:
                pause = error.retry_after
            _explain(error)
            # A stalled connection would otherwise be used again.
            await transport.shutdown()
            await transport.initialize()
        except Exception:
            log.exception("Could not store a Telegram update; it will be fetched again")
        else:
            failures = 0
            continue
        failures = min(failures + 1, _LONGEST_PAUSE)
        await asyncio.sleep(pause)


def _explain(error: PlatformError) -> None:
    if isinstance(error.__cause__, Conflict):
        log.error(
            "Another program is polling this Telegram bot, or it has a webhook. Stop the other "
            "program or call deleteWebhook. (%s)",
            error.__cause__,
        )
    else:
        log.warning("Polling Telegram failed, and will be retried: %s", error)
