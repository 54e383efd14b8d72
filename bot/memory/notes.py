"""Writes what happened into the day's note once a conversation has gone quiet."""

import logging
import re
from collections.abc import Collection, Sequence
from datetime import timedelta
from itertools import takewhile

from bot.engine import Queue
from bot.memory.writing import excerpt
from bot.model.failures import ModelFailure
from bot.model.gateway import Request, WireMessage
from bot.prompts import instructions
from bot.services import Job, Services
from bot.turns.prompt import narrator_for
from bot.turns.sections import Section
from context import agents, conversations, owners, transcript
from context.conversations import Conversation
from context.errors import Refusal
from context.files import paths, store
from context.files.store import Origin
from context.files.workspace import Workspace
from context.storage.database import Tx
from context.transcript import Exchange
from context.turns import State
from context.usage import Payer

log = logging.getLogger(__name__)

_TURNS_A_NOTE = 100
_OVERHEARD_FOR_CONTEXT = 10
_MESSAGE_CHARS = 2_000
_SCRIPT_CHARS = 15_000
_NOTE_LINES = 12
_LINE_CHARS = 500
_LONGEST_WAIT = timedelta(hours=6)
_ASK = "Summarise this conversation in a few short lines, in the third person."
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


async def note_now(services: Services, tx: Tx, conversation: Conversation) -> None:
    await conversations.update(tx, conversation, note_due_at=tx.now)
    services.enqueue(tx, NOTE, conversation.id)


async def _write_notes(services: Services, conversation_id: int) -> None:
    while await _write_one(services, conversation_id):
        pass


async def _write_one(services: Services, conversation_id: int) -> bool:
    """Note the oldest stretch that has no note. False when there is no more to do for now."""
    async with services.db.write() as tx:
        conversation = await conversations.find(tx, conversation_id)
        if not conversation or not conversation.note_due_at or conversation.note_due_at > tx.now:
            return False
        owner = (await owners.by_id(tx, [conversation.owner_id]))[conversation.owner_id]
        workspace = await Workspace.open(tx, await agents.by_id(tx, conversation.agent_id), owner)
        stretch = await _next_stretch(tx, conversation, workspace)
        if not stretch:
            await conversations.update(tx, conversation, note_due_at=None)
            return False
        script = (await narrator_for(tx, workspace, stretch)).script(stretch, _MESSAGE_CHARS)

    def messages(model: str, capacity: int) -> list[WireMessage]:
        record = Section("conversation", script, capacity, is_data=True, keep_end=True).render()
        return [
            {"role": "system", "content": instructions("note")},
            {"role": "user", "content": f"{record}\n\n{_ASK}"},
        ]

    try:
        reply = await services.gateway.complete(Request(messages, Payer(workspace.shelf, "note")))
        async with services.db.write() as tx:
            await _commit(tx, conversation, workspace, stretch[-1], reply.text)
    except (ModelFailure, Refusal) as failure:
        wait = min(timedelta(minutes=2 ** min(conversation.note_failures, 9)), _LONGEST_WAIT)
        log.warning(
            "No note for conversation %d; next try in %s: %s", conversation.id, wait, failure
        )
        async with services.db.write() as tx:
            await conversations.update(
                tx,
                conversation,
                note_due_at=tx.now + wait,
                note_failures=conversation.note_failures + 1,
            )
        return False
    return True


async def _next_stretch(
    tx: Tx, conversation: Conversation, workspace: Workspace
) -> Sequence[Exchange]:
    """Finished turns of one local day, from just before the first that the bot answered."""
    answered = await transcript.first_answered(tx, conversation, conversation.noted_through)
    if answered is None:
        return []
    lead_up = await transcript.before(tx, conversation, answered, _OVERHEARD_FOR_CONTEXT)
    stretch = [e for e in lead_up if conversation.noted_through < e.turn.id < answered.id]
    day, size = workspace.local_time(tx, answered.sent_at).date(), 0
    following = await transcript.after(tx, conversation, answered.id - 1, _TURNS_A_NOTE)
    for exchange in takewhile(lambda e: e.turn.state is not State.OPEN, following):
        size += sum(min(len(message.text), _MESSAGE_CHARS) for message in exchange.spoken)
        over = size > _SCRIPT_CHARS or workspace.local_time(tx, exchange.turn.sent_at).date() != day
        if over and exchange.turn != answered:
            break
        stretch.append(exchange)
    return stretch


async def _commit(
    tx: Tx, before: Conversation, workspace: Workspace, last: Exchange, summary: str
) -> None:
    """The note and the cursor move together, so each stretch is noted once."""
    conversation = await conversations.find(tx, before.id)
    if not conversation or conversation.noted_through != before.noted_through:
        return
    lines = [line for line in summary.splitlines() if line.strip()]
    points = [line for line in lines if _BULLET.match(line)] or lines
    if not points:
        raise Refusal("the model wrote no note")
    ended = workspace.local_time(tx, last.turn.sent_at)
    entries = dict.fromkeys(excerpt(_BULLET.sub("", p, count=1), _LINE_CHARS) for p in points)
    text = "\n".join(f"- {ended:%H:%M} {entry}" for entry in list(entries)[:_NOTE_LINES])
    origin = Origin("summary", turn_id=last.turn.id)
    await store.append(tx, workspace.shelf, paths.daily_note(ended.date()), text, origin)
    await conversations.update(tx, conversation, noted_through=last.turn.id, note_failures=0)


async def _gone_quiet(tx: Tx, accounts: Collection[str]) -> list[int]:
    return await conversations.with_note_due(tx, accounts, tx.now)


NOTE = Job("note", Queue.BACKGROUND, _write_notes, _gone_quiet)
