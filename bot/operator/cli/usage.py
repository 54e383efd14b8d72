"""The `kithbot usage` command, which prints the spending report."""

import click

from bot.features.spending import actions
from bot.operator.cli.common import json_option, print_listing, remark, transact
from bot.operator.cli.folders import Choice, with_choice
from context.storage.database import Tx

_MOST_ROWS = 10_000


@click.command()
@click.option(
    "--by",
    type=click.Choice(actions.GROUPINGS),
    default="purpose",
    show_default=True,
    help="How to group it. Days are in KITHBOT_TIMEZONE.",
)
@click.option(
    "--days",
    type=click.IntRange(1, 3_650),
    metavar="N",
    help="The last N times 24 hours, up to 3650. Default: this month.",
)
@with_choice
@json_option
def usage(choice: Choice, by: str, days: int | None, as_json: bool) -> None:
    """Show what was spent on models, by everyone or by one person, room or project."""

    async def work(tx: Tx) -> actions.Report:
        scope = (await choice.folder(tx)).scope
        owner_id = None if scope.owner_id == scope.agent_id else scope.owner_id
        return await actions.report(tx, by, days, owner_id=owner_id, limit=_MOST_ROWS)

    report = transact(work, keep=False)
    rows = [
        {
            by: each.handle or each.label,
            "calls": each.sums.calls,
            "tokens": each.sums.tokens,
            "usd": round(each.sums.usd, 4),
        }
        for each in report.groups
    ]
    print_listing(rows, as_json, "Nothing was spent.")
    remark(f"Total for {report.period}: {report.total}.")
