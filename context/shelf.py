"""The unit of ownership. Files, the search index and spending are all kept by shelf."""

from collections.abc import Iterable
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


def on_given_shelves(table: sa.Table, count: int) -> sa.ColumnElement[bool]:
    """For a prepared statement, whose values come from `given`."""
    return sa.or_(
        *(
            (table.c.owner_id == sa.bindparam(f"owner{n}"))
            & (table.c.agent_id == sa.bindparam(f"agent{n}"))
            for n in range(count)
        )
    )


def given(shelves: Iterable[Shelf]) -> dict[str, object]:
    values: dict[str, object] = {}
    for n, shelf in enumerate(shelves):
        values |= {f"owner{n}": shelf.owner_id, f"agent{n}": shelf.agent_id}
    return values
