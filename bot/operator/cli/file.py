"""The `kithbot file` commands, which read and change context files."""

import sys
from functools import partial

import click

from bot.features.memory import actions
from bot.operator.cli.common import json_option, print_listing, remark, transact
from bot.operator.cli.folders import Choice, with_choice
from bot.turns.prompt.budgets import clipping_notice
from context.errors import Refusal
from context.files import revisions, store, undo
from context.files.seeding import shipped_templates
from context.files.store import File
from context.operator.audit import COMMAND_LINE
from context.people import owners
from context.secrets import credentials
from context.storage.database import Tx
from context.text import excerpt


@click.group()
def file() -> None:
    """Read and change context files.

    With no --user, --room or --project, they are the agent's shared files.
    """


@file.command()
@with_choice
@json_option
def ls(choice: Choice, as_json: bool) -> None:
    """List files."""

    async def work(tx: Tx) -> list[File]:
        return await (await choice.folder(tx)).files(tx)

    rows = [
        {
            "path": each.path,
            "characters": len(each.content),
            "revisions": each.version,
            "edited": not each.follows_template,
            "updated": each.updated_at.isoformat(timespec="seconds"),
        }
        for each in transact(work, keep=False)
    ]
    print_listing(rows, as_json, "No files. For a person's, add --user ID.")


@file.command()
@click.argument("path")
@with_choice
def cat(choice: Choice) -> None:
    """Print a file."""
    text = transact(choice.text, keep=False)
    if text is None:
        raise Refusal(f"There is no {choice.path} there. See `kithbot file ls`.")
    click.echo(text.encode(), nl=False)


@file.command()
@click.argument("path")
@with_choice
def put(choice: Choice) -> None:
    """Replace a file with standard input."""
    screened = credentials.screen(store.read_text(sys.stdin.buffer, "The input"))
    _confirm(transact(lambda tx: _write(tx, choice, screened)), choice.path, screened.text)


@file.command()
@click.argument("path")
@with_choice
def edit(choice: Choice) -> None:
    """Open a file in $EDITOR. A new one starts from its template."""
    before = transact(choice.text, keep=False)
    start = shipped_templates().get(choice.path, "") if before is None else before
    edited = click.edit(start.encode(), extension=".md", require_save=False)
    content = store.decode(edited or b"", "The edited file")
    if content == start:
        remark("No change.")
        return
    screened = credentials.screen(content)

    async def work(tx: Tx) -> str:
        if await choice.text(tx) != before:
            raise Refusal(f"{choice.path} changed while you were editing, so it was not saved.")
        return await _write(tx, choice, screened)

    try:
        said = transact(work)
    except Refusal as refusal:
        click.echo(content, nl=False)
        raise Refusal(f"{refusal} Your text is printed above.") from None
    _confirm(said, choice.path, screened.text)


@file.command()
@click.argument("path", required=False)
@click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, help="How many to list."
)
@with_choice
@json_option
def log(choice: Choice, limit: int, as_json: bool) -> None:
    """List the changes to one file or, with no PATH, to all. The newest comes first."""

    async def work(tx: Tx) -> list[dict[str, object]]:
        folder = await choice.folder(tx)
        found = await revisions.log(
            tx, folder.scopes, choice.path and folder.full(choice.path), limit
        )
        authors = await owners.by_id(tx, {each.author_id or 0 for each in found})
        shown = str if as_json else partial(excerpt, limit=60)
        return [
            {
                "when": each.created_at.isoformat(timespec="seconds"),
                "path": each.path,
                "version": each.version,
                "source": each.source,
                "author": authors[each.author_id].handle if each.author_id in authors else None,
                "undone": each.undone,
                "added": shown(each.added),
                "removed": shown(each.removed),
            }
            for each in found
        ]

    print_listing(transact(work, keep=False), as_json, "No changes.")


@file.command("undo")
@click.argument("path", required=False)
@with_choice
def undo_change(choice: Choice) -> None:
    """Take back the last change to one file or, with no PATH, to any.

    Run it again to go further back.
    """

    async def work(tx: Tx) -> list[revisions.Revision]:
        return await actions.undo_change(tx, await choice.folder(tx), choice.path, COMMAND_LINE)

    click.echo("\n".join(undo.described(transact(work))))


async def _write(tx: Tx, choice: Choice, content: credentials.Screened) -> str:
    return await actions.write_file(tx, await choice.folder(tx), choice.path, content, COMMAND_LINE)


def _confirm(said: str, path: str, text: str) -> None:
    """Say that the file was saved, and warn if it is too long for the prompt."""
    for line in filter(None, [said, clipping_notice(path, text)]):
        remark(line)
