"""`kithbot usage`."""

from datetime import timedelta

import click

from bot.features.spending.commands import month_start
from bot.features.spending.report import GROUPINGS, rows_by
from bot.operator.cli.common import json_option, print_listing, transact
from bot.operator.cli.folders import Choice, with_choice
from context.storage.database import Tx


@click.command()
@click.option(
    "--by", type=click.Choice(GROUPINGS), default="purpose", show_default=True, help="Days are UTC."
)
@click.option("--days", type=click.IntRange(1, 3_650), help="How far back. Default: this month.")
@with_choice
@json_option
def usage(choice: Choice, by: str, days: int | None, as_json: bool) -> None:
    """Show what was spent on models, by everyone or by one person, room or project."""

    async def work(tx: Tx) -> list[dict[str, object]]:
        scope = (await choice.folder(tx)).scope
        since = tx.now - timedelta(days) if days else month_start(tx)
        return await rows_by(
            tx, by, since, None if scope.owner_id == scope.agent_id else scope.owner_id
        )

    print_listing(transact(work, keep=False), as_json, "Nothing was spent.")
