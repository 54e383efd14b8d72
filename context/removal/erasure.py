"""Erases a person. Their handle stays, so that a block and what they spent outlast it."""

import sqlalchemy as sa

from context import owners
from context.files import paths
from context.owners import Owner
from context.storage import schema
from context.storage.database import Tx
from context.storage.schema import bindings, conversations, lines, messages, projects, turns
from context.transcript import Role

WHAT_REMAINS = (
    "Rooms' summaries and notes, earlier backups and the chat platform's own copies remain, as do "
    "any block and the totals spent."
)


async def erase(tx: Tx, person: Owner, through_turn: int | None = None) -> None:
    """Under every agent. What they sent after `through_turn` is left to be answered."""
    spoke_in = (
        sa.select(conversations.c.owner_id).join(turns).where(turns.c.speaker_id == person.id)
    )
    audiences = {person.id, *(row.owner_id for row in await tx.all(spoke_in.distinct()))}
    own = sa.select(conversations.c.id).where(conversations.c.owner_id == person.id)
    theirs = (turns.c.speaker_id == person.id) | turns.c.conversation_id.in_(own)
    await tx.change(
        turns.delete().where(theirs, turns.c.id <= through_turn if through_turn else sa.true())
    )
    await _clear_quotations(tx, audiences - {person.id})

    unshared = sa.select(projects.c.id).where(
        projects.c.home_id == person.id, ~sa.exists().where(bindings.c.project_id == projects.c.id)
    )
    await tx.change(schema.owners.delete().where(schema.owners.c.id.in_(unshared)))
    await tx.change(lines.delete().where(lines.c.owner_id == person.id, lines.c.turn_id.is_(None)))
    for table in (schema.files, schema.rituals, schema.distillations, schema.outbox):
        await tx.change(table.delete().where(table.c.owner_id == person.id))
    await tx.change(conversations.update().where(conversations.c.id.in_(own)).values(summary=""))
    authored = schema.revisions.update().where(schema.revisions.c.author_id == person.id)
    await tx.change(authored.values(author_id=None))
    await tx.update(schema.owners, person.id, name="", language="", timezone="", profiled=False)
    await owners.count_purge(tx, audiences)


async def _clear_quotations(tx: Tx, room_ids: set[int]) -> None:
    """Other people's turns may hold their words, as recalled lines or search results."""
    in_rooms = (
        sa.select(turns.c.id).join(conversations).where(conversations.c.owner_id.in_(room_ids))
    )
    there = messages.update().where(messages.c.turn_id.in_(in_rooms))
    await tx.change(there.where(messages.c.rider.contains(paths.TRANSCRIPTS)).values(rider=""))
    quoting = messages.c.role == Role.TOOL, messages.c.text.contains(paths.TRANSCRIPTS)
    await tx.change(there.where(*quoting).values(text="[no longer kept]"))
