"""Writes what happened into the day's note once a conversation has gone quiet."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from bot.features.memory import summarising
from bot.features.memory.provenance import standing_memory, traced
from bot.turns.prompt.building import HISTORY_TURNS, narrator_for
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.chat import conversations, transcript
from context.chat.conversations import Conversation
from context.chat.transcript import Exchange, Role
from context.chat.turns import State
from context.errors import Refusal
from context.files import store
from context.files.revisions import Origin
from context.people import owners
from context.storage import paths, scheduler
from context.storage.database import Tx
from context.workspace.workspace import Workspace

_TURNS_A_NOTE = 100
_OVERHEARD_FOR_CONTEXT = 10
_MESSAGE_CHARS = 2_000
_SCRIPT_CHARS = 15_000
_NOTE_LINES = 12
_ASK = "Summarise this conversation in a few short lines, in the third person."


async def note_when_quiet(tx: Tx, run: Run) -> None:
    """Schedule the daily note for when this conversation has gone quiet."""
    conversation, quiet_by = run.conversation, tx.now + run.services.settings.note_after
    await scheduler.replan(tx, NOTE.name, conversation.id, conversation.account, quiet_by)


async def note_now(services: Services, tx: Tx, conversation: Conversation) -> None:
    """Start writing this conversation's daily note at once."""
    await scheduler.replan(tx, NOTE.name, conversation.id, conversation.account, tx.now)
    services.enqueue(tx, NOTE, conversation.id)


async def _write_one(services: Services, conversation_id: int) -> None:
    """Write the note for the oldest stretch of a conversation that has none."""
    async with services.db.write(conversation_id=conversation_id) as tx:
        conversation = await conversations.find(tx, conversation_id)
        workspace = conversation and await summarising.workspace_of(tx, conversation.scope)
        if not (
            conversation
            and workspace
            and (stretch := await _next_stretch(tx, conversation, workspace))
        ):
            await scheduler.finish(tx, NOTE.name, conversation_id)
            return
        earlier = await transcript.before(tx, conversation, stretch[0].turn, HISTORY_TURNS)
        own = _without_retelling(stretch, earlier)
        script = (await narrator_for(tx, workspace, own)).script(own, _MESSAGE_CHARS)
        if not script:
            await conversations.update(tx, conversation, noted_through=stretch[-1].turn.id)
            return
        purges = await owners.purges(tx, conversation.owner_id)

    record = Section("conversation", script, keep_end=True)
    reply = await summarising.ask(services, workspace.scope, "note", [record], _ASK)
    async with services.db.write(conversation_id=conversation_id) as tx:
        if await owners.purges(tx, conversation.owner_id) == purges:
            await _commit(tx, conversation, workspace, stretch, reply)


def _without_retelling(stretch: Sequence[Exchange], earlier: Sequence[Exchange]) -> list[Exchange]:
    """Leave out replies that drew on other rooms, whose facts must not enter this one's memory.

    Such lines stay in the history, so any later reply may draw on them too.
    """
    has_seen_rooms = any(m.quotes_others for each in earlier for m in each.messages)
    kept = []
    for each in stretch:
        has_seen_rooms |= any(m.quotes_others for m in each.messages)
        may_retell = has_seen_rooms or any(m.is_third_party for m in each.messages)
        said = [m for m in each.messages if m.role is Role.USER or not may_retell]
        kept.append(replace(each, messages=said))
    return kept


async def _next_stretch(
    tx: Tx, conversation: Conversation, workspace: Workspace
) -> Sequence[Exchange]:
    """Choose the turns to note next.

    They are finished turns of one local day, from just before the first that the bot answered.
    """
    answered = await transcript.first_answered(tx, conversation, conversation.noted_through)
    # A support room gets no notes, since every customer's prompt would show them.
    if answered is None or workspace.owner.policy.threads_are_private:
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
    return summarising.without_apps(stretch)


async def _commit(
    tx: Tx, before: Conversation, workspace: Workspace, stretch: Sequence[Exchange], reply: str
) -> None:
    """Append the note and advance `noted_through` together, so that each stretch is noted once."""
    conversation = await conversations.find(tx, before.id)
    if not conversation or conversation.noted_through != before.noted_through:
        return
    if not (points := summarising.points_of(reply)):
        raise Refusal("the model wrote no note")
    last = stretch[-1].turn
    ended = workspace.local_time(tx, last.sent_at)
    memory = await standing_memory(tx, workspace)
    # One revision for each line, so that each can be traced to its own message.
    for point in points[:_NOTE_LINES]:
        origin = traced(
            point, stretch, Origin("summary", turn_id=last.id, said_at=last.sent_at), memory
        )
        line = f"- {ended:%H:%M} {point}"
        await store.append(tx, workspace.scope, paths.daily_note(ended.date()), line, origin)
    await conversations.update(tx, conversation, noted_through=last.id)


NOTE = scheduled_job("note", _write_one)
