"""Model calls over time, split among the largest spenders."""

from collections.abc import Sequence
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


async def largest(
    tx: Tx, by: str, since: datetime, *, in_usd: bool, limit: int | None
) -> Sequence[Row]:
    """Each group's key, calls, tokens, usd, label and handle."""
    groups = (
        sa.select(_KEYS[by].label("key"), *_SUMS)
        .where(usage.c.created_at >= since, *_only_those_of(by))
        .group_by(_KEYS[by])
        .subquery()
    )

    def ranked(rows: sa.Subquery) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(rows).order_by(*[rows.c.usd.desc()] * in_usd, rows.c.tokens.desc())

    if by not in BY_OWNER:
        labelled = ranked(groups).add_columns(
            groups.c.key.label("label"), sa.null().label("handle")
        )
        return await tx.all(labelled.limit(limit))
    # Names are looked up only for those that are left after the limit.
    of_kind = ranked(groups).join(owners, owners.c.id == groups.c.key).where(owners.c.kind == by)
    top = of_kind.limit(limit).subquery()
    labelled = ranked(top).add_columns(LABEL.label("label"), HANDLE.label("handle"))
    return await tx.all(labelled.join_from(top, owners, owners.c.id == top.c.key))


def _only_those_of(by: str) -> list[sa.ColumnElement[bool]]:
    """Projects and rooms are few, so their calls are found through the index."""
    theirs = usage.c.owner_id.in_(sa.select(owners.c.id).where(owners.c.kind == by))
    return [theirs] if by in (Kind.PROJECT, Kind.ROOM) else []


async def daily(tx: Tx, by: str, bounds: Sequence[datetime]) -> Sequence[Row]:
    """All calls, by `day` (counted from 0) and `key`. Owners are too many, and are not split."""
    return await _by_day(tx, bounds, None if by in BY_OWNER else _KEYS[by])


async def daily_of(
    tx: Tx, by: str, bounds: Sequence[datetime], owner_ids: Sequence[int]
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
