"""The `kithbot move` command, which copies a deployment to another database."""

import click
from sqlalchemy.exc import DBAPIError

from bot.operator.cli.common import remark, with_database
from bot.operator.cli.launch import only_server
from bot.settings import load_settings, location
from context.errors import Refusal
from context.secrets.vault import KEY_FILE
from context.startup import open_database
from context.storage.copying import copy_all, is_unused
from context.storage.database import Database, Location, cause, shown
from context.storage.restore import has_workers


@click.command()
@click.argument("url")
def move(url: str) -> None:
    """Copy this deployment to the empty database at URL, and check the copy.

    Stop the bot first. The old database is left as it is. Give the password in PGPASSWORD, to
    keep it out of your shell's history.
    """
    try:
        destination = location(url)
    except ValueError as error:
        raise Refusal(f"That is not a database's address: {error}.") from None
    settings = load_settings()
    with only_server(settings):
        rows = with_database(lambda source: _move(source, destination))
    click.echo(f"Copied and checked {rows:,} rows in {shown(destination)}.")
    remark("Now set KITHBOT_DATABASE_URL to that address, and start the bot.")
    remark(
        f"Once that works, delete {shown(settings.database)}: it keeps everyone's words, and "
        "`forget` and `erase` will no longer reach it."
    )
    if (key := settings.home / KEY_FILE).exists() and not settings.secret_key:
        remark(f"Workers on other machines need KITHBOT_SECRET_KEY set to what is in {key}.")


async def _move(source: Database, destination: Location) -> int:
    """Copy every table to an unused database, and return the number of rows."""
    try:
        for place in (source.location, destination):
            if await has_workers(place, source.clock):
                raise Refusal(f"Workers are using {shown(place)}. Stop them first.")
        async with open_database(destination, source.clock) as target:
            async with target.read() as tx:
                if not await is_unused(tx):
                    raise Refusal(
                        f"{shown(destination)} is in use already. Give an empty database."
                    )
            counts = await copy_all(source, target, lambda name, rows: remark(f"{name}: {rows:,}"))
    except DBAPIError as error:
        raise Refusal(f"Cannot move to {shown(destination)}: {cause(error)}.") from None
    return sum(counts.values())
