"""The `kithbot user note` and `kithbot user handovers` commands."""

from typing import BinaryIO

import click

from bot.features.support import actions, sheets
from bot.operator.cli.common import (
    Target,
    json_option,
    print_listing,
    remark,
    transact,
    with_database,
    with_target,
)
from context.errors import Refusal
from context.features.support import handovers, operator_notes
from context.files import store
from context.operator import audit
from context.people import owners
from context.people.owners import Kind, Owner
from context.storage.database import Database, Tx

# Small, since a running bot cannot write while a batch is being stored.
_BATCH = 100


@click.command()
@click.argument("who", metavar="[ID]", required=False)
@click.argument("text", required=False)
@click.option("--add", is_flag=True, help="Keep the old note, and add a line.")
@click.option("--clear", is_flag=True, help="Remove the note.")
@click.option("--csv", "sheet", type=click.File("rb"), help="Load a file with columns id, note.")
@with_target
@json_option
def note(
    who: str | None,
    text: str | None,
    add: bool,
    clear: bool,
    sheet: BinaryIO | None,
    target: Target,
    as_json: bool,
) -> None:
    """Tell an agent what you know of a person. With no TEXT, show the notes."""
    if target.user and text is None:
        who, text = target.user, who
    if target.room or (sheet and (who or clear)) or (clear and (text or not who)):
        raise Refusal("Give a person's ID with TEXT or --clear; or --csv FILE.")
    if sheet:
        _load(target, sheets.notes_in(store.read_text(sheet, "The sheet")), add)
    elif who and (clear or text is not None):
        _put(target, owners.checked_handle(Kind.PERSON, who), text or "", add)
    else:
        _show(target, who and owners.checked_handle(Kind.PERSON, who), as_json)


async def _write(tx: Tx, target: Target, handle: str, text: str, add: bool) -> tuple[str, str, str]:
    """Store a note, and return the old one, the new one and any notice about credentials."""
    agent, person = await target.agent(tx), await owners.find_or_create(tx, Kind.PERSON, handle)
    after, notice = await actions.set_note(tx, agent, person, text, audit.COMMAND_LINE, add=add)
    return operator_notes.of(agent, person), after, notice


def _put(target: Target, handle: str, text: str, add: bool) -> None:
    key = transact(target.agent).key
    before, after, notice = transact(lambda tx: _write(tx, target, handle, text, add))
    click.echo(f"{key}'s note on {handle}: {after}" if after else f"{key} has no note on {handle}.")
    replaced = "" if after.startswith(before) else f"It was: {before}"
    for line in filter(None, [replaced, notice]):
        remark(line)


def _load(target: Target, notes: dict[str, str], add: bool) -> None:
    """Store the notes of a sheet, a batch in each transaction."""

    async def work(db: Database) -> int:
        entries, changed = list(notes.items()), 0
        for start in range(0, len(entries), _BATCH):
            async with db.write() as tx:
                for handle, text in entries[start : start + _BATCH]:
                    before, after, _ = await _write(tx, target, handle, text, add)
                    changed += before != after
            if start and not start % (10 * _BATCH):
                remark(f"Loaded {start:,} of {len(entries):,}")
        return changed

    key = transact(target.agent).key
    click.echo(f"Notes for {key}: {len(notes):,} read, {with_database(work):,} changed.")


def _show(target: Target, handle: str | None, as_json: bool) -> None:
    async def work(tx: Tx) -> list[dict[str, object]]:
        agent = await target.agent(tx)

        def is_meant(person: Owner) -> bool:
            return person.handle == handle if handle else person.is_first_handle

        return [
            {"id": person.handle, "name": person.name, "note": text}
            for person in await owners.everyone(tx)
            if is_meant(person) and (text := operator_notes.of(agent, person))
        ]

    print_listing(transact(work), as_json, "No notes. Each agent has its own: see --agent.")


@click.command("handovers")
@click.option("--all", "closed", is_flag=True, help="Include the closed ones.")
@json_option
def list_handovers(closed: bool, as_json: bool) -> None:
    """List who has been handed over to staff, newest first."""
    rows = transact(lambda tx: handovers.listing(tx, closed=closed))
    print_listing(rows, as_json, "No hand-overs are open.")
