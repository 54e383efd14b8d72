"""Records whose words a turn's added context quotes, so that erasing a person can find them.

People are named by handle, since someone can be quoted before the bot has met them.
"""

from collections.abc import Collection

import sqlalchemy as sa

from context.chat.turns import Turn
from context.storage.database import Tx
from context.storage.schema import conversations, quotations, turns


def label(*handles: str) -> str:
    """Return the end of the name of a `<data>` block that quotes these people."""
    return "".join(f" ({handle})" for handle in dict.fromkeys(handles) if handle)


async def record(tx: Tx, turn: Turn, *handles: str) -> None:
    """Note that a turn quotes these people, in a block whose name ends with their `label`."""
    if rows := [{"turn_id": turn.id, "handle": handle} for handle in set(handles) if handle]:
        await tx.insert_absent(quotations, rows)


def turns_quoting(handles: Collection[str]) -> sa.Select[int]:
    """Build a query for the ids of the turns that quote any of these people."""
    return sa.select(quotations.c.turn_id).where(quotations.c.handle.in_(handles))


async def audiences_shown(tx: Tx, handles: Collection[str]) -> set[int]:
    """Return the people and rooms in whose conversations any of these people are quoted."""
    query = sa.select(conversations.c.owner_id).join(turns).distinct()
    rows = await tx.all(query.where(turns.c.id.in_(turns_quoting(handles))))
    return {row.owner_id for row in rows}


async def remove(tx: Tx, handles: Collection[str]) -> None:
    """Delete the references to these people, once their words have been taken out."""
    await tx.change(quotations.delete().where(quotations.c.handle.in_(handles)))
