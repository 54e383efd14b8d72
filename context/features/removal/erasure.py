"""Erases a person. Their handle is kept, so that a block and their spending outlast the erasure."""

import re
from collections.abc import Collection

import sqlalchemy as sa

from context.chat import quotations
from context.chat.transcript import Role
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


_DATA_BLOCK = re.compile(r"<data .*?</data>\s*", re.DOTALL)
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
    """Delete a person's data under every agent, for all their linked accounts, and unlink those.

    Messages that they sent after `through_turn` are left to be answered.
    """
    accounts = await owners.handles_of(tx, person)
    handles = [account.handle for account in accounts]
    audiences = {person.id, *await audiences_of(tx, person.id)}
    audiences.update(await handovers.remove_for(tx, person))
    await codes.withdraw(tx, person)
    own = sa.select(conversations.c.id).where(conversations.c.owner_id == person.id)
    theirs = (turns.c.speaker_id == person.id) | turns.c.conversation_id.in_(own)
    theirs &= turns.c.id <= through_turn if through_turn else sa.true()
    their_projects = await copies.projects_of(tx, sa.select(turns.c.id).where(theirs))
    # They may be quoted in rooms where the bot never heard them.
    quoted_to = await quotations.audiences_shown(tx, handles)
    await copies.remove(tx, audiences | their_projects | quoted_to)
    replies = schema.outbox.c.turn_id.in_(sa.select(turns.c.id).where(theirs))
    await tx.change(schema.outbox.delete().where(replies, schema.outbox.c.state != "sent"))
    await tx.change(turns.delete().where(theirs))
    await _clear_transcript_copies(tx, audiences - {person.id})
    await _drop_blocks(tx, quotations.turns_quoting(handles), list(map(quotations.label, handles)))
    await quotations.remove(tx, handles)
    # What they said to steer other people's tasks is stored in those tasks' turns.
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
    for account in accounts[1:]:
        await parting.detach(tx, account)
    await tx.update(schema.owners, person.id, seen_at=None)


async def _clear_transcript_copies(tx: Tx, room_ids: set[int]) -> None:
    """Remove transcript lines that recall, searches and checks copied into these rooms' turns."""
    in_rooms = (
        sa.select(turns.c.id).join(conversations).where(conversations.c.owner_id.in_(room_ids))
    )
    there = messages.update().where(messages.c.turn_id.in_(in_rooms))
    await _drop_blocks(tx, in_rooms, [paths.TRANSCRIPTS])
    results = messages.c.role == Role.TOOL, messages.c.text.contains(paths.TRANSCRIPTS)
    # A check that reads a channel is given its messages.
    checking = sa.select(turns.c.id).where(turns.c.kind == TurnKind.CHECK)
    await tx.change(
        there.where(messages.c.turn_id.in_(checking), messages.c.step == 0).values(text=_GONE)
    )
    await tx.change(there.where(*results).values(text=_GONE))


async def _drop_blocks(tx: Tx, turn_ids: sa.Select[int], marks: Collection[str]) -> None:
    """Remove each `<data>` block with one of these marks from these turns' added context.

    The other blocks stay, since one may be someone else's document.
    """

    def unless_marked(block: re.Match[str]) -> str:
        return "" if any(mark in block[0] for mark in marks) else block[0]

    query = sa.select(*messages.c["id", "added_context"]).where(messages.c.turn_id.in_(turn_ids))
    marked = (messages.c.added_context.contains(mark, autoescape=True) for mark in marks)
    for row in await tx.all(query.where(sa.or_(sa.false(), *marked))):
        kept = _DATA_BLOCK.sub(unless_marked, row.added_context)
        await tx.update(messages, row.id, added_context=kept.strip())
