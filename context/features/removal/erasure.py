"""Erases a person. Their handle stays, so that a block and what they spent outlast it."""

import re

import sqlalchemy as sa

from context.chat.transcript import Role, quoting
from context.chat.turns import TurnKind, audiences_of
from context.features.linking import codes, parting
from context.features.removal import copies
from context.features.support import handovers
from context.people import options, owners, state
from context.people.owners import Owner
from context.projects import status
from context.storage import paths, schema
from context.storage.database import Tx
from context.storage.schema import bindings, conversations, lines, messages, projects, turns

WHAT_REMAINS = (
    "Rooms' summaries and notes, earlier backups and the chat platform's own copies remain, as do "
    "any block and the totals spent."
)


_RECORD = re.compile(r"<data .*?</data>\s*", re.DOTALL)
_GONE = "[no longer kept]"
_OWNED = (
    schema.files,
    schema.originals,
    schema.onboardings,
    schema.distillations,
    schema.outbox,
    schema.secrets,
    schema.mcp_servers,
    schema.heartbeats,
    schema.reminders,
)


async def erase(tx: Tx, person: Owner, through_turn: int | None = None) -> None:
    """Under every agent, and for every linked account.

    What they sent after `through_turn` is left to be answered.
    """
    audiences = {person.id, *await audiences_of(tx, person.id)}
    audiences.update(await handovers.remove_for(tx, person))
    await codes.withdraw(tx, person)
    own = sa.select(conversations.c.id).where(conversations.c.owner_id == person.id)
    theirs = (turns.c.speaker_id == person.id) | turns.c.conversation_id.in_(own)
    theirs &= turns.c.id <= through_turn if through_turn else sa.true()
    their_projects = await copies.projects_of(tx, sa.select(turns.c.id).where(theirs))
    await copies.remove(tx, audiences | their_projects | await _quoted_to(tx, person))
    replies = schema.outbox.c.turn_id.in_(sa.select(turns.c.id).where(theirs))
    await tx.change(schema.outbox.delete().where(replies, schema.outbox.c.state != "sent"))
    await tx.change(turns.delete().where(theirs))
    await _clear_quotations(tx, audiences - {person.id})
    # They may be quoted in rooms where the bot never heard them.
    for account in await owners.handles_of(tx, person):
        await _drop_records(tx, quoting(account.handle), sa.true())
    # What they said to other people's tasks.
    steering = messages.update().where(messages.c.author_id == person.id, messages.c.step > 0)
    await tx.change(steering.values(text=_GONE, author_id=None))
    await status.plan_sync(tx)

    unshared = sa.select(projects.c.id).where(
        projects.c.home_id == person.id, ~sa.exists().where(bindings.c.project_id == projects.c.id)
    )
    await tx.change(schema.owners.delete().where(schema.owners.c.id.in_(unshared)))
    await tx.change(lines.delete().where(lines.c.owner_id == person.id, lines.c.turn_id.is_(None)))
    for table in _OWNED:
        await tx.change(table.delete().where(table.c.owner_id == person.id))
    await tx.change(conversations.update().where(conversations.c.id.in_(own)).values(summary=""))
    authored = schema.revisions.update().where(schema.revisions.c.author_id == person.id)
    await tx.change(authored.values(author_id=None))
    await tx.update(schema.owners, person.id, name="", language="", timezone="", profiled=False)
    await tx.change(schema.reminders.delete().where(schema.reminders.c.author_id == person.id))
    await options.change(tx, person.id, mailbox="", staff=False, chosen_model="")
    await state.change_owner(
        tx, person.id, erased_at=tx.now, notes={}, has_handovers=False, wrong_codes=()
    )
    for account in (await owners.handles_of(tx, person))[1:]:
        await parting.detach(tx, account)
    await tx.update(schema.owners, person.id, seen_at=None)


async def _quoted_to(tx: Tx, person: Owner) -> set[int]:
    """The audiences for whom someone has quoted them."""
    marks = (quoting(account.handle) for account in await owners.handles_of(tx, person))
    marked = sa.or_(
        sa.false(), *(messages.c.added_context.contains(m, autoescape=True) for m in marks)
    )
    query = sa.select(conversations.c.owner_id).select_from(
        messages.join(turns).join(conversations)
    )
    return {row.owner_id for row in await tx.all(query.where(marked).distinct())}


async def _clear_quotations(tx: Tx, room_ids: set[int]) -> None:
    """Other people's turns may hold their words, as recalled lines or search results."""
    in_rooms = (
        sa.select(turns.c.id).join(conversations).where(conversations.c.owner_id.in_(room_ids))
    )
    there = messages.update().where(messages.c.turn_id.in_(in_rooms))
    await _drop_records(tx, paths.TRANSCRIPTS, messages.c.turn_id.in_(in_rooms))
    results = messages.c.role == Role.TOOL, messages.c.text.contains(paths.TRANSCRIPTS)
    # A check that reads a channel is given its messages.
    checking = sa.select(turns.c.id).where(turns.c.kind == TurnKind.CHECK)
    await tx.change(
        there.where(messages.c.turn_id.in_(checking), messages.c.step == 0).values(text=_GONE)
    )
    await tx.change(there.where(*results).values(text=_GONE))


async def _drop_records(tx: Tx, mark: str, where: sa.ColumnElement[bool]) -> None:
    """The rest of a added_context stays, since it may be someone else's document."""
    marked = messages.c.added_context.contains(mark, autoescape=True)
    for row in await tx.all(sa.select(*messages.c["id", "added_context"]).where(where, marked)):
        added_context = _RECORD.sub(
            lambda record: "" if mark in record[0] else record[0], row.added_context
        )
        await tx.update(messages, row.id, added_context=added_context.strip())
