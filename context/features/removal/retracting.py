"""Applies a person's edit or deletion of their message to the transcript and the search index."""

import sqlalchemy as sa

from context.chat import conversations, transcript, turns
from context.chat.transcript import Exchange, Role
from context.chat.turns import State, Turn, TurnKind
from context.features.removal import copies
from context.people import owners
from context.search import index
from context.storage import paths, schema
from context.storage.database import Tx
from context.storage.schema import lines, messages

_DELETED = "[deleted]"


async def edit(tx: Tx, event_key: str, text: str) -> None:
    """Store a message's edited text. What the bot has already answered or done stays."""
    if not (said := await transcript.of_event(tx, event_key)):
        return
    # A command that is waiting for its yes must remain the one that was asked about.
    if said.turn.kind is TurnKind.COMMAND:
        return
    text = transcript.with_labels(text, said.messages[0].media or ())
    conversation = await conversations.find(tx, said.turn.conversation_id)
    if conversation and text != said.messages[0].text:
        await reword(tx, said, text)
        await _remove_copies(tx, said, conversation.owner_id)


async def reword(tx: Tx, said: Exchange, text: str) -> None:
    """Replace the text of a turn's first message, and its lines in the index."""
    turn = said.turn
    conversation = await conversations.find(tx, turn.conversation_id)
    if not conversation or not turn.speaker_id or text == said.messages[0].text:
        return
    await _clear_recalled_lines(tx, turn, conversation.owner_id)
    await transcript.amend(tx, turn, text=text)
    author_id = said.messages[0].author_id or turn.speaker_id
    speaker = (await owners.by_id(tx, [author_id]))[author_id]
    await index.replace_message(tx, conversation, turn.id, speaker.speaker_name, text)


async def delete(tx: Tx, event_key: str) -> None:
    """Blank a deleted message and remove the bot's answer, which may repeat its words."""
    said = await transcript.of_event(tx, event_key)
    if not said or not (conversation := await conversations.find(tx, said.turn.conversation_id)):
        return
    await _clear_recalled_lines(tx, said.turn, conversation.owner_id)
    await tx.change(lines.delete().where(lines.c.turn_id == said.turn.id))
    await tx.change(
        messages.delete().where(messages.c.turn_id == said.turn.id, messages.c.step > 0)
    )
    # The row stays, or a redelivery would bring the message back.
    await transcript.amend(tx, said.turn, text=_DELETED, added_context="", receipt="", media=None)
    await turns.update(tx, said.turn, state=State.REFUSED)
    await _remove_copies(tx, said, conversation.owner_id)


async def _remove_copies(tx: Tx, said: Exchange, owner_id: int) -> None:
    affected = {owner_id, *await copies.projects_of(tx, [said.turn.id])}
    await copies.remove(tx, affected, first_turn_id=said.turn.id)


async def _clear_recalled_lines(tx: Tx, turn: Turn, owner_id: int) -> None:
    """Remove a turn's lines from later turns, which may have recalled or searched for them."""
    places = await tx.all(sa.select(lines.c.path, lines.c.number).where(lines.c.turn_id == turn.id))
    references = tuple(f"[{path}#L{number}]" for path, number in places)
    later = sa.select(*messages.c["id", "role", "text", "added_context"]).where(
        messages.c.turn_id > turn.id, schema.conversations.c.owner_id == owner_id
    )
    later = later.select_from(messages.join(schema.turns).join(schema.conversations))
    quoting = messages.c.added_context.contains(paths.TRANSCRIPTS) | (messages.c.role == Role.TOOL)
    for row in await tx.all(later.where(quoting)) if references else ():
        column = "text" if row.role == Role.TOOL else "added_context"
        old = getattr(row, column).split("\n")
        if (new := [line for line in old if not line.startswith(references)]) != old:
            await tx.update(messages, row.id, **{column: "\n".join(new)})
