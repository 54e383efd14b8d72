"""Replaces a conversation's older turns, in prompts only, with a summary."""

from collections.abc import Sequence
from itertools import takewhile

from bot.features.memory import summarising
from bot.turns.prompt.building import HISTORY_TURNS, Prompt, narrator_for
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.chat import conversations, transcript
from context.chat.conversations import Conversation
from context.chat.transcript import Exchange
from context.chat.turns import State
from context.errors import Refusal
from context.people import owners
from context.search.words import share_found, stems
from context.storage import scheduler
from context.storage.database import Tx
from context.text import BULLET

BUDGET_CHARS = 24_000
_BUDGET_TURNS = 150
_KEPT_CHARS = 8_000
_SCRIPT_CHARS = 30_000
_MESSAGE_CHARS = 2_000
_SUMMARY_CHARS = 3_000
_GROUNDED = 0.5
_ASK = "Write the new summary."


async def summary(tx: Tx, run: Run) -> list[Section]:
    """Build the prompt section that holds the conversation's summary."""
    text = run.conversation.summary if run.sees_conversation else ""
    return [Section("earlier in this conversation", text, _SUMMARY_CHARS, is_data=True)]


async def plan_if_outgrown(run: Run, prompt: Prompt) -> None:
    """Schedule a summary if the history is too long. The reply never waits for it."""
    size = sum(exchange.size for exchange in prompt.history)
    budget = max(min([BUDGET_CHARS, *prompt.history_room]), 0)
    if size > budget or len(prompt.history) >= _BUDGET_TURNS:
        async with run.write() as tx:
            conversation = run.conversation
            await scheduler.plan(tx, SUMMARY.name, conversation.id, conversation.account, tx.now)
            run.services.enqueue(tx, SUMMARY, conversation.id)


def _older(history: Sequence[Exchange]) -> list[Exchange]:
    """Choose the oldest turns that one request can hold, leaving the newest as they are."""
    left = sum(exchange.size for exchange in history)
    kept, script, older = min(_KEPT_CHARS, left // 2), 0, []
    for exchange in takewhile(lambda e: e.turn.state is not State.OPEN, history[:-1]):
        if left <= kept or script > _SCRIPT_CHARS:
            break
        older.append(exchange)
        left -= exchange.size
        script += sum(min(len(message.text), _MESSAGE_CHARS) for message in exchange.spoken)
    return older


async def _summarise(services: Services, conversation_id: int) -> None:
    """Fold older turns into the summary. Discard it if something was forgotten meanwhile."""
    async with services.db.write(conversation_id=conversation_id) as tx:
        before = await conversations.find(tx, conversation_id)
        if not before or not (older := _older(await transcript.latest(tx, before, HISTORY_TURNS))):
            await scheduler.finish(tx, SUMMARY.name, conversation_id)
            return
        narrator = await narrator_for(tx, await summarising.workspace_of(tx, before.scope), older)
        purges = await owners.purges(tx, before.owner_id)

    script = narrator.script(summarising.without_apps(older), _MESSAGE_CHARS)
    text = await _new_summary(services, before, script) if script else before.summary
    async with services.db.write(conversation_id=conversation_id) as tx:
        now = await conversations.find(tx, conversation_id)
        unpurged = await owners.purges(tx, before.owner_id) == purges
        if now and now.history_after == before.history_after and unpurged:
            await conversations.update(tx, now, summary=text, history_after=older[-1].turn.id)
        await scheduler.finish(tx, SUMMARY.name, conversation_id)


async def _new_summary(services: Services, before: Conversation, script: str) -> str:
    records = [Section("summary so far", before.summary), Section("messages", script)]
    reply = await summarising.ask(services, before.scope, "summary", records, _ASK)
    listed = any(map(BULLET.match, reply.splitlines()))
    # Otherwise an apology or a refusal would take the place of the history.
    if not listed and share_found(reply, stems(f"{before.summary} {script}")) < _GROUNDED:
        raise Refusal("the model wrote no summary")
    return "\n".join(f"- {point}" for point in summarising.points_of(reply))[:_SUMMARY_CHARS]


SUMMARY = scheduled_job("summary", _summarise)
