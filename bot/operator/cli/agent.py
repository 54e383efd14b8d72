"""The `kithbot agent` commands that create, change and show agents."""

import json
import sys

import click

from bot.features.agents import actions
from bot.operator.cli import agent_reach, summon
from bot.operator.cli.common import json_option, print_listing, remark, transact
from bot.operator.cli.options import given, print_options, with_options
from context.files import store
from context.operator.audit import COMMAND_LINE
from context.people import agents, options
from context.people.agents import Agent, AgentType
from context.storage import paths
from context.storage.database import Tx

_TYPES = click.Choice([kind.value for kind in AgentType])
_TYPE_HELP = "open: each person shapes their own persona. predefined: everyone shares one."


@click.group(commands=[summon.resummon, *agent_reach.COMMANDS])
def agent() -> None:
    """Create and change agents, and choose who talks to them."""


@agent.command()
@click.argument("key")
@click.option("--type", "agent_type", type=_TYPES, required=True, help=_TYPE_HELP)
@click.option("--describe", metavar="TEXT", help="Have the model write its persona from this.")
@click.option("--model", default="", help="A litellm model, in place of KITHBOT_MODEL.")
@click.option("--default", is_flag=True, help="Make it the agent that new people meet.")
def create(key: str, agent_type: str, describe: str | None, model: str, default: bool) -> None:
    """Create an agent."""
    created, said = transact(
        lambda tx: actions.create(
            tx,
            key,
            AgentType(agent_type),
            COMMAND_LINE,
            description=describe,
            model=model,
            default=default,
        )
    )
    click.echo(said)
    if description := created.state.description:
        summon.from_description(created, description, "It works on its templates for now.")
    else:
        remark(f"To shape it: kithbot agent resummon {created.key} --describe TEXT")


@agent.command("set")
@click.argument("key")
@click.option("--type", "agent_type", type=_TYPES, help=_TYPE_HELP)
@click.option("--default", is_flag=True, help="Make it the agent that new people meet.")
@with_options("agent")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def set_options(
    key: str, agent_type: str | None, default: bool, dry_run: bool, yes: bool, **values: object
) -> None:
    """Change an agent's type or options, and show them."""

    async def work(tx: Tx) -> tuple[Agent, list[str]]:
        before = await agents.named(tx, key)
        if default:
            await actions.make_default(tx, before, COMMAND_LINE)
        wanted = AgentType(agent_type) if agent_type else None
        return await actions.change(tx, before, wanted, given(values), COMMAND_LINE)

    changed, consequences = transact(work, keep=False)
    for line in consequences:
        click.echo(line)
    if dry_run:
        remark("Nothing was changed.")
        return
    if consequences and not yes and sys.stdin.isatty():
        click.confirm("Go ahead?", abort=True, err=True)
    changed, _ = transact(work)
    click.echo(f"type: {changed.type}\ndefault: {'yes' if changed.is_default else 'no'}")
    print_options("agent", changed.options)


@agent.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents."""
    print_listing([_summary(each) for each in transact(agents.everyone)], as_json, "No agents.")


@agent.command()
@click.argument("key", required=False)
@json_option
def show(key: str | None, as_json: bool) -> None:
    """Show an agent, its options and its shared files. With no KEY, show the default agent."""

    async def work(tx: Tx) -> tuple[Agent, list[str]]:
        found = await agents.named(tx, key)
        stored = await store.paths_on(tx, found.scope)
        return found, [path for path in stored if not paths.is_knowledge(path)]

    found, files = transact(work)
    details = _summary(found) | {"bots": list(found.state.bots.values()), "files": files}
    if as_json:
        chosen = found.options.model_dump(include=set(options.flags_for("agent")))
        chosen["description"] = found.state.description
        click.echo(json.dumps(details | {"options": chosen}, ensure_ascii=False, indent=2))
    else:
        print_listing([details], as_json, "")
        print_options("agent", found.options)


def _summary(each: Agent) -> dict[str, object]:
    return {"key": each.key, "type": each.type, "default": each.is_default}
