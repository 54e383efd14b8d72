"""`kithbot search`."""

import json
import sys
from collections.abc import Iterable, Sequence

import click

from bot.cli.common import Target, json_option, print_listing, remark, with_database, with_target
from bot.cli.launch import prepare
from bot.search.finder import Finder
from context import projects
from context.files.workspace import Workspace
from context.search import vectors
from context.search.lookup import Hit, packed
from context.storage.database import Database, Tx

_PATIENCE_SECONDS = 60


@click.command()
@click.argument("query", required=False)
@click.option("--project", metavar="NAME", help="Search only this project.")
@click.option(
    "--max-chars",
    type=click.IntRange(0),
    default=4_000,
    show_default=True,
    help="The most text to print for a query.",
)
@with_target
@json_option
def search(
    query: str | None, project: str | None, max_chars: int, target: Target, as_json: bool
) -> None:
    """Search as the bot does. Without QUERY, a query a line from standard input."""
    settings = prepare("WARNING")

    async def work(db: Database) -> None:
        finder = Finder(db, settings.embeddings)
        async with db.rehearse() as tx:
            workspace = await _workspace(tx, target, project)
            if finder.embedder and await vectors.lags(
                tx, finder.embedder.model, workspace.searchable
            ):
                remark("Some lines can be found only by keyword until `kithbot index` is run.")
        for each in _queries(query):
            _print(
                packed(await finder.find(workspace, each, _PATIENCE_SECONDS), max_chars), as_json
            )

    with_database(work)


async def _workspace(tx: Tx, target: Target, name: str | None) -> Workspace:
    if name is None:
        return await target.workspace(tx)
    agent = await target.agent(tx)
    return Workspace.of_project(agent, await projects.find(tx, agent, name, await target.owner(tx)))


def _queries(query: str | None) -> Iterable[str]:
    if query is not None:
        return [query]
    return (line.decode("utf-8-sig", errors="replace") for line in sys.stdin.buffer)


def _print(hits: Sequence[Hit], as_json: bool) -> None:
    """For a person to read, lines that are only near a match are left out."""
    rows = [{"path": h.path, "line": h.line, "text": h.text} for h in hits if as_json or h.matches]
    if as_json:
        click.echo(json.dumps(rows))
    else:
        print_listing(rows, False, "Nothing was found.")
