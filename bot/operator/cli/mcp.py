"""The `kithbot mcp` commands, which add, list and remove MCP servers."""

from pathlib import Path
from typing import BinaryIO

import click

from bot.features.mcp import config
from bot.features.mcp.hub import Hub
from bot.features.mcp.tools import own_keys, tool_name
from bot.operator.cli.common import json_option, print_listing, remark, transact, with_database
from bot.operator.cli.folders import Choice, with_choice
from bot.operator.cli.launch import prepare
from context.errors import Refusal
from context.features.mcp import mcp_servers
from context.files import store
from context.storage.database import Database, Tx


@click.group()
def mcp() -> None:
    """Set up MCP servers.

    With no --user, --room or --project, a server is for everyone who uses the agent.
    """


@mcp.command()
@click.argument("source", metavar="FILE", type=click.File("rb"))
@with_choice
def add(choice: Choice, source: BinaryIO) -> None:
    """Start each server of an mcpServers JSON file, and keep those that answer."""
    vault, configs = prepare("WARNING").vault, config.parse(store.read_text(source, "The file"))

    async def add_one(db: Database, hub: Hub, name: str, given: config.Config) -> None:
        # The bot may be started from another folder.
        given = given.model_copy(update={"cwd": given.cwd or str(Path.cwd())})
        async with db.write() as tx:
            scope = (await choice.folder(tx)).scope
            keys = await own_keys(tx, vault, scope.agent_id, scope.owner_id, name)
        tools = (await hub.connection(scope.owner_id, name, given.filled(keys.fill))).tools
        async with db.write() as tx:
            await mcp_servers.put(
                tx, scope.owner_id, name, vault.seal(given.model_dump_json()), tools
            )
            await choice.record(tx, f"added the server {name}")
        asking = sum(not each["read_only"] for each in tools)
        click.echo(f"Added {name}: {len(tools)} tools, of which {asking} will ask before they run.")

    async def work(db: Database) -> list[str]:
        hub, failures = Hub(), []
        try:
            for name, given in configs.items():
                try:
                    await add_one(db, hub, name, given)
                except Refusal as refusal:
                    failures.append(f"{name} was not added. {refusal}")
        finally:
            await hub.close()
        return failures

    if failures := with_database(work):
        raise Refusal(" ".join(failures))


@mcp.command("list")
@with_choice
@json_option
def list_tools(choice: Choice, as_json: bool) -> None:
    """List servers and their tools."""

    async def work(tx: Tx) -> list[mcp_servers.Server]:
        return await mcp_servers.of_owners(tx, [await choice.owner_id(tx)])

    rows = [
        {
            "server": server.name,
            "tool": tool_name(server.name, each["name"]),
            "read_only": each["read_only"],
        }
        for server in transact(work, keep=False)
        for each in server.tools
    ]
    print_listing(rows, as_json, "No servers.")


@mcp.command()
@click.argument("name")
@with_choice
def remove(choice: Choice, name: str) -> None:
    """Stop offering a server's tools."""

    async def work(tx: Tx) -> None:
        await mcp_servers.remove(tx, await choice.owner_id(tx), name)
        await choice.record(tx, f"removed the server {name}")

    transact(work)
    remark(f"Removed {name}.")
