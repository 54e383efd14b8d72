"""The `kithbot status` command, which shows what the projects are doing."""

import json

import click

from bot.operator.cli.common import json_option, print_listing, transact
from bot.operator.cli.folders import Choice, with_choice
from context.projects import projects
from context.projects import status as project_status
from context.storage.database import Tx
from context.text import printable


@click.command()
@with_choice
@json_option
def status(choice: Choice, as_json: bool) -> None:
    """Show what every project is doing, or one agent's, room's or person's."""

    async def work(tx: Tx) -> project_status.Status:
        folder = await choice.folder(tx)
        if folder.project or folder.workspace:
            chosen = (
                [folder.project]
                if folder.project
                else list(folder.workspace.projects if folder.workspace else ())
            )
        else:
            chosen = await projects.everyones(tx)
            chosen = [
                p
                for p in chosen
                if not choice.target.agent_key or p.agent_id == folder.scope.agent_id
            ]
        return await project_status.of(tx, chosen, tx.clock.zone)

    now = transact(work, keep=False)
    if as_json:
        click.echo(json.dumps(now, ensure_ascii=False, indent=2))
        return
    print_listing(
        [{"project": name, **each} for name, each in now["projects"].items()], False, "No projects."
    )
    for line in [f"Now: {now['current']}", *(f"Today: {each}" for each in now["today"])]:
        click.echo(printable(line))
