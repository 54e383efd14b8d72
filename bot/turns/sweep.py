"""Finds work that is stored but not under way: after a crash, a wait, or another process."""

import asyncio
import itertools
import logging
from collections.abc import Collection
from datetime import timedelta

from bot.runtime.engine import Queue
from bot.turns.services import Job, Services
from context.chat import outbox, retries, turns
from context.storage.database import Tx
from context.storage.outages import is_outage

log = logging.getLogger(__name__)

_SECONDS_APART = 1
_BACKLOG = 500
"""The most jobs to have on a queue. The rest are safe in our own tables."""
_SWEEPS_BETWEEN_PRUNING = 600
_KEEP_DELIVERED = timedelta(days=7)


async def sweep(services: Services) -> None:
    """Enqueue the jobs and wake the senders that are due, and pass on stops from elsewhere."""
    accounts = services.served
    async with services.db.read() as tx:
        due = [(job, await _due(tx, job, accounts)) for job in services.features.jobs]
        places = await outbox.places_due(tx, accounts)
        # Another process may have stopped a turn that is running here.
        signals = dict(services.stop_signals)
        for turn_id in await turns.no_longer_open(tx, signals) if signals else ():
            signals[turn_id].set()
        has_left_overs = bool(await retries.left_over(tx))
    if has_left_overs:
        async with services.db.write() as tx:
            await retries.drop(tx, await retries.left_over(tx))
    if wanted := [(job.queue, job.name, row_id) for job, row_ids in due for row_id in row_ids]:
        under_way = await services.engine.unfinished()
        room = {queue: _BACKLOG - sum(key[0] is queue for key in under_way) for queue in Queue}
        for key in wanted:
            if key not in under_way and room[key[0]] > 0:
                room[key[0]] -= 1
                await services.engine.enqueue(*key)
    await services.engine.take_over()
    for place in places:
        await services.delivery.wake(place)


async def _due(tx: Tx, job: Job, accounts: Collection[str]) -> Collection[int]:
    """The rows that need a job. A fault in finding them must not hold up the other jobs."""
    try:
        return await job.due(tx, accounts)
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("Could not look for %s jobs", job.name)
        return ()


async def drain(services: Services, *queues: Queue) -> None:
    """Wait until what is due on these queues has been done and sent."""
    await sweep(services)
    await services.engine.idle(*queues)
    await sweep(services)
    await services.delivery.idle()


async def keep_sweeping(services: Services) -> None:
    """Sweep once a second, and now and then delete the records of finished work."""
    for count in itertools.count():
        await asyncio.sleep(_SECONDS_APART)
        try:
            await sweep(services)
            if count % _SWEEPS_BETWEEN_PRUNING == 0:
                await services.engine.prune()
                async with services.db.write() as tx:
                    await outbox.prune(tx, tx.now - _KEEP_DELIVERED)
        except Exception:
            log.exception("The sweep failed, and will be tried again")
