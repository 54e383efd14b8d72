"""Tool calls that wait for a yes, and those that were begun outside and may have had an effect."""

from enum import StrEnum

import sqlalchemy as sa

from context.chat.turns import State, Turn, as_turn
from context.storage.database import Tx
from context.storage.schema import actions, conversations, turns


class Stage(StrEnum):
    ASKED = "asked"
    APPROVED = "approved"
    DECLINED = "declined"
    BEGUN = "begun"


async def stage(tx: Tx, turn: Turn, step: int) -> Stage | None:
    row = await tx.first(sa.select(actions.c.state).filter_by(turn_id=turn.id, step=step))
    return Stage(row.state) if row else None


async def record(tx: Tx, turn: Turn, step: int, reached: Stage) -> None:
    await tx.upsert(actions, {"turn_id": turn.id, "step": step}, state=reached)


async def asked_of(tx: Tx, owner_id: int) -> list[tuple[Turn, int]]:
    """The turns that wait for a yes from one audience, each with its step, oldest first."""
    query = sa.select(turns, actions.c.step).select_from(actions.join(turns).join(conversations))
    query = query.where(actions.c.state == Stage.ASKED, turns.c.state == State.WAITING)
    rows = await tx.all(query.where(conversations.c.owner_id == owner_id).order_by(actions.c.id))
    return [(as_turn(row), row.step) for row in rows]
