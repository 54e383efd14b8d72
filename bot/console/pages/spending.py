"""Usage and cost over time."""

import asyncio

from aiohttp import web

from bot.console import charts
from bot.console.rendering import short, usd
from bot.console.spreadsheet import as_csv
from bot.console.visit import Routes, Visit
from context.overview import costs

routes = Routes()
_CHARTED = 5
_LISTED = 25
_PERIODS = ("30", "7", "90")


def _choices(visit: Visit) -> tuple[str, int, bool]:
    by, days = visit.asked("by", *costs.GROUPINGS), int(visit.asked("days", *_PERIODS))
    return by, days, visit.asked("in", "tokens", "usd") == "usd"


@routes.page("/usage")
async def usage(visit: Visit) -> web.Response:
    by, period, in_usd = _choices(visit)
    async with visit.db.read() as tx:
        bounds = costs.midnights(tx, period)
        groups = await costs.largest(tx, by, bounds[0], in_usd=in_usd, limit=_LISTED)
        keys = [group.key for group in groups[:_CHARTED]]
        days = await costs.daily(tx, by, keys, bounds, in_usd=in_usd)
    labels = [group.label for group in groups[:_CHARTED]]
    rest = {day.day: (day.usd if in_usd else day.tokens) - sum(day.shares) for day in days}
    # Sums of floats leave crumbs.
    amounts = {day.day: [*day.shares, round(rest[day.day], 9)] for day in days}
    return visit.show(
        "usage.html",
        by=by,
        period=period,
        in_usd=in_usd,
        groups=groups,
        days=days,
        labels=labels,
        has_rest=any(each[-1] for each in amounts.values()),
        chart=charts.stacked(amounts, [*labels, "everything else"], usd if in_usd else short),
    )


@routes.page("/usage.csv")
async def usage_csv(visit: Visit) -> web.Response:
    by, period, in_usd = _choices(visit)
    async with visit.db.read() as tx:
        since = costs.midnights(tx, period)[0]
        groups = await costs.largest(tx, by, since, in_usd=in_usd, limit=None)
    rows = ((g.label, g.handle, g.calls, g.tokens, round(g.usd, 6)) for g in groups)
    return await asyncio.to_thread(
        as_csv, f"usage-by-{by}", (by, "id", "calls", "tokens", "usd"), rows
    )
