"""The unit of ownership. Files, the search index and spending are all kept by scope."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa


@dataclass(frozen=True)
class Scope:
    """What one owner has under one agent."""

    agent_id: int
    owner_id: int


def in_scopes(table: sa.Table, *scopes: Scope) -> sa.ColumnElement[bool]:
    return sa.or_(
        *(sa.and_(table.c.owner_id == s.owner_id, table.c.agent_id == s.agent_id) for s in scopes)
    )


def in_given_scopes(table: sa.Table, count: int) -> sa.ColumnElement[bool]:
    """For a prepared statement, whose values come from `given`."""
    return sa.or_(
        *(
            (table.c.owner_id == sa.bindparam(f"owner{n}"))
            & (table.c.agent_id == sa.bindparam(f"agent{n}"))
            for n in range(count)
        )
    )


def given(scopes: Iterable[Scope]) -> dict[str, object]:
    values: dict[str, object] = {}
    for n, scope in enumerate(scopes):
        values |= {f"owner{n}": scope.owner_id, f"agent{n}": scope.agent_id}
    return values
