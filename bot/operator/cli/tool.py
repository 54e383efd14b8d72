"""The `kithbot tool` commands, which allow or deny tools, or make them ask first."""

from fnmatch import fnmatchcase

import click

from bot.operator.cli.common import json_option, print_listing, remark, transact
from bot.operator.cli.folders import Choice, with_choice
from bot.wiring import plugins
from context.people import options
from context.storage.database import Tx


@click.group()
def tool() -> None:
    """Set rules for tools.

    With no --user, --room or --project, a rule is for the whole agent.
    """


@tool.command("set")
@click.argument("pattern")
@click.argument("rule", type=click.Choice(["allow", "ask", "deny", "default"]))
@with_choice
def set_rule(choice: Choice, pattern: str, rule: str) -> None:
    """Give a rule to a tool, or to several with a pattern such as 'files__*'."""

    async def work(tx: Tx) -> None:
        owner_id = await choice.owner_id(tx)
        rules = {**(await options.of(tx, owner_id)).tools, pattern: rule}
        await options.change(
            tx, owner_id, tools={key: each for key, each in rules.items() if each != "default"}
        )
        await choice.record(tx, f"set the tool {pattern} to {rule}")

    transact(work)
    click.echo(f"{pattern}: {rule}")
    if "__" not in pattern and not any(
        fnmatchcase(each.name, pattern) for each in plugins.features().tools
    ):
        remark("No built-in tool has that name. A server's tools are named SERVER__TOOL.")


@tool.command("list")
@with_choice
@json_option
def list_rules(choice: Choice, as_json: bool) -> None:
    """List the rules."""

    async def work(tx: Tx) -> options.Options:
        return await options.of(tx, await choice.owner_id(tx))

    rows = [
        {"tool": pattern, "rule": rule}
        for pattern, rule in transact(work, keep=False).tools.items()
    ]
    print_listing(rows, as_json, "No rules. Outside tools ask first unless they only read.")
