"""The job that scrubs the database after a removal, and the reports that wait for it."""

from bot.runtime.engine import Queue
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.chat import outbox
from context.chat.outbox import OutboxMessage
from context.storage import scheduler, scrub
from context.storage.database import Tx


async def send_once_scrubbed(tx: Tx, services: Services, outgoing: OutboxMessage) -> None:
    """Hold a message in the outbox until the database has been scrubbed."""
    await outbox.hold(tx, outgoing)
    await scrub.owe(tx)
    services.enqueue(tx, SCRUB, scrub.WHOLE_DATABASE)


async def _scrub(services: Services, row_id: int) -> None:
    """Wipe deleted text from the database's files, then release the messages held for that."""
    async with services.db.read() as tx:
        waiting = await outbox.held(tx)
    await scrub.settle(services.db)
    async with services.db.write() as tx:
        places = await outbox.release(tx, waiting)
        if not (await outbox.held(tx) or await scrub.is_owed(tx)):
            await scheduler.finish(tx, SCRUB.name, row_id)
    for place in places:
        await services.delivery.wake(place)


# Someone is waiting for it, so it avoids the queue that daily notes use.
SCRUB = scheduled_job(scrub.JOB, _scrub, Queue.TURNS)
