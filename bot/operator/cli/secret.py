"""The `kithbot secret` commands, which set, list and remove named secrets."""

import click

from bot.features.secrets import actions
from bot.operator.cli.common import json_option, print_listing, remark, transact
from bot.operator.cli.folders import Choice, with_choice
from bot.operator.cli.hidden import read_secret
from bot.settings import load_settings
from context.operator.audit import COMMAND_LINE
from context.secrets import vault
from context.storage.database import Tx


@click.group()
def secret() -> None:
    """Keep named secrets.

    With no --user, --room or --project, they are the agent's own.
    """


@secret.command("set")
@click.argument("name")
@click.option(
    "--for",
    "destination",
    required=True,
    metavar="HOST|mcp:SERVER",
    help="The only place that it may be sent.",
)
@with_choice
def set_secret(choice: Choice, name: str, destination: str) -> None:
    """Store a secret. Its value is asked for, or read from standard input."""
    value = read_secret("Value")

    async def work(tx: Tx) -> str:
        keys, owner_id = load_settings().vault, await choice.owner_id(tx)
        return await actions.set_secret(
            tx, keys, owner_id, COMMAND_LINE, name=name, destination=destination, value=value
        )

    remark(transact(work))


@secret.command("list")
@with_choice
@json_option
def list_secrets(choice: Choice, as_json: bool) -> None:
    """List names and destinations."""

    async def work(tx: Tx) -> dict[str, vault.Secret]:
        return await vault.of_owners(tx, [await choice.owner_id(tx)])

    rows = [
        {"name": each.name, "for": each.destination} for each in transact(work, keep=False).values()
    ]
    print_listing(rows, as_json, "No secrets.")


@secret.command()
@click.argument("name")
@with_choice
def remove(choice: Choice, name: str) -> None:
    """Delete a secret."""

    async def work(tx: Tx) -> str:
        return await actions.remove_secret(tx, await choice.owner_id(tx), name, COMMAND_LINE)

    remark(transact(work))
