"""Undoes the latest change, which may have touched several lines and files."""

from collections.abc import Collection

import sqlalchemy as sa

from context.errors import Refusal
from context.files import revisions, store
from context.files.revisions import FORGET, TEMPLATE, UNDO, Origin, Revision
from context.storage import paths, schema
from context.storage.database import Tx
from context.storage.scope import Scope
from context.text import excerpt

_ROWS, _FILES = schema.revisions.c, schema.files.c


async def last_change(
    tx: Tx, scopes: Collection[Scope], path: str = "", *, team: tuple[Scope, int] | None = None
) -> list[Revision]:
    """List the revisions that were last committed together and not undone, newest first.

    `team` is an agent's scope and an admin's id. That admin's changes to its TEAM.md count too.
    """
    in_reach: sa.ColumnElement[bool] = sa.true()
    if team:
        shared, admin_id = team
        is_theirs = (_FILES.path == paths.TEAM) & (_ROWS.author_id == admin_id)
        scopes, in_reach = [*scopes, shared], (_FILES.owner_id != shared.owner_id) | is_theirs
    standing = (
        in_reach,
        ~_ROWS.undone,
        _ROWS.source.not_in([TEMPLATE.source, UNDO]),
        (_ROWS.added != _ROWS.removed) | (_ROWS.source == FORGET),
        _FILES.path == path if path else _FILES.path != paths.BOOTSTRAP,
    )
    latest = await revisions.newest_first(tx, scopes, *standing, limit=1)
    if not latest:
        raise Refusal("There is no change to undo.")
    return await revisions.newest_first(
        tx, scopes, *standing, _ROWS.created_at == latest[0].created_at
    )


async def take_back(tx: Tx, change: Collection[Revision], author_id: int | None) -> None:
    """Undo these revisions, so that the next undo goes further back.

    A revision made by forgetting has nothing to restore, and is only marked as undone.
    """
    for revision in change:
        file = await store.read(tx, revision.scope, revision.path)
        content = revision.taken_back(file.content if file else None)
        await store.write(tx, revision.scope, revision.path, content, Origin(UNDO, author_id))
        await tx.update(schema.revisions, revision.id, undone=True)


def described(change: Collection[Revision]) -> list[str]:
    """Describe what undoing these revisions did, with a line for each."""
    return list(dict.fromkeys(map(_described, change)))


def _described(revision: Revision) -> str:
    if revision.source == FORGET:
        return "The last change was to forget something, and that is gone for good."
    parts = {"took out": revision.new_lines, "put back": revision.lost_lines}
    done = [f"{verb} “{excerpt(' '.join(lines))}”" for verb, lines in parts.items() if lines]
    return f"Undone in {revision.path}: {' and '.join(done) or 'a change of layout'}"
