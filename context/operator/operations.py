"""Queries for the console on queues, past turns and failed deliveries."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from context.chat.turns import PROMPTED_JOBS, State, TurnKind
from context.operator.paging import Page, page_of
from context.storage.database import Row, Tx
from context.storage.schema import conversations, handovers, outbox, scheduled_jobs, turns, usage

_FAILED = outbox.c.state == "failed"


@dataclass(frozen=True)
class Waiting:
    """The backlog of one kind of work.

    `retrying` counts those `waiting` that have failed before.
    """

    name: str
    waiting: int
    retrying: int
    oldest: datetime | None


async def queues(tx: Tx) -> list[Waiting]:
    """The backlog of each kind of work.

    It is read from our own tables, so it covers every worker.
    """

    async def one(
        name: str,
        since: sa.Column[datetime],
        tries: sa.ColumnElement[bool],
        *where: sa.ColumnElement[bool],
    ) -> Waiting:
        sums = sa.func.count(), sa.func.count().filter(tries), sa.func.min(since)
        return Waiting(name, *(await tx.all(sa.select(*sums).where(*where)))[0])

    kinds = {
        "Replies": (TurnKind.CHAT, TurnKind.COMMAND),
        "Tasks": (TurnKind.TASK,),
        "Checks and timed jobs": (TurnKind.CHECK, *PROMPTED_JOBS),
    }
    is_open, rerun = turns.c.state == State.OPEN, turns.c.attempts > 1
    return [
        *[
            await one(name, turns.c.sent_at, rerun, is_open, turns.c.kind.in_(theirs))
            for name, theirs in kinds.items()
        ],
        await one(
            "Upkeep", scheduled_jobs.c.due_at, scheduled_jobs.c.failures > 0, _is_due_or_failing(tx)
        ),
        await one(
            "Outbox", outbox.c.created_at, outbox.c.failures > 0, outbox.c.state == "pending"
        ),
    ]


def _is_due_or_failing(tx: Tx) -> sa.ColumnElement[bool]:
    return (scheduled_jobs.c.due_at <= tx.now) | (scheduled_jobs.c.failures > 0)


async def failed_count(tx: Tx) -> int:
    """How many outbox messages could not be delivered."""
    return int((await tx.all(sa.select(sa.func.count()).where(_FAILED)))[0][0])


async def awaiting_staff(tx: Tx) -> int:
    """How many open hand-overs are waiting for a reply from staff."""
    waiting = handovers.c.closed_at.is_(None), handovers.c.waiting_since.is_not(None)
    return int((await tx.all(sa.select(sa.func.count()).where(*waiting)))[0][0])


async def failed(tx: Tx, number: int) -> Page[Row]:
    """One page of the undeliverable outbox messages, newest first and without their text."""
    columns = outbox.c["id", "owner_id", "account", "chat", "turn_id", "trouble", "created_at"]
    query = sa.select(*columns).where(_FAILED).order_by(outbox.c.id.desc())
    return await page_of(tx, query, number, 20)


async def turns_listed(
    tx: Tx, number: int, owner_id: int | None, *, only_failed: bool = False, size: int = 50
) -> Page[Row]:
    """One page of the turns that the bot was asked to do, newest first and without text."""
    tokens = sa.select(sa.func.sum(usage.c.prompt_tokens + usage.c.completion_tokens))
    query = sa.select(
        *turns.c["id", "kind", "state", "speaker_id", "sent_at"],
        *conversations.c["owner_id", "agent_id"],
        tokens.where(usage.c.turn_id == turns.c.id).scalar_subquery().label("tokens"),
    ).join_from(turns, conversations)
    query = query.where(turns.c.kind.not_in([TurnKind.OVERHEARD, TurnKind.APP, TurnKind.REPORT]))
    if owner_id is not None:
        query = query.where(conversations.c.owner_id == owner_id)
    if only_failed:
        query = query.where(turns.c.state.in_([State.FAILED, State.REFUSED]))
    return await page_of(tx, query.order_by(turns.c.id.desc()), number, size)


async def model_calls(tx: Tx, turn_id: int) -> Sequence[Row]:
    return await tx.all(sa.select(usage).where(usage.c.turn_id == turn_id).order_by(usage.c.id))
