"""Tracks tool calls that need approval, or that act on the outside world.

A call is identified by its turn and by the step at which its result will be stored.
"""

from enum import StrEnum

import sqlalchemy as sa

from context.chat.turns import State, Turn, as_turn
from context.storage.database import Tx
from context.storage.schema import actions, conversations, turns


class Stage(StrEnum):
    """How far such a tool call has got."""

    ASKED = "asked"
    APPROVED = "approved"
    DECLINED = "declined"
    BEGUN = "begun"
    """It was started, so it may have had its effect even if no result is stored."""


async def stage(tx: Tx, turn: Turn, step: int) -> Stage | None:
    """Return how far a call has got, or None if nothing was recorded for it."""
    row = await tx.first(sa.select(actions.c.state).filter_by(turn_id=turn.id, step=step))
    return Stage(row.state) if row else None


async def record(tx: Tx, turn: Turn, step: int, reached: Stage) -> None:
    """Store the stage that a call has reached."""
    await tx.upsert(actions, {"turn_id": turn.id, "step": step}, state=reached)


async def asked_of(tx: Tx, owner_id: int) -> list[tuple[Turn, int]]:
    """List the turns that wait for an audience's approval, each with its step, oldest first."""
    query = sa.select(turns, actions.c.step).select_from(actions.join(turns).join(conversations))
    query = query.where(actions.c.state == Stage.ASKED, turns.c.state == State.WAITING)
    rows = await tx.all(query.where(conversations.c.owner_id == owner_id).order_by(actions.c.id))
    return [(as_turn(row), row.step) for row in rows]
