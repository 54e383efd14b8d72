"""Stores how far the fetching of each Slack channel's earlier messages has got.

A channel is fetched once. Its turns have the state `FETCHED`, which keeps them out of prompts.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from context.chat.turns import State
from context.people import owners
from context.people.owners import Kind, Owner
from context.storage import meta, scheduler
from context.storage.database import Tx
from context.storage.schema import messages, turns

JOB_NAME = "backfill"
PERIOD = timedelta(days=30)
_ENDED = "ended"


class Progress(BaseModel):
    """What is left to fetch: first `threads`, then the top level from `position`, unless None.

    `thread_position` is in the first of the threads. `account` is empty until it is known, and
    `count` is the number of messages read.
    """

    model_config = ConfigDict(frozen=True)

    account: str
    since: datetime
    position: str | None = ""
    threads: tuple[str, ...] = ()
    thread_position: str = ""
    count: int = 0


def _key(room_id: int) -> str:
    return f"backfill {room_id}"


def _has_history(owner: Owner) -> bool:
    return owner.kind is Kind.ROOM and owner.handle.startswith("slack:")


async def plan(tx: Tx, room: Owner, account: str) -> bool:
    """Schedule the fetch of a room that has been let in, and return whether one is under way.

    A room from which anything has been removed is not fetched, since that might come back.
    """
    if not _has_history(room) or room.policy.threads_are_private:
        return False
    if stored := await meta.get(tx, _key(room.id)):
        return stored != _ENDED
    if await owners.purges(tx, room.id):
        return False
    await save(tx, room.id, Progress(account=account, since=tx.now - PERIOD))
    await scheduler.replan(tx, JOB_NAME, room.id, account, tx.now)
    return True


async def progress_of(tx: Tx, room_id: int) -> Progress | None:
    """Return the state of a room's fetch, or None if none is under way."""
    stored = await meta.get(tx, _key(room_id))
    return Progress.model_validate_json(stored) if stored and stored != _ENDED else None


async def save(tx: Tx, room_id: int, progress: Progress) -> None:
    await meta.put(tx, _key(room_id), progress.model_dump_json())


async def end(tx: Tx, owner: Owner) -> None:
    """Fetch no more of a room, ever: it is complete, or words of it are being removed."""
    if _has_history(owner):
        await meta.put(tx, _key(owner.id), _ENDED)
        await scheduler.finish(tx, JOB_NAME, owner.id)


async def call_off(tx: Tx, room_id: int) -> None:
    """Stop a fetch that cannot go on for now, so that `plan` may begin it again."""
    if await progress_of(tx, room_id):
        await meta.remove(tx, _key(room_id))
    await scheduler.finish(tx, JOB_NAME, room_id)


async def give_way(tx: Tx, event_key: str) -> bool:
    """Delete the fetched copy of a message that has now been delivered, and say if there was one.

    A fetch can overtake a delivery, and the message may be one to answer.
    """
    its_turn = sa.select(messages.c.turn_id).where(messages.c.event_key == event_key)
    fetched = turns.c.id.in_(its_turn), turns.c.state == State.FETCHED
    return bool(await tx.change(turns.delete().where(*fetched)))
