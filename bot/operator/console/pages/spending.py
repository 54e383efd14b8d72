"""The usage page, with tokens and cost over time, and its CSV download."""

import asyncio

from aiohttp import web

from bot.features.spending import actions
from bot.operator.console import charts
from bot.operator.console.rendering import short, usd
from bot.operator.console.spreadsheet import as_csv
from bot.operator.console.visit import Routes, Visit
from context.operator.costs import Sums

routes = Routes()
_CHARTED = 5
_LISTED = 25
_PERIODS = ("30", "7", "90")
# The chart's bars are days already.
_GROUPINGS = tuple(each for each in actions.GROUPINGS if each != "day")


def _choices(visit: Visit) -> tuple[str, int, bool]:
    """The grouping, the number of days, and whether to measure in dollars."""
    by, days = visit.asked("by", *_GROUPINGS), int(visit.asked("days", *_PERIODS))
    return by, days, visit.asked("in", "tokens", "usd") == "usd"


@routes.page("/usage")
async def usage(visit: Visit) -> web.Response:
    by, days, in_usd = _choices(visit)
    async with visit.db.read() as tx:
        report = await actions.report(tx, by, days, in_usd=in_usd, limit=_LISTED, charted=_CHARTED)

    def amount(sums: Sums) -> float:
        return sums.usd if in_usd else sums.tokens

    bars = {}
    for day, total in report.days.items():
        shares = [amount(group.get(day, Sums())) for group in report.charted]
        # Rounded, or the error in a sum of floats would show as "everything else".
        bars[day] = [*shares, round(amount(total) - sum(shares), 9)]
    labels = [group.label for group in report.groups[:_CHARTED]]
    return visit.show(
        "usage.html",
        by=by,
        days=days,
        in_usd=in_usd,
        report=report,
        labels=labels,
        has_rest=any(bar[-1] for bar in bars.values()),
        chart=charts.stacked(bars, [*labels, "everything else"], usd if in_usd else short),
    )


@routes.page("/usage.csv")
async def usage_csv(visit: Visit) -> web.Response:
    by, days, in_usd = _choices(visit)
    async with visit.db.read() as tx:
        report = await actions.report(tx, by, days, in_usd=in_usd)
    rows = (
        (each.label, each.handle, each.sums.calls, each.sums.tokens, round(each.sums.usd, 6))
        for each in report.groups
    )
    return await asyncio.to_thread(
        as_csv, f"usage-by-{by}", (by, "id", "calls", "tokens", "usd"), rows
    )
