"""Carries out a confirmed `forget`, and says how it went once the words have left the disk."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from bot.features.removal.scrubbing import send_once_scrubbed
from bot.runtime.engine import Queue
from bot.turns.run import Run
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.chat.outbox import OutboxMessage
from context.features.removal import forgetting
from context.storage import scheduler
from context.storage.database import Tx

log = logging.getLogger(__name__)

_TAKE_OVER_AFTER = timedelta(minutes=1)
_ELSEWHERE = "Earlier backups and the chat platform's own copies remain."


async def begin(tx: Tx, run: Run, text: str) -> None:
    """Store a request to forget, and carry it out once this transaction has committed.

    That is done in this turn, so that the conversation's next message waits for it. The job is for
    when the turn does not get to the end.
    """
    request_id = await forgetting.request(tx, run.workspace, run.turn, text)
    await scheduler.plan(tx, FORGET.name, request_id, scheduler.ANYONE, tx.now + _TAKE_OVER_AFTER)

    async def attempt() -> None:
        try:
            await _carry_out(run.services, request_id)
        except Exception:
            log.exception("Request %d to forget was interrupted, and will be resumed", request_id)

    tx.after_commit.append(attempt)


async def resume(services: Services, tx: Tx) -> None:
    """At start-up, take up at once any request that was left unfinished."""
    for request_id in await forgetting.unfinished(tx):
        await scheduler.hasten(tx, FORGET.name, request_id, tx.now)


async def _carry_out(services: Services, request_id: int) -> None:
    async def report(tx: Tx, reply: OutboxMessage, left: Sequence[str]) -> None:
        outcome = (
            f"I removed the lines that I could, but those words are still in {', '.join(left)}."
            if left
            else "Forgotten."
        )
        await send_once_scrubbed(tx, services, replace(reply, text=f"{outcome} {_ELSEWHERE}"))

    await forgetting.carry_out(services.db, request_id, report)
    async with services.db.write() as tx:
        await scheduler.finish(tx, FORGET.name, request_id)


FORGET = scheduled_job("forget", _carry_out, Queue.TURNS)
