"""Fetches messages sent during an outage, from a platform that does not redeliver them."""

import asyncio
import itertools
import logging
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from adapters.errors import NotSent, PlatformError, Rejected
from adapters.messages import Address, Incoming, Reconnected
from adapters.protocol import Adapter
from bot.runtime.worker import serving
from bot.turns import intake
from bot.turns.services import Services
from context.chat import conversations
from context.people import owners
from context.storage import meta
from context.storage.database import Tx

log = logging.getLogger(__name__)

_FURTHEST_BACK = timedelta(hours=24)
_THREADS_LIVELY_FOR = timedelta(days=3)
_THREADS = 50
_MARK_SECONDS = 5
_REDELIVERED_FOR_SECONDS = 240
"""A platform repeats an event that could not be stored for at least this long."""
_CLOCK_TOLERANCE = timedelta(seconds=1)


async def reconnected(services: Services, event: Reconnected) -> None:
    """Start catching up on an account, in the background."""
    services.background.start(f"catch up {event.account}", _follow(services, event.account))


async def _follow(services: Services, account: str) -> None:
    """Fetch what an account missed, then keep recording when it last heard from the platform.

    That mark is by the platform's clock. It moves only once all before it has been fetched, so a
    crash here loses nothing.
    """
    adapter, key = services.adapters[account], f"heard {account}"
    while services.worker.held_since(serving(account)):
        await _catch_up(services, adapter, account, key)
        await _keep_marking(services, adapter, account, key)


async def _catch_up(services: Services, adapter: Adapter, account: str, key: str) -> None:
    for failures in itertools.count():
        try:
            async with services.db.read() as tx:
                mark = await meta.get(tx, key)
            if mark:
                await _fetch(services, adapter, account, datetime.fromisoformat(mark))
            return
        except Rejected as error:
            log.warning("Messages sent while %s was away cannot be fetched: %s", account, error)
            return
        except (PlatformError, SQLAlchemyError) as error:
            log.warning("Cannot fetch what %s missed, and will try again: %s", account, error)
            asked_for = error.retry_after if isinstance(error, NotSent) else None
            await asyncio.sleep(asked_for or min(2**failures, 60))


async def _keep_marking(services: Services, adapter: Adapter, account: str, key: str) -> None:
    """Move the mark, until the database has been away for so long that events may be lost."""
    stored_at = time.monotonic()
    while services.worker.held_since(serving(account)):
        heard = adapter.health.heard_until or adapter.health.heard_at
        with suppress(SQLAlchemyError):
            async with services.db.write() as tx:
                if time.monotonic() - stored_at > _REDELIVERED_FOR_SECONDS:
                    return
                if heard:
                    await meta.put(tx, key, heard.isoformat())
            stored_at = time.monotonic()
        await asyncio.sleep(_MARK_SECONDS)


async def _fetch(services: Services, adapter: Adapter, account: str, since: datetime) -> None:
    now = adapter.health.platform_time()
    async with services.db.read() as tx:
        lately = now - _THREADS_LIVELY_FOR
        threads = await conversations.lively_threads(tx, account, lately, _THREADS)
    since = max(since, now - _FURTHEST_BACK)
    async for incoming in adapter.missed(since, [Address(**vars(each)) for each in threads]):
        await intake.receive(services, incoming, unless=partial(_was_erased, adapter, incoming))


async def _was_erased(adapter: Adapter, incoming: Incoming, tx: Tx) -> bool:
    """Whether a message is from before its sender's or room's erasure, and so must stay out."""
    sender = await owners.find(tx, owners.Kind.PERSON, incoming.sender)
    room = await owners.find(tx, owners.Kind.ROOM, incoming.room.handle) if incoming.room else None
    erasures = (each.state.erased_at for each in (sender, room) if each)
    if not (erased_at := max(filter(None, erasures), default=None)):
        return False
    # The erasure is dated by our clock, and the message by the platform's.
    ahead = tx.clock.now() - adapter.health.platform_time()
    doubt = adapter.health.time_lag + _CLOCK_TOLERANCE
    if not timedelta() <= ahead <= doubt:
        erased_at += doubt - ahead
    return incoming.sent_at <= erased_at
