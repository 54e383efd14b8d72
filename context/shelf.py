"""The unit of ownership. Files, the search index and spending are all kept by shelf."""

from dataclasses import dataclass

import sqlalchemy as sa


@dataclass(frozen=True)
class Shelf:
    """What one owner has under one agent."""

    agent_id: int
    owner_id: int


def on_shelves(table: sa.Table, *shelves: Shelf) -> sa.ColumnElement[bool]:
    return sa.or_(
        *(sa.and_(table.c.owner_id == s.owner_id, table.c.agent_id == s.agent_id) for s in shelves)
    )
