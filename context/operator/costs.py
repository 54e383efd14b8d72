"""What model calls cost over a period: by day, and by purpose, model, person, project or room."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import Any, Self

import sqlalchemy as sa

from context.operator.people import HANDLE, LABEL
from context.people.owners import by_id
from context.spending.caps import Spent
from context.storage.database import Row, Tx
from context.storage.schema import Moment, daily_usage, identities, owners, usage

_TOKENS = usage.c.prompt_tokens + usage.c.completion_tokens
_SUMS = (
    sa.func.count().label("calls"),
    sa.func.count(usage.c.cost_usd).label("priced_calls"),
    sa.cast(sa.func.coalesce(sa.func.sum(_TOKENS), 0), sa.BigInteger).label("tokens"),
    sa.func.coalesce(sa.func.sum(usage.c.cost_usd), 0.0).label("usd"),
)
_OWNER_COLUMNS = {
    "person": usage.c.speaker_id,
    "project": usage.c.owner_id,
    "room": usage.c.owner_id,
}
BY_OWNER = tuple(_OWNER_COLUMNS)
_NO_END = datetime(9999, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    """The time from `since` until now. Its days are those of the deployment's zone."""

    name: str
    since: datetime
    today: date

    @classmethod
    def last(cls, tx: Tx, days: int) -> Self:
        """The last `days` times 24 hours, so its first day is usually a partial one."""
        since = (tx.now.astimezone(UTC) - timedelta(days)).astimezone(tx.clock.zone)
        name = "the last 24 hours" if days == 1 else f"the last {days:,} days"
        return cls(name, since, start_of_today(tx).date())

    @classmethod
    def this_month(cls, tx: Tx) -> Self:
        midnight = start_of_today(tx)
        return cls("this month", midnight.replace(day=1), midnight.date())

    def __str__(self) -> str:
        return f"{self.name}, since {self.since:%Y-%m-%d %H:%M} ({self.since.tzinfo})"

    @property
    def days(self) -> list[date]:
        first = self.since.date()
        return [first + timedelta(n) for n in range((self.today - first).days + 1)]

    @property
    def spans(self) -> list[tuple[str, datetime, datetime]]:
        """Each day's ISO date, and the moments between which it lies in the period."""
        midnights = (datetime.combine(day, time(), self.since.tzinfo) for day in self.days[1:])
        bounds = pairwise([self.since, *midnights, _NO_END])
        return [(day.isoformat(), *span) for day, span in zip(self.days, bounds, strict=True)]


def start_of_today(tx: Tx) -> datetime:
    """The last midnight in the deployment's zone."""
    return datetime.combine(tx.now.astimezone(tx.clock.zone).date(), time(), tx.clock.zone)


@dataclass(frozen=True)
class Sums:
    """The totals of some model calls. `usd` covers only the `priced_calls`."""

    calls: int = 0
    priced_calls: int = 0
    tokens: int = 0
    usd: float = 0

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        """Add up rows that have a column for each field."""
        values = ((row.calls, row.priced_calls, row.tokens, row.usd) for row in rows)
        return cls(*map(sum, zip(*values, strict=True)))

    def __str__(self) -> str:
        return f"{self.calls:,} call{'s' * (self.calls != 1)}, {Spent(self.tokens, usd=self.usd)}"


@dataclass(frozen=True)
class Group:
    """What one purpose, model, day or owner spent. For an owner, `key` is its id."""

    key: str | int
    label: str
    sums: Sums
    handle: str | None = None


def _concerning(owner_id: int | None) -> sa.ColumnElement[bool]:
    """Matches the calls for an owner and those that they caused elsewhere, or all calls."""
    if owner_id is None:
        return sa.true()
    return (usage.c.owner_id == owner_id) | (usage.c.speaker_id == owner_id)


async def total_ever(tx: Tx, owner_id: int) -> Sums:
    """The sums of every call that concerns an owner."""
    return Sums.of(await tx.all(sa.select(*_SUMS).where(_concerning(owner_id))))


async def daily(tx: Tx, period: Period, column: str, owner_id: int | None) -> Sequence[Row]:
    """Rows of sums for each ISO `day` and `key`, which is the `column` purpose or model.

    A pair may come in several rows. Everyone's whole days are read from the running totals, and
    only the rest is added up call by call.
    """
    if owner_id is not None:
        return await _calls_by_day(tx, period.spans, usage.c[column], _concerning(owner_id))
    first = period.spans[0]
    is_partial = period.since.time() != time()
    whole = sa.select(
        daily_usage.c.day,
        daily_usage.c[column].label("key"),
        *daily_usage.c["calls", "priced_calls", "tokens", "usd"],
    ).where(daily_usage.c.day > first[0] if is_partial else daily_usage.c.day >= first[0])
    partial = await _calls_by_day(tx, [first], usage.c[column], sa.true()) if is_partial else ()
    return [*partial, *await tx.all(whole)]


async def daily_of(tx: Tx, period: Period, kind: str, ids: Collection[str | int]) -> Sequence[Row]:
    """Rows like those of `daily` for a few people, projects or rooms. `key` is the owner's id."""
    key = _OWNER_COLUMNS[kind]
    return await _calls_by_day(tx, period.spans, key, key.in_(ids))


async def _calls_by_day(
    tx: Tx,
    spans: Sequence[tuple[str, datetime, datetime]],
    key: sa.ColumnElement[Any],
    where: sa.ColumnElement[bool],
) -> Sequence[Row]:
    """Add up calls by day and key. The days' bounds are passed in, as SQLite knows no zones."""
    columns = sa.column("day", sa.Text), sa.column("since", Moment), sa.column("until", Moment)
    days = sa.values(*columns).data(spans).cte("days")
    within = sa.and_(usage.c.created_at >= days.c.since, usage.c.created_at < days.c.until)
    groups = days.c.day, key.label("key")
    query = sa.select(*groups, *_SUMS).join_from(days, usage, within)
    return await tx.all(query.where(where).group_by(*groups))


async def largest_owners(
    tx: Tx, period: Period, kind: str, owner_id: int | None, *, in_usd: bool, limit: int | None
) -> list[Group]:
    """The people, projects or rooms that spent most, in tokens or, with `in_usd`, in dollars."""
    key = _OWNER_COLUMNS[kind]
    # Going through the owners lets the period's calls be found by an index.
    of_kind = key.in_(sa.select(owners.c.id).where(owners.c.kind == kind))
    groups = (
        sa.select(key.label("key"), *_SUMS)
        .where(usage.c.created_at >= period.since, of_kind, _concerning(owner_id))
        .group_by(key)
        .subquery()
    )

    def ranked(rows: sa.Subquery) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(rows).order_by(*[rows.c.usd.desc()] * in_usd, rows.c.tokens.desc())

    # Names are looked up only for those that are left after the limit.
    top = ranked(groups).limit(limit).subquery()
    accounts = sa.select(sa.func.count()).where(identities.c.owner_id == owners.c.id)
    labelled = ranked(top).add_columns(
        LABEL.label("label"), HANDLE.label("handle"), accounts.scalar_subquery().label("accounts")
    )
    rows = await tx.all(labelled.join_from(top, owners, owners.c.id == top.c.key))
    # Someone with linked accounts goes by their first handle, which SQL cannot pick out.
    linked = await by_id(tx, [row.key for row in rows if row.accounts > 1])
    return [
        Group(r.key, r.label, Sums.of([r]), linked[r.key].handle if r.key in linked else r.handle)
        for r in rows
    ]
