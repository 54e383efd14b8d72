"""Model calls over time, split among the largest spenders."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from context.clock import Clock
from context.operator.people import HANDLE, LABEL
from context.people.owners import Kind
from context.storage.database import Row, Tx
from context.storage.schema import Moment, daily_usage, owners, usage

_TOKENS = usage.c.prompt_tokens + usage.c.completion_tokens
_USD = sa.func.coalesce(usage.c.cost_usd, 0.0)
_SUMS = (
    sa.func.count().label("calls"),
    sa.func.count(usage.c.cost_usd).label("priced_calls"),
    sa.cast(sa.func.sum(_TOKENS), sa.BigInteger).label("tokens"),
    sa.func.sum(_USD).label("usd"),
)
_KEYS = {"person": usage.c.speaker_id, "project": usage.c.owner_id, "room": usage.c.owner_id}
GROUPINGS = ("purpose", *_KEYS, "model")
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
        return _largest_in(await daily(tx, by, bounds), in_usd=in_usd)[:limit]
    groups = (
        sa.select(_KEYS[by].label("key"), *_SUMS)
        .where(usage.c.created_at >= bounds[0], _KEYS[by].in_(_all_of_kind(by)))
        .group_by(_KEYS[by])
        .subquery()
    )

    def ranked(rows: sa.Subquery) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(rows).order_by(*[rows.c.usd.desc()] * in_usd, rows.c.tokens.desc())

    # Names are looked up only for those that are left after the limit.
    top = ranked(groups).limit(limit).subquery()
    labelled = ranked(top).add_columns(LABEL.label("label"), HANDLE.label("handle"))
    rows = await tx.all(labelled.join_from(top, owners, owners.c.id == top.c.key))
    return [Group(r.key, r.label, r.handle, r.calls, r.tokens, r.usd) for r in rows]


def _largest_in(days: Sequence[Row], *, in_usd: bool) -> list[Group]:
    """Purposes or models, added up from `daily`."""
    groups: dict[str, Group] = {}
    for row in days:
        group = groups.setdefault(row.key, Group(row.key, row.key))
        group.calls += row.calls
        group.tokens += row.tokens
        group.usd += row.usd
    return sorted(groups.values(), key=lambda g: (g.usd * in_usd, g.tokens), reverse=True)


def _all_of_kind(kind: str) -> sa.Select[int]:
    """Going through these lets the period's calls be found by an index."""
    return sa.select(owners.c.id).where(owners.c.kind == kind)


async def daily(tx: Tx, by: str, bounds: Sequence[datetime]) -> Sequence[Row]:
    """All calls, by `day` (counted from 0). A `key` is a purpose or a model, and may repeat."""
    numbers = {bound.date().isoformat(): day for day, bound in enumerate(bounds[:-1])}
    query = sa.select(
        sa.case(numbers, value=daily_usage.c.day).label("day"),
        daily_usage.c["model" if by == "model" else "purpose"].label("key"),
        *daily_usage.c["calls", "priced_calls", "tokens", "usd"],
    )
    return await tx.all(query.where(daily_usage.c.day.in_(numbers)))


async def daily_of(
    tx: Tx, by: str, bounds: Sequence[datetime], owner_ids: Sequence[str | int]
) -> Sequence[Row]:
    """For a few people, projects or rooms. The days are passed in, as SQLite knows no zones."""
    columns = sa.column("day", sa.Integer), sa.column("since", Moment), sa.column("until", Moment)
    spans = [(day, *span) for day, span in enumerate(pairwise(bounds))]
    days = sa.values(*columns).data(spans).cte("days")
    within = sa.and_(usage.c.created_at >= days.c.since, usage.c.created_at < days.c.until)
    groups = days.c.day, _KEYS[by].label("key")
    query = sa.select(*groups, *_SUMS).join_from(days, usage, within)
    return await tx.all(query.where(_KEYS[by].in_(owner_ids)).group_by(*groups))
