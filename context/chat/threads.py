"""Which thread a message is in, who has spoken there, and which of our accounts is in a room."""

import sqlalchemy as sa

from context.chat import outbox, transcript
from context.chat.conversations import Conversation, Place
from context.chat.turns import TurnKind
from context.people.owners import Owner
from context.storage import schema
from context.storage.database import Tx
from context.storage.schema import conversations, messages, turns

CHAIN = "/"
"""Telegram has no threads, so a chain of replies stands in: `TOPIC/FIRST MESSAGE`."""


def uses_chains(place: Place) -> bool:
    return place.account.startswith("telegram:")


def root_of(place: Place) -> str:
    """The message that a thread hangs from. Empty where everyone talks together, as in a topic."""
    return place.thread.partition(CHAIN)[2] if uses_chains(place) else place.thread


async def root_above(tx: Tx, place: Place, message_id: str) -> tuple[str, bool]:
    """The first message of this one's chain, and whether this one is ours."""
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
    """Who has written there themselves. A command does not count."""
    kinds = turns.c.kind.in_([TurnKind.CHAT, TurnKind.OVERHEARD])
    query = sa.select(turns.c.speaker_id).where(turns.c.conversation_id == conversation.id, kinds)
    return [row.speaker_id for row in await tx.all(query.distinct())]


async def accounts_seen(tx: Tx, platform: str, room: Owner | None = None) -> list[str]:
    """Our accounts that have heard anything on a platform, or in one room; the latest first."""
    query = sa.select(conversations.c.account).group_by(conversations.c.account)
    query = query.where(conversations.c.account.startswith(f"{platform}:"))
    query = query.where(conversations.c.owner_id == room.id) if room else query
    rows = await tx.all(query.order_by(sa.func.max(conversations.c.id).desc()))
    return [row.account for row in rows]
