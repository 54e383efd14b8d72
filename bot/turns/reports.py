"""Adds what the bot says unasked to its conversation, so that people can answer and find it."""

from context.chat import transcript, turns
from context.chat.conversations import Conversation
from context.chat.transcript import Message, Role
from context.chat.turns import State, TurnKind
from context.people import owners
from context.search import index
from context.storage.database import Tx


async def add_report(
    tx: Tx,
    conversation: Conversation,
    speaker_id: int,
    text: str,
    *,
    outside: bool = False,
    third_party: bool = False,
    subject_id: int | None = None,
    author_id: int | None = None,
) -> None:
    """Store and index such a message.

    Erasing the speaker or the audience removes it, as does erasing an `author_id` whom it quotes.
    """
    turn = await turns.create(
        tx, conversation, TurnKind.REPORT, State.DONE, speaker_id=speaker_id, subject_id=subject_id
    )
    report = Message(
        Role.ASSISTANT, text, tx.now, author_id, is_outside=outside, is_third_party=third_party
    )
    await transcript.add(tx, turn, 0, report)
    audience = (await owners.by_id(tx, [conversation.owner_id]))[conversation.owner_id]
    local_time = tx.now.astimezone(audience.zone(tx.clock))
    await index.add_message(tx, conversation, turn.id, index.ASSISTANT, text, local_time)
