"""Empties the turn in which someone asked, in their own words, for something to be forgotten."""

import sqlalchemy as sa

from context.chat.transcript import Role
from context.chat.turns import Turn
from context.features.removal.phrase import GONE
from context.storage.database import Tx
from context.storage.schema import lines, messages


async def blank(tx: Tx, turn: Turn, outcomes: dict[str, str]) -> None:
    """Remove all that was said in a turn, which may put the fact in words that a phrase misses.

    `outcomes` maps the old text of tool results to their new text.
    """
    for row in await tx.all(sa.select(messages).where(messages.c.turn_id == turn.id)):
        if row.role == Role.TOOL:
            await tx.update(messages, row.id, text=outcomes.get(row.text, row.text))
        elif row.wire:
            # The calls stay, or their results would have nothing to answer.
            calls = [
                {"id": call["id"], "function": call["function"] | {"arguments": "{}"}}
                for call in row.wire["tool_calls"]
            ]
            await tx.update(messages, row.id, text="", wire={"tool_calls": calls}, model="")
        elif row.text:
            await tx.update(messages, row.id, text=GONE)
    await tx.change(lines.delete().where(lines.c.turn_id == turn.id))
