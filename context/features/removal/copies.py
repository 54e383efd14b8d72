"""Removes the places that may repeat deleted words: stored prefixes and the model's reasoning."""

from collections.abc import Collection

import sqlalchemy as sa

from context.chat import prefixes
from context.chat.reasoning import without_reasoning
from context.people import owners
from context.storage.database import Tx
from context.storage.schema import conversations, messages, tasks, turns


async def remove(tx: Tx, owner_ids: Collection[int], first_turn_id: int = 0) -> None:
    """Delete the prefixes and reasoning that may hold these owners' words, and count a purge.

    Reasoning may be encrypted or may paraphrase, so all that could have seen the words goes. With
    `first_turn_id`, that is only the reasoning since that turn was stored.
    """
    affected = conversations.c.owner_id.in_(owner_ids) | conversations.c.id.in_(
        prefixes.conversations_holding(owner_ids)
    )
    replies = sa.select(*messages.c["id", "wire"]).select_from(
        messages.join(turns).join(conversations)
    )
    replies = replies.where(affected, messages.c.wire.is_not(None))
    if first_turn_id:
        opening = sa.select(messages.c.id).filter_by(turn_id=first_turn_id, step=0).correlate(None)
        replies = replies.where(messages.c.id > opening.scalar_subquery())
    for row in await tx.all(replies):
        if (plain := without_reasoning(row.wire)) != row.wire:
            await tx.update(messages, row.id, wire=plain, prompt_digest="")
    await prefixes.remove(tx, owner_ids)
    await owners.count_purge(tx, owner_ids)


async def projects_of(tx: Tx, turn_ids: Collection[int] | sa.Select[int]) -> set[int]:
    """Return the projects of any tasks among these turns, which their members' prompts list."""
    query = sa.select(tasks.c.project_id).where(tasks.c.turn_id.in_(turn_ids))
    return {row.project_id for row in await tx.all(query)}
