"""Model calls over time, split among the largest spenders."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from context.overview.people import HANDLE, LABEL
from context.owners import Kind
from context.storage.database import Row, Tx
from context.storage.schema import owners, usage

_TOKENS = usage.c.prompt_tokens + usage.c.completion_tokens
_USD = sa.func.coalesce(usage.c.cost_usd, 0.0)
_KEYS: dict[str, sa.ColumnElement[Any]] = {
    "purpose": usage.c.purpose,
    "person": sa.func.coalesce(usage.c.speaker_id, usage.c.owner_id),
    "project": usage.c.owner_id,
    "room": usage.c.owner_id,
    "model": usage.c.model,
}
GROUPINGS = tuple(_KEYS)
BY_OWNER = (Kind.PERSON, Kind.PROJECT, Kind.ROOM)


@dataclass(frozen=True)
class Day:
    """`shares` has an amount for each of the keys that were asked for."""

    day: date
    calls: int
    tokens: int
    usd: float
    unpriced_calls: int
    shares: Sequence[float]


def midnights(tx: Tx, days: int) -> list[datetime]:
    """The bounds of the last few days, today included, in the deployment's zone."""
    today = tx.now.astimezone(tx.clock.zone).date()
    return [
        datetime.combine(today - timedelta(ago), time(), tx.clock.zone)
        for ago in range(days - 1, -2, -1)
    ]


async def largest(
    tx: Tx, by: str, since: datetime, *, in_usd: bool, limit: int | None
) -> Sequence[Row]:
    """Each group's key, calls, tokens, usd, label and handle."""
    groups = (
        sa.select(
            _KEYS[by].label("key"),
            sa.func.count().label("calls"),
            sa.cast(sa.func.sum(_TOKENS), sa.BigInteger).label("tokens"),
            sa.func.sum(_USD).label("usd"),
        )
        .where(usage.c.created_at >= since)
        .group_by(_KEYS[by])
        .subquery()
    )
    query = sa.select(groups, groups.c.key.label("label"), sa.null().label("handle"))
    if by in BY_OWNER:
        query = sa.select(groups, LABEL.label("label"), HANDLE.label("handle"))
        query = query.join(owners, owners.c.id == groups.c.key).where(owners.c.kind == by)
    order = [groups.c.usd.desc()] * in_usd + [groups.c.tokens.desc()]
    return await tx.all(query.order_by(*order).limit(limit))


async def daily(
    tx: Tx, by: str, keys: Sequence[object], bounds: Sequence[datetime], *, in_usd: bool
) -> list[Day]:
    """A query a day: each is a range of the index with nothing to sort, in any time zone."""
    amount = sa.func.sum(_USD if in_usd else _TOKENS)
    query = sa.select(
        sa.func.count(),
        sa.func.sum(_TOKENS),
        sa.func.sum(_USD),
        sa.func.count(usage.c.cost_usd),
        *(amount.filter(_KEYS[by] == key) for key in keys),
    ).where(usage.c.created_at >= sa.bindparam("start"), usage.c.created_at < sa.bindparam("end"))
    days = []
    for start, end in pairwise(bounds):
        row = (await tx.all(query, {"start": start, "end": end}))[0]
        calls, tokens, usd, priced, *shares = (value or 0 for value in row)
        days.append(Day(start.date(), calls, int(tokens), usd, calls - priced, shares))
    return days
