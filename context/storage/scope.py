"""Scopes, which keep each owner's data apart.

A scope is everything that one owner (a person, a room, a project, or an agent itself) has under one
agent. Alice has one scope with the agent `assistant` and another with `support`, and each has its
own MEMORY.md. Files, conversations, reminders, the search index and usage all carry a scope, as the
two columns `agent_id` and `owner_id`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa


@dataclass(frozen=True)
class Scope:
    """One owner under one agent. For an agent's shared files, both ids are the agent's."""

    agent_id: int
    owner_id: int


def in_scopes(table: sa.Table, *scopes: Scope) -> sa.ColumnElement[bool]:
    """Build the condition that a table's row is in one of these scopes."""
    return sa.or_(
        *(sa.and_(table.c.owner_id == s.owner_id, table.c.agent_id == s.agent_id) for s in scopes)
    )


def in_given_scopes(table: sa.Table, count: int) -> sa.ColumnElement[bool]:
    """Build `in_scopes` for `count` scopes as parameters, whose values come from `given`."""
    return sa.or_(
        *(
            (table.c.owner_id == sa.bindparam(f"owner{n}"))
            & (table.c.agent_id == sa.bindparam(f"agent{n}"))
            for n in range(count)
        )
    )


def given(scopes: Iterable[Scope]) -> dict[str, object]:
    """Return the parameter values for a statement that uses `in_given_scopes`."""
    values: dict[str, object] = {}
    for n, scope in enumerate(scopes):
        values |= {f"owner{n}": scope.owner_id, f"agent{n}": scope.agent_id}
    return values
