"""Usage and cost over time."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from aiohttp import web

from bot.operator.console import charts
from bot.operator.console.rendering import short, usd
from bot.operator.console.spreadsheet import as_csv
from bot.operator.console.visit import Routes, Visit
from context.operator import costs
from context.storage.database import Row

routes = Routes()
_CHARTED = 5
_LISTED = 25
_PERIODS = ("30", "7", "90")


def _choices(visit: Visit) -> tuple[str, int, bool]:
    by, days = visit.asked("by", *costs.GROUPINGS), int(visit.asked("days", *_PERIODS))
    return by, days, visit.asked("in", "tokens", "usd") == "usd"


@dataclass
class _Day:
    """`shares` is what each of the charted groups spent."""

    day: date
    shares: list[float]
    calls: int = 0
    unpriced_calls: int = 0
    tokens: int = 0
    usd: float = 0


async def _read(
    visit: Visit, by: str, bounds: Sequence[datetime], in_usd: bool
) -> tuple[list[costs.Group], Sequence[Row], Sequence[Row]]:
    """The largest groups, the days of all calls, and the days of the groups that are charted."""
    async with visit.db.read() as tx:
        days = await costs.daily(tx, by, bounds)
        groups = await costs.largest(tx, by, bounds, in_usd=in_usd, limit=_LISTED)
        if by not in costs.BY_OWNER:
            return groups, days, days
        keys = [group.key for group in groups[:_CHARTED]]
        return groups, days, await costs.daily_of(tx, by, bounds, keys)


@routes.page("/usage")
async def usage(visit: Visit) -> web.Response:
    by, period, in_usd = _choices(visit)
    bounds = costs.midnights(visit.db.clock, period)

    groups, totals, shares = await _read(visit, by, bounds, in_usd)
    keys = [group.key for group in groups[:_CHARTED]]
    days = [_Day(bound.date(), [0] * len(keys)) for bound in bounds[:-1]]
    for row in totals:
        day = days[row.day]
        day.calls += row.calls
        day.unpriced_calls += row.calls - row.priced_calls
        day.tokens += row.tokens
        day.usd += row.usd
    for row in shares:
        if row.key in keys:
            days[row.day].shares[keys.index(row.key)] += row.usd if in_usd else row.tokens
    # Sums of floats leave crumbs.
    rest = [round((day.usd if in_usd else day.tokens) - sum(day.shares), 9) for day in days]
    amounts = {day.day: [*day.shares, other] for day, other in zip(days, rest, strict=True)}
    labels = [group.label for group in groups[:_CHARTED]]
    return visit.show(
        "usage.html",
        by=by,
        period=period,
        in_usd=in_usd,
        groups=groups,
        days=days,
        labels=labels,
        has_rest=any(rest),
        chart=charts.stacked(amounts, [*labels, "everything else"], usd if in_usd else short),
    )


@routes.page("/usage.csv")
async def usage_csv(visit: Visit) -> web.Response:
    by, period, in_usd = _choices(visit)
    async with visit.db.read() as tx:
        bounds = costs.midnights(tx.clock, period)
        groups = await costs.largest(tx, by, bounds, in_usd=in_usd, limit=None)
    rows = ((g.label, g.handle, g.calls, g.tokens, round(g.usd, 6)) for g in groups)
    return await asyncio.to_thread(
        as_csv, f"usage-by-{by}", (by, "id", "calls", "tokens", "usd"), rows
    )
