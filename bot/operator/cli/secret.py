"""`kithbot secret`."""

import click

from bot.operator.cli.common import json_option, print_listing, remark, transact
from bot.operator.cli.folders import Choice, with_choice
from bot.operator.cli.hidden import read_secret
from bot.settings import load_settings
from context.secrets import vault
from context.storage.database import Tx


@click.group()
def secret() -> None:
    """Keep named secrets. With no --user, --room or --project: the agent's own."""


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

    async def work(tx: Tx) -> vault.Secret:
        await choice.record(tx, f"set the secret {name.upper()}")
        return await vault.put(
            tx, load_settings().vault, await choice.owner_id(tx), name, destination, value
        )

    stored = transact(work)
    remark(f"Stored {{{{secret:{stored.name}}}}}, for {stored.destination} only.")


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

    async def work(tx: Tx) -> None:
        await vault.remove(tx, await choice.owner_id(tx), name)
        await choice.record(tx, f"removed the secret {name.upper()}")

    transact(work)
    remark(f"Removed {name.upper()}.")
