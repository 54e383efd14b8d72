"""Finds and removes what someone wrote into files that are not theirs, such as a room's memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from context.chat.transcript import Role
from context.features.removal import copies
from context.features.removal.belongings import Belongings, Condition
from context.features.transfer import originals
from context.files import store
from context.files.authorship import Authorship
from context.files.revisions import FORGET, TASK, Origin
from context.files.store import File
from context.people import owners
from context.storage.database import Row, Tx
from context.storage.schema import files, messages, revisions

_NOBODYS = {"author_id": None, "writer_id": None, "turn_id": None}


@dataclass(frozen=True)
class Rewrite:
    """The new values of one revision.

    `turn_id` is someone else's turn that handled the author's lines. `command` is that turn's
    message without them, if it was an `edit`, which sends the whole file.
    """

    revision_id: int
    values: dict[str, object]
    turn_id: int | None
    command: str | None


@dataclass(frozen=True)
class Contribution:
    """An author's share of a file: the lines `written`, and the file and its history without them.

    `rewrites` are newest first. Made in that order, they leave enough history to work out the rest
    again after an interruption. `is_all` means that nobody else ever wrote to the file.
    """

    file: File
    purges: int
    written: Sequence[str]
    content: str | None
    rewrites: Sequence[Rewrite]
    is_all: bool


async def files_with(tx: Tx, theirs: Belongings, wrote: Condition) -> Sequence[Row]:
    """List the id, owner and path of each file of others that has a revision by this author."""
    changed = sa.select(revisions.c.file_id).where(wrote)
    query = sa.select(*files.c["id", "owner_id", "path"]).order_by(files.c.id)
    return await tx.all(query.where(files.c.id.in_(changed), ~theirs.scopes(files)))


async def to_file(tx: Tx, file_id: int, wrote: Condition) -> Contribution | None:
    """Work out an author's share of a file. It reads the whole history, so keep it off the loop."""
    if not (stored := await tx.first(sa.select(files).where(files.c.id == file_id))):
        return None
    file = File(*stored)
    is_command = (messages.c.turn_id == revisions.c.turn_id) & (revisions.c.source == "command")
    history = (
        sa.select(revisions, wrote.label("is_theirs"), messages.c.text.label("command"))
        .outerjoin_from(revisions, messages, is_command & (messages.c.step == 0))
        .where(revisions.c.file_id == file_id)
    )
    authorship, is_all = Authorship(file.path), True
    written: list[str] = []
    rewrites = []
    for row in await tx.all(history.order_by(revisions.c.version)):
        is_theirs = bool(row.is_theirs)
        left = authorship.replay(row.removed, row.added, row.source, is_theirs=is_theirs)
        # A task's log repeats the task, and may quote other people's.
        written += left.written if row.source != TASK else ()
        is_all = is_all and (is_theirs or not (row.removed or row.added))
        values: dict[str, object] = {"removed": left.removed, "added": left.added}
        command = row.command and authorship.taken_from(row.command)
        if is_theirs:
            rewrites.append(Rewrite(row.id, values | _NOBODYS, None, None))
        elif (left.removed, left.added, command) != (row.removed, row.added, row.command):
            rewrites.append(Rewrite(row.id, values, row.turn_id, command))
    content = file.content and authorship.taken_from(file.content)
    purges = await owners.purges(tx, file.owner_id)
    return Contribution(file, purges, written, content, rewrites[::-1], is_all)


async def remove_from_text(tx: Tx, found: Contribution) -> bool:
    """Store the file without the author's words. False if it has changed since it was read."""
    file = found.file
    if not await _is_unchanged(tx, found, file.version):
        return False
    if found.content != file.content:
        await store.write(tx, file.scope, file.path, found.content, Origin(FORGET))
        await originals.drop_outdated(tx, [file.scope])
    return True


async def remove_from_history(tx: Tx, found: Contribution, rewrites: Sequence[Rewrite]) -> bool:
    """Make the next rewrites, after `remove_from_text`. False if they must be worked out again."""
    file = found.file
    if not await _is_unchanged(tx, found, file.version + (found.content != file.content)):
        return False
    for each in rewrites:
        await tx.update(revisions, each.revision_id, **each.values)
        steps = sa.select(messages).where(messages.c.turn_id == each.turn_id)
        for step in await tx.all(steps) if each.turn_id else ():
            if step.step == 0 and each.command is not None:
                await tx.update(messages, step.id, text=each.command)
            elif step.role != Role.USER:
                await tx.update(messages, step.id, receipt="", **copies.without_arguments(step))
    if found.is_all and rewrites[-1] is found.rewrites[-1] and not (found.content or "").strip():
        # Its path is their words too.
        await tx.change(files.delete().where(files.c.id == file.id))
    return True


async def _is_unchanged(tx: Tx, found: Contribution, version: int) -> bool:
    is_there = await tx.first(sa.select(files.c.id).filter_by(id=found.file.id, version=version))
    return bool(is_there) and await owners.purges(tx, found.file.owner_id) == found.purges
