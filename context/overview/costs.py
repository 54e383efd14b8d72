"""Model calls over time, split among the largest spenders."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from context.clock import Clock
from context.overview.people import HANDLE, LABEL
from context.owners import Kind
from context.storage.database import Row, Tx
from context.storage.schema import Moment, owners, usage

_TOKENS = usage.c.prompt_tokens + usage.c.completion_tokens
_USD = sa.func.coalesce(usage.c.cost_usd, 0.0)
_SUMS = (
    sa.func.count().label("calls"),
    sa.func.count(usage.c.cost_usd).label("priced_calls"),
    sa.cast(sa.func.sum(_TOKENS), sa.BigInteger).label("tokens"),
    sa.func.sum(_USD).label("usd"),
)
_KEYS: dict[str, sa.ColumnElement[Any]] = {
    "purpose": usage.c.purpose,
    "person": sa.func.coalesce(usage.c.speaker_id, usage.c.owner_id),
    "project": usage.c.owner_id,
    "room": usage.c.owner_id,
    "model": usage.c.model,
}
GROUPINGS = tuple(_KEYS)
BY_OWNER = (Kind.PERSON, Kind.PROJECT, Kind.ROOM)


def midnights(clock: Clock, days: int) -> list[datetime]:
    """The bounds of the last few days, today included, in the deployment's zone."""
    today = clock.now().astimezone(clock.zone).date()
    return [
        datetime.combine(today - timedelta(ago), time(), clock.zone)
        for ago in range(days - 1, -2, -1)
    ]


@dataclass
class Group:
    """`key` is a purpose, a model or an owner's id."""

    key: str | int
    label: str
    handle: str | None = None
    calls: int = 0
    tokens: int = 0
    usd: float = 0


async def largest(
    tx: Tx, by: str, bounds: Sequence[datetime], *, in_usd: bool, limit: int | None
) -> list[Group]:
    if by not in BY_OWNER:
        return largest_in(await daily(tx, by, bounds), in_usd=in_usd)[:limit]
    groups = (
        sa.select(_KEYS[by].label("key"), *_SUMS)
        .where(usage.c.created_at >= bounds[0], *_only_those_of(by))
        .group_by(_KEYS[by])
        .subquery()
    )

    def ranked(rows: sa.Subquery) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(rows).order_by(*[rows.c.usd.desc()] * in_usd, rows.c.tokens.desc())

    # Names are looked up only for those that are left after the limit.
    of_kind = ranked(groups).join(owners, owners.c.id == groups.c.key).where(owners.c.kind == by)
    top = of_kind.limit(limit).subquery()
    labelled = ranked(top).add_columns(LABEL.label("label"), HANDLE.label("handle"))
    rows = await tx.all(labelled.join_from(top, owners, owners.c.id == top.c.key))
    return [Group(r.key, r.label, r.handle, r.calls, r.tokens, r.usd) for r in rows]


def largest_in(days: Sequence[Row], *, in_usd: bool) -> list[Group]:
    """Purposes or models, added up from `daily`, which spares a second pass over every call."""
    groups: dict[str, Group] = {}
    for row in days:
        group = groups.setdefault(row.key, Group(row.key, row.key))
        group.calls += row.calls
        group.tokens += row.tokens
        group.usd += row.usd
    return sorted(groups.values(), key=lambda g: (g.usd * in_usd, g.tokens), reverse=True)


def _only_those_of(by: str) -> list[sa.ColumnElement[bool]]:
    """Projects and rooms are few, so their calls are found through the index."""
    theirs = usage.c.owner_id.in_(sa.select(owners.c.id).where(owners.c.kind == by))
    return [theirs] if by in (Kind.PROJECT, Kind.ROOM) else []


async def daily(tx: Tx, by: str, bounds: Sequence[datetime]) -> Sequence[Row]:
    """All calls, by `day` (counted from 0) and `key`. Owners are too many, and are not split."""
    return await _by_day(tx, bounds, None if by in BY_OWNER else _KEYS[by])


async def daily_of(
    tx: Tx, by: str, bounds: Sequence[datetime], owner_ids: Sequence[str | int]
) -> Sequence[Row]:
    """As `daily`, for a few people, projects or rooms."""
    indexed = usage.c.owner_id.in_(owner_ids) | usage.c.speaker_id.in_(owner_ids)
    return await _by_day(tx, bounds, _KEYS[by], indexed, _KEYS[by].in_(owner_ids))


async def _by_day(
    tx: Tx,
    bounds: Sequence[datetime],
    key: sa.ColumnElement[Any] | None,
    *where: sa.ColumnElement[bool],
) -> Sequence[Row]:
    """The days are passed in, since SQLite knows no time zones."""
    columns = sa.column("day", sa.Integer), sa.column("since", Moment), sa.column("until", Moment)
    spans = [(day, *span) for day, span in enumerate(pairwise(bounds))]
    days = sa.values(*columns).data(spans).cte("days")
    within = sa.and_(usage.c.created_at >= days.c.since, usage.c.created_at < days.c.until)
    groups = [days.c.day] if key is None else [days.c.day, key.label("key")]
    query = sa.select(*groups, *_SUMS).join_from(days, usage, within).where(*where)
    return await tx.all(query.group_by(*groups))
