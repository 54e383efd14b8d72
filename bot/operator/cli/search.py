"""The `kithbot search` command, which runs the bot's own search."""

import json
import sys
from collections.abc import Iterable, Sequence

import click

from bot.features.search.finder import Finder
from bot.operator.cli.common import (
    Target,
    json_option,
    print_listing,
    remark,
    with_database,
    with_target,
)
from bot.operator.cli.launch import prepare
from context.people.owners import Kind, Owner
from context.projects import projects
from context.search import vectors
from context.search.documents import together
from context.search.lookup import Hit
from context.storage.database import Database, Tx
from context.workspace.workspace import Workspace

_TIMEOUT_SECONDS = 60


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
    """Search as the bot does. Without QUERY, each line of standard input is a query.

    With no --user, --room or --project, it searches only the agent's documents.
    """
    settings = prepare("WARNING")

    async def work(db: Database) -> None:
        finder = Finder(db, settings.embeddings)
        async with db.dry_run() as tx:
            workspace = await _workspace(tx, target, project)
            scopes = [*workspace.searchable, workspace.shared]
            if finder.embedder and await vectors.lags(tx, finder.embedder.model, scopes):
                remark("Some lines can be found only by keyword until `kithbot index` is run.")
        for each in _queries(query):
            found = await finder.find_all(workspace, each, _TIMEOUT_SECONDS)
            _print(together(found.memory, found.passages, max_chars), as_json)

    with_database(work)


async def _workspace(tx: Tx, target: Target, name: str | None) -> Workspace:
    agent = await target.agent(tx)
    if name is None:
        if agent.state.has_knowledge and target.user is None and target.room is None:
            # Search as a person who has no memory, so that only the documents are found.
            return Workspace(agent, Owner(0, Kind.PERSON, ""), ())
        return await target.workspace(tx)
    return Workspace.of_project(agent, await projects.find(tx, agent, name, await target.owner(tx)))


def _queries(query: str | None) -> Iterable[str]:
    if query is not None:
        return [query]
    return (line.decode("utf-8-sig", errors="replace") for line in sys.stdin.buffer)


def _print(hits: Sequence[Hit], as_json: bool) -> None:
    """Print the hits.

    The table leaves out lines that are only near a match, and JSON has them all.
    """
    has_sections = any(hit.is_passage for hit in hits)
    rows = [
        {"path": hit.path, "line": hit.line}
        | ({"section": hit.section} if has_sections else {})
        | {"text": hit.text}
        for hit in hits
        if as_json or hit.matches
    ]
    if as_json:
        click.echo(json.dumps(rows))
    else:
        print_listing(rows, False, "Nothing was found.")
