"""Notices that the clock has been set back, so that no work waits for a time that was wrong."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta

from bot.turns.services import Services
from context.features.reminders import reminders
from context.features.timekeeping import deadlines
from context.storage import meta
from context.storage.database import OUTAGES, Tx

log = logging.getLogger(__name__)

_KEY = "clock"
_SMALLEST_STEP = timedelta(minutes=1)
_SECONDS_APART = 1


async def begin(services: Services, tx: Tx) -> None:
    """Compare the clock with its last stored reading, and go on watching it."""
    stored = await meta.get(tx, _KEY)
    await _record(tx, datetime.fromisoformat(stored) if stored else tx.now)
    services.background.start("watch the clock", _watch(services, tx.now))


async def _watch(services: Services, stored: datetime) -> None:
    """Store a reading each minute, and as soon as the clock has jumped."""
    while True:
        await asyncio.sleep(_SECONDS_APART)
        if abs(services.db.clock.now() - stored) > _SMALLEST_STEP:
            with suppress(*OUTAGES):
                async with services.db.write() as tx:
                    # Not the reading in the database, which may be from another worker's clock.
                    await _record(tx, stored)
                stored = tx.now


async def _record(tx: Tx, last: datetime) -> None:
    if (step := last - tx.now) > _SMALLEST_STEP:
        log.warning("The clock has gone back by %s, so planned work is brought forward", step)
        await deadlines.bring_forward(tx, step)
        await reminders.resume_from_now(tx)
    await meta.put(tx, _KEY, tx.now.isoformat())
