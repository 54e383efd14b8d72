"""The spending report that the command line, the console and chat all show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from bot.model.meter import share_used
from bot.settings import Settings
from context.operator import costs
from context.operator.costs import Group, Period, Sums
from context.spending import usage
from context.spending.caps import Spent
from context.storage.database import Row, Tx

GROUPINGS = ("purpose", *costs.BY_OWNER, "model", "day")


@dataclass(frozen=True)
class Report:
    """What was spent in a period.

    `days` has every day of the period, in order. `groups` are largest first, or in order if they
    are days. `charted` has the spending of each of the first few groups by day.
    """

    period: Period
    total: Sums
    days: Mapping[date, Sums]
    groups: Sequence[Group]
    charted: Sequence[Mapping[date, Sums]]

    @property
    def today(self) -> Sums:
        return self.days[self.period.today]


async def report(
    tx: Tx,
    by: str = "purpose",
    days: int | None = None,
    *,
    owner_id: int | None = None,
    in_usd: bool = False,
    limit: int | None = None,
    charted: int = 0,
) -> Report:
    """Report on the last `days` times 24 hours or, by default, on this month.

    It covers everyone, or one person, room or project. Groups are ranked by tokens or, with
    `in_usd`, by cost. `limit` caps their number unless they are days, and never changes the totals.
    """
    period = Period.last(tx, days) if days else Period.this_month(tx)
    rows = await costs.daily(tx, period, "model" if by == "model" else "purpose", owner_id)
    each_day = dict.fromkeys(period.days, Sums()) | _by_day(rows)
    rows_of_groups = rows
    if by == "day":
        groups = [Group(str(day), str(day), sums) for day, sums in each_day.items() if sums.calls]
    elif by in costs.BY_OWNER:
        groups = await costs.largest_owners(tx, period, by, owner_id, in_usd=in_usd, limit=limit)
        keys = [group.key for group in groups[:charted]]
        rows_of_groups = await costs.daily_of(tx, period, by, keys) if keys else []
    else:
        groups = [Group(key, key, sums) for key, sums in _summed_by("key", rows).items()]
        groups.sort(key=lambda group: (group.sums.usd * in_usd, group.sums.tokens), reverse=True)
        groups = groups[:limit]
    chart = [_by_day(r for r in rows_of_groups if r.key == group.key) for group in groups[:charted]]
    return Report(period, Sums.of(rows), each_day, groups, chart)


async def towards_cap(tx: Tx, settings: Settings, owner_id: int) -> dict[str, tuple[Spent, float]]:
    """What counts towards an owner's cap, and the fraction of it used, by `day` and `month`.

    Unlike a report, this leaves out the embedded model's calls.
    """
    totals = await usage.totals(tx, [owner_id])
    return {each.period: (each.spent, share_used(settings, each)) for each in totals}


def _by_day(rows: Iterable[Row]) -> dict[date, Sums]:
    return {date.fromisoformat(day): sums for day, sums in _summed_by("day", rows).items()}


def _summed_by(column: str, rows: Iterable[Row]) -> dict[Any, Sums]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[getattr(row, column)].append(row)
    return {key: Sums.of(grouped[key]) for key in sorted(grouped)}
