"""Stores the start of each conversation's prompt as it was sent.

Later requests repeat it exactly, so that the provider's prompt cache applies.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from context.chat.turns import Turn, TurnKind
from context.storage.database import Row, Tx
from context.storage.prepared import Prepared
from context.storage.schema import prefix_sources, prefixes

KEPT_FOR = timedelta(days=7)
_PRUNED_AT_ONCE = 20
"""How long a prefix outlives its last change, so that an operator can see what a turn was sent."""

Position = tuple[int, int]
"""A message's turn id and step."""


@dataclass(frozen=True)
class Update:
    """A note of what changed since the prefix was built, sent with the message at `position`.

    Its time zone and speakers' names apply from that message on.
    """

    position: Position
    text: str
    zone: str
    names: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Shown:
    """What the model has been shown by a prefix and its updates.

    `files` has each file's path and version by file id. `lines` has the lines of the other prompt
    sections by name.
    """

    files: Mapping[int, tuple[str, int]]
    lines: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Prefix:
    """The tools and system sections that a conversation's requests start with, and later updates.

    `basis` is a digest of the inputs that must stay the same for it to be reused. `message_order`
    lists messages in the order that they were sent, where their ids would not tell. `id` is None
    until it is stored.
    """

    history_after: int
    basis: str
    tools: Sequence[dict[str, Any]]
    sections: Sequence[dict[str, Any]]
    shown: Shown
    updates: Sequence[Update]
    message_order: Sequence[Position]
    changed_at: datetime
    id: int | None = None


_NEWEST = (
    sa.select(prefixes)
    .filter_by(
        conversation_id=sa.bindparam("conversation_id"), task_turn_id=sa.bindparam("task_turn_id")
    )
    .order_by(prefixes.c.id.desc())
    .limit(1)
)
_CURRENT = Prepared(_NEWEST)
_GROW = Prepared(prefixes.update().where(prefixes.c.id == sa.bindparam("prefix")))
_EXPIRED = sa.select(prefixes.c.id).where(prefixes.c.changed_at < sa.bindparam("before"))
_ANY_EXPIRED = Prepared(_EXPIRED.limit(1))
# They are other owners', so any that another writer holds is left rather than waited for.
_PRUNE = Prepared(
    prefixes.delete().where(
        prefixes.c.id.in_(_EXPIRED.limit(_PRUNED_AT_ONCE).with_for_update(skip_locked=True))
    )
)


def _key(turn: Turn) -> dict[str, int]:
    """Identify a turn's prefix.

    A conversation's chat turns share one, and each task has its own.
    """
    task_turn_id = turn.id if turn.kind is TurnKind.TASK else 0
    return {"conversation_id": turn.conversation_id, "task_turn_id": task_turn_id}


def _prefix(row: Row) -> Prefix:
    """Build a prefix from its row, restoring the tuples and integer keys that JSON loses."""
    files = {int(id_): (path, version) for id_, (path, version) in row.shown["files"].items()}
    updates = [
        Update(
            tuple(each["position"]),
            each["text"],
            each["zone"],
            {int(id_): name for id_, name in each["names"].items()},
        )
        for each in row.updates
    ]
    return Prefix(
        row.history_after,
        row.basis,
        row.tools,
        row.sections,
        Shown(files, row.shown["lines"]),
        updates,
        [(turn_id, step) for turn_id, step in row.message_order],
        row.changed_at,
        row.id,
    )


async def current(tx: Tx, turn: Turn) -> Prefix | None:
    """Return the newest prefix for a turn's conversation or task."""
    row = await tx.first(_CURRENT, _key(turn))
    return _prefix(row) if row else None


async def last_used_by(tx: Tx, turn: Turn) -> Prefix | None:
    """Return the prefix that a past turn's last request started with, if it is still kept."""
    was_there = (prefixes.c.turn_id == turn.id) | (prefixes.c.created_at < turn.began_at)
    row = await tx.first(_NEWEST.where(was_there), _key(turn))
    return _prefix(row) if row else None


async def save(tx: Tx, turn: Turn, prefix: Prefix, source_ids: Collection[int]) -> None:
    """Store a new prefix, or a stored one's new updates.

    `source_ids` are the owners whose words it may hold.
    """
    growing = {
        "shown": vars(prefix.shown),
        "updates": [vars(update) for update in prefix.updates],
        "message_order": prefix.message_order,
        "changed_at": tx.now,
    }
    prefix_id = prefix.id
    if prefix_id is None:
        # On SQLite a delete goes to a thread, and every other writer would wait for the trip.
        if await tx.first(_ANY_EXPIRED, cutoff := {"before": tx.now - KEPT_FOR}):
            await tx.change(_PRUNE, cutoff)
        row = await tx.insert(
            prefixes,
            **_key(turn),
            **growing,
            turn_id=turn.id,
            history_after=prefix.history_after,
            basis=prefix.basis,
            tools=prefix.tools,
            sections=prefix.sections,
            created_at=tx.now,
        )
        prefix_id = row.id
    elif not await tx.change(_GROW, {"prefix": prefix_id, **growing}):
        # The prefix was removed meanwhile. The next turn builds another.
        return
    sources = [{"prefix_id": prefix_id, "owner_id": owner_id} for owner_id in source_ids]
    await tx.insert_absent(prefix_sources, sources)


def conversations_holding(owner_ids: Collection[int]) -> sa.Select[int]:
    """Build a query for the conversations whose prefixes may hold these owners' words."""
    query = sa.select(prefixes.c.conversation_id).join(prefix_sources)
    return query.where(prefix_sources.c.owner_id.in_(owner_ids)).correlate(None)


async def remove(tx: Tx, owner_ids: Collection[int]) -> None:
    """Delete the prefixes that may hold these owners' words.

    Such a conversation loses all of its prefixes, or an older one would be taken for the current
    one.
    """
    affected = prefixes.c.conversation_id.in_(conversations_holding(owner_ids))
    await tx.change(prefixes.delete().where(affected))
