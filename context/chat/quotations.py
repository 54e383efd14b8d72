"""Records whose words a turn's added context quotes, so that erasing a person can find them.

People are named by handle, since someone can be quoted before the bot has met them.
"""

import html
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from context.chat.turns import Turn
from context.storage.database import Tx
from context.storage.schema import conversations, quotations, turns

RECALLED = "recalled from memory, perhaps useful"
"""The name of the block that recall adds. Its lines are copies, and nobody's own words."""
_OPENING, _CLOSING = '<data name="', "\n</data>"


@dataclass(frozen=True)
class Block:
    """One `<data>` block of a message's added context or, with no name, the text between two."""

    name: str
    text: str

    @property
    def body(self) -> str:
        return self.text.partition("\n")[2].removesuffix(_CLOSING)

    def quotes(self, handles: Collection[str]) -> bool:
        """Whether its name has the label of any of these people. What it says does not count."""
        return any(label(handle) in self.name for handle in handles)

    def quotes_only(self, handles: Collection[str]) -> bool:
        """Whether it quotes some of these people, and nobody else."""
        labelled = {part.removesuffix(")") for part in self.name.split(" (")[1:] if ":" in part}
        return self.quotes(handles) and labelled <= set(handles)


def blocks(added_context: str) -> list[Block]:
    """Split added context into its blocks. No block's text has a tag, since those are defused."""
    first, *rest = added_context.split(_OPENING)
    found = [Block("", first.strip())]
    for piece in rest:
        inside, closing, after = piece.partition(_CLOSING)
        name = html.unescape(inside.partition('"')[0])
        found += [Block(name, _OPENING + inside + closing), Block("", after.strip())]
    return [block for block in found if block.text]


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
