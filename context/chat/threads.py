"""Finds a message's thread, who has spoken there, and which of the bot's accounts are in a room."""

import sqlalchemy as sa

from context.chat import outbox, transcript
from context.chat.conversations import Conversation, Place
from context.chat.turns import TurnKind
from context.people.owners import Owner
from context.storage import schema
from context.storage.database import Tx
from context.storage.schema import conversations, messages, turns

CHAIN = "/"
"""The separator in `TOPIC/FIRST MESSAGE`, the thread id of a chain of replies.

Telegram has no threads, so such chains stand in for them.
"""


def uses_chains(place: Place) -> bool:
    """Whether a place's platform uses chains of replies as threads."""
    return place.account.startswith("telegram:")


def root_of(place: Place) -> str:
    """Return the id of a thread's first message, or "" at the top level of a chat or topic."""
    return place.thread.partition(CHAIN)[2] if uses_chains(place) else place.thread


def top_level(place: Place) -> Place:
    """Return the top level of a place's chat. A forum's topic is a top level of its own."""
    topic = place.thread.partition(CHAIN)[0] if uses_chains(place) else ""
    return Place(place.account, place.chat, topic)


async def root_above(tx: Tx, place: Place, message_id: str) -> tuple[str, bool]:
    """Return the first message of a message's chain, and whether the bot sent the given one."""
    said = sa.select(conversations.c.thread).select_from(messages.join(turns).join(conversations))
    key = transcript.event_key(place, message_id)
    if row := await tx.first(said.where(messages.c.event_key == key)):
        return row.thread.partition(CHAIN)[2] or message_id, False
    sent = sa.select(*schema.outbox.c["thread", "reply_to", "under_id"])
    sent = sent.filter_by(account=place.account, chat=place.chat, platform_id=message_id)
    if not (outgoing := await tx.first(sent.where(schema.outbox.c.state == "sent"))):
        return message_id, False
    above = outgoing.under_id and (
        outgoing.reply_to or await outbox.platform_id(tx, outgoing.under_id)
    )
    return outgoing.thread.partition(CHAIN)[2] or above or message_id, True


async def speaker_ids(tx: Tx, conversation: Conversation) -> list[int]:
    """List the people who have written in a conversation. Commands do not count."""
    kinds = turns.c.kind.in_([TurnKind.CHAT, TurnKind.OVERHEARD])
    query = sa.select(turns.c.speaker_id).where(turns.c.conversation_id == conversation.id, kinds)
    return [row.speaker_id for row in await tx.all(query.distinct())]


async def accounts_seen(tx: Tx, platform: str, room: Owner | None = None) -> list[str]:
    """List the bot's accounts with conversations on a platform, or in one room, latest first."""
    query = sa.select(conversations.c.account).group_by(conversations.c.account)
    query = query.where(conversations.c.account.startswith(f"{platform}:"))
    query = query.where(conversations.c.owner_id == room.id) if room else query
    rows = await tx.all(query.order_by(sa.func.max(conversations.c.id).desc()))
    return [row.account for row in rows]
