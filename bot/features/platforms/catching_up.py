"""Fetches messages sent during an outage, from a platform that does not redeliver them."""

import asyncio
import itertools
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy.exc import SQLAlchemyError

from adapters.errors import NotSent, PlatformError, Rejected
from adapters.messages import Address, Reconnected
from adapters.protocol import Adapter
from bot.runtime.worker import serving
from bot.turns import intake
from bot.turns.services import Services
from context.chat import conversations
from context.people import owners
from context.storage import meta

log = logging.getLogger(__name__)

_FURTHEST_BACK = timedelta(hours=24)
_THREADS_LIVELY_FOR = timedelta(days=3)
_THREADS = 50
_MARK_SECONDS = 5


async def reconnected(services: Services, event: Reconnected) -> None:
    """Start catching up on an account, in the background."""
    services.background.start(
        f"catch up {event.account}", _catch_up_then_track(services, event.account)
    )


async def _catch_up_then_track(services: Services, account: str) -> None:
    """Fetch what an account missed, then keep recording when it last heard from the platform.

    That mark moves only once all before it has been fetched, so a crash here loses nothing.
    """
    adapter, key = services.adapters[account], f"heard {account}"
    for failures in itertools.count():
        try:
            async with services.db.read() as tx:
                mark = await meta.get(tx, key)
            if mark:
                await _fetch(services, adapter, account, datetime.fromisoformat(mark))
            break
        except Rejected as error:
            log.warning("Messages sent while %s was away cannot be fetched: %s", account, error)
            break
        except (PlatformError, SQLAlchemyError) as error:
            log.warning("Cannot fetch what %s missed, and will try again: %s", account, error)
            asked_for = error.retry_after if isinstance(error, NotSent) else None
            await asyncio.sleep(asked_for or min(2**failures, 60))
    while services.worker.held_since(serving(account)):
        if heard_at := adapter.health.heard_at:
            with suppress(SQLAlchemyError):
                async with services.db.write() as tx:
                    await meta.put(tx, key, heard_at.isoformat())
        await asyncio.sleep(_MARK_SECONDS)


async def _fetch(services: Services, adapter: Adapter, account: str, since: datetime) -> None:
    async with services.db.read() as tx:
        lately = tx.now - _THREADS_LIVELY_FOR
        threads = await conversations.lively_threads(tx, account, lately, _THREADS)
    since = max(since, datetime.now(UTC) - _FURTHEST_BACK)
    async for incoming in adapter.missed(since, [Address(**vars(each)) for each in threads]):
        async with services.db.read() as tx:
            sender = await owners.find(tx, owners.Kind.PERSON, incoming.sender)
        # Skip messages from before an erasure, which would otherwise be stored again.
        erased_at = sender.state.erased_at if sender else None
        if not erased_at or incoming.sent_at > erased_at:
            await intake.receive(services, incoming)
