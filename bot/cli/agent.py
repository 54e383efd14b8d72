"""`kithbot agent`."""

import json

import click

from bot.cli.common import json_option, print_listing, remark, transact
from context import agents
from context.agents import Agent, AgentType
from context.files import store
from context.files.seeding import seed_agent
from context.shelf import Shelf
from context.storage.database import Tx


@click.group()
def agent() -> None:
    """Create and inspect agents."""


@agent.command()
@click.argument("key")
@click.option(
    "--type",
    "agent_type",
    type=click.Choice([kind.value for kind in AgentType]),
    required=True,
    help="open: each person shapes their own. predefined: one shared persona.",
)
@click.option("--default", is_flag=True, help="Make it the agent that new people meet.")
def create(key: str, agent_type: str, default: bool) -> None:
    """Create an agent."""

    async def work(tx: Tx) -> Agent:
        created = await agents.create(tx, key, AgentType(agent_type), default=default)
        await seed_agent(tx, created)
        return created

    created = transact(work)
    click.echo(f"Created the {created.type} agent {created.key}.")
    remark(f"To shape it: kithbot file edit SOUL.md --agent {created.key}")


@agent.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents."""
    print_listing([_summary(each) for each in transact(agents.everyone)], as_json, "No agents.")


@agent.command()
@click.argument("key", required=False)
@json_option
def show(key: str | None, as_json: bool) -> None:
    """Show an agent (by default the default one) and its shared files."""

    async def work(tx: Tx) -> dict[str, object]:
        found = await agents.named(tx, key)
        files = await store.load(tx, Shelf(found.id, found.id))
        return _summary(found) | {"files": [file.path for file in files]}

    details = transact(work)
    if as_json:
        click.echo(json.dumps(details, indent=2))
    else:
        print_listing([details], as_json, "")


def _summary(each: Agent) -> dict[str, object]:
    return {"key": each.key, "type": each.type, "default": each.is_default}
