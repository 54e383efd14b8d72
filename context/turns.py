"""Turns: each thing said to the bot or near it, and whether it has been dealt with."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from context.conversations import Conversation
from context.storage.database import Row, Tx
from context.storage.schema import conversations, turns


class TurnKind(StrEnum):
    CHAT = "chat"
    COMMAND = "command"
    TASK = "task"
    OVERHEARD = "overheard"
    REPORT = "report"
    """The bot spoke without being spoken to."""


class State(StrEnum):
    OPEN = "open"
    WAITING = "waiting"
    """For its speaker's yes or no."""
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    REFUSED = "refused"
    """By us or by the model's provider. Later prompts leave it out."""
    LIMITED = "limited"
    """Over the rate limit, and left out too."""


@dataclass(frozen=True)
class Turn:
    id: int
    conversation_id: int
    kind: TurnKind
    state: State
    speaker_id: int | None
    reply_to: str
    attempts: int
    sent_at: datetime


class Superseded(Exception):
    """The turn was stopped or finished by someone else, so this run must write nothing more."""


def as_turn(row: Row) -> Turn:
    values = {column.name: row._mapping[column] for column in turns.c}
    values.update(kind=TurnKind(values["kind"]), state=State(values["state"]))
    return Turn(**values)


async def create(
    tx: Tx,
    conversation: Conversation,
    kind: TurnKind,
    state: State,
    *,
    speaker_id: int | None = None,
    reply_to: str = "",
    sent_at: datetime | None = None,
) -> Turn:
    row = await tx.insert(
        turns,
        conversation_id=conversation.id,
        kind=kind,
        state=state,
        speaker_id=speaker_id,
        reply_to=reply_to,
        sent_at=sent_at or tx.now,
    )
    return as_turn(row)


async def _open(tx: Tx, *where: sa.ColumnElement[bool]) -> list[Turn]:
    query = sa.select(turns).join(conversations).where(turns.c.state == State.OPEN, *where)
    return [as_turn(row) for row in await tx.all(query.order_by(turns.c.id))]


async def open_in(tx: Tx, conversation_id: int) -> list[Turn]:
    return await _open(tx, turns.c.conversation_id == conversation_id)


async def open_on(tx: Tx, accounts: Collection[str]) -> list[Turn]:
    return await _open(tx, conversations.c.account.in_(accounts))


async def open_by(tx: Tx, speaker_id: int, owner_id: int) -> list[Turn]:
    """One speaker's unfinished turns, in any of an audience's conversations."""
    return await _open(tx, turns.c.speaker_id == speaker_id, conversations.c.owner_id == owner_id)


async def states_between(tx: Tx, speaker_id: int, start: datetime, end: datetime) -> list[State]:
    """The state of everything that someone asked of the bot in a period."""
    query = sa.select(turns.c.state).where(
        turns.c.speaker_id == speaker_id,
        turns.c.sent_at > start,
        turns.c.sent_at <= end,
        turns.c.kind.in_([TurnKind.CHAT, TurnKind.COMMAND]),
    )
    return [State(row.state) for row in await tx.all(query)]


async def find(tx: Tx, turn_id: int) -> Turn | None:
    row = await tx.first(sa.select(turns).where(turns.c.id == turn_id))
    return as_turn(row) if row else None


async def lately_by(tx: Tx, turn: Turn, owner_id: int, since: datetime) -> list[Turn]:
    """What the same speaker said before, to this audience, newest first."""
    query = sa.select(turns).join(conversations).where(conversations.c.owner_id == owner_id)
    query = query.where(turns.c.speaker_id == turn.speaker_id, turns.c.sent_at >= since)
    rows = await tx.all(query.where(turns.c.id < turn.id).order_by(turns.c.id.desc()))
    return [as_turn(row) for row in rows]


async def update(tx: Tx, turn: Turn, **values: object) -> None:
    await tx.update(turns, turn.id, **values)


async def begin_attempt(tx: Tx, turn_id: int) -> Turn:
    return await _change_open(tx, turn_id, attempts=turns.c.attempts + 1)


async def settle(tx: Tx, turn: Turn, state: State) -> None:
    """Give an open turn its state. `State.OPEN` only checks that it is still open."""
    await _change_open(tx, turn.id, state=state)


async def _change_open(tx: Tx, turn_id: int, **values: object) -> Turn:
    still_open = turns.update().where(turns.c.id == turn_id, turns.c.state == State.OPEN)
    if row := await tx.first(still_open.values(values).returning(turns)):
        return as_turn(row)
    raise Superseded
