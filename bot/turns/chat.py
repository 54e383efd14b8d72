"""Answers a conversation's open turns, oldest first."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace

from adapters.messages import Address
from bot.engine import Queue
from bot.memory import notes
from bot.projects.membership import with_joined_projects
from bot.services import Job, Services
from bot.turns import commands
from bot.turns.batches import ALBUM_PAUSE, Batch, next_batch
from bot.turns.confirming import typed_answer
from bot.turns.drafts import Drafter
from bot.turns.loop import BROKEN, MAX_ATTEMPTS, Ending, finish, stop_signal
from bot.turns.presence import learn_profiles, typing
from bot.turns.run import Run
from context import rituals, turns
from context.files import paths
from context.outbox import Letter
from context.owners import Access
from context.storage.database import OUTAGES, Tx
from context.transcript import Message, Role
from context.turns import State, Superseded, TurnKind

log = logging.getLogger(__name__)

MAX_MODEL_CALLS = 20

Finisher = Callable[[Tx, Run, Sequence[Message], Letter], Awaitable[Letter]]
"""A feature's last look at a reply, given the turn's messages."""


async def _answer_all(services: Services, conversation_id: int) -> None:
    tried = None
    while True:
        async with services.db.write() as tx:
            batch = await next_batch(tx, conversation_id, ANSWER.kinds)
            # If it is still open, another run has it, and nothing behind it may go first.
            if not batch.turns or batch.turns[0].id == tried:
                return
            opening = None if batch.is_growing else await _begin(services, tx, batch)
        if batch.is_growing:
            await asyncio.sleep(ALBUM_PAUSE.total_seconds() / 4)
            continue
        tried = batch.turns[0].id
        if opening:
            with stop_signal(services, opening.run.turn.id) as stopped:
                await _answer(opening, batch, stopped)
        # Whatever arrives from here on enqueues a job of its own.
        if not batch.has_more:
            return


@dataclass(frozen=True)
class _Opening:
    """`order` is the command to obey, if it is one."""

    run: Run
    text: str
    order: str | None


async def _begin(services: Services, tx: Tx, batch: Batch) -> _Opening | None:
    run = await Run.open(services, tx, await turns.begin_attempt(tx, batch.turns[-1].id))
    if Access.BLOCKED in (run.speaker.access, run.workspace.owner.access):
        for turn in batch.turns:
            await turns.settle(tx, turn, State.REFUSED)
        return None
    is_command = run.turn.kind is TurnKind.COMMAND
    order = await typed_answer(tx, run, batch.text) or (batch.text if is_command else None)
    return _Opening(run, batch.text, order)


async def _answer(opening: _Opening, batch: Batch, stopped: asyncio.Event) -> None:
    run, ending = opening.run, BROKEN
    drafter = Drafter(run)
    try:
        run = await with_joined_projects(await learn_profiles(run), opening.text)
        if opening.order and run.turn.attempts <= MAX_ATTEMPTS:
            await commands.obey(run, opening.order)
            return
        ending = await _converse(run, drafter, stopped)
    except Superseded:
        await _close_draft(run, drafter)
        raise
    except OUTAGES:
        raise
    except Exception:
        log.exception("Turn %d failed", run.turn.id)
    try:
        async with run.services.db.write() as tx:
            await _reply(tx, run, ending, drafter)
            await batch.close(tx, ending.state)
    except Superseded:
        await _close_draft(run, drafter)
        raise


async def _converse(run: Run, drafter: Drafter, stopped: asyncio.Event) -> Ending:
    address = Address(**vars(run.conversation.place))
    async with drafter:
        with typing(run.services.platform(address.account), address):
            on_text = drafter.show if drafter.is_wanted else None
            return await finish(run, stopped, MAX_MODEL_CALLS, on_text=on_text)


async def _close_draft(run: Run, drafter: Drafter) -> None:
    """A stopped reply stays as far as it got. One that another run has is left to that run."""
    if drafter.id:
        async with run.services.db.write() as tx:
            turn = await turns.find(tx, run.turn.id)
            if turn and turn.state in (State.STOPPED, State.REFUSED):
                cut = run.letter(f"{drafter.text if turn.state is State.STOPPED else ''} …")
                await run.services.delivery.post(tx, replace(cut, draft_id=drafter.id))


async def _reply(tx: Tx, run: Run, ending: Ending, drafter: Drafter) -> None:
    post = run.services.delivery.post
    if ending.needs_yes and drafter.id:
        await post(tx, replace(run.letter(drafter.text or "…"), draft_id=drafter.id))
        await turns.update(tx, run.turn, draft_id="")
    steps = await ending.store(tx, run)
    if not ending.needs_yes and (text := _reply_text(steps) or "…" * bool(drafter.id)):
        letter = replace(run.letter(text), draft_id=drafter.id)
        for finisher in run.services.features.finishers if ending.state is State.DONE else ():
            letter = await finisher(tx, run, steps, letter)
        await post(tx, letter)
    if ending.state is State.DONE:
        await run.index_reply(tx, run.turn.id, "\n".join(_said(steps)))
        await notes.note_when_quiet(run.services, tx, run.conversation)
        if paths.BOOTSTRAP in run.seen:
            await rituals.count_turn(tx, run.workspace.shelf, run.origin("ritual"))


def _said(steps: Sequence[Message]) -> list[str]:
    """All that the model said, since some put their answer beside a tool call."""
    return list(dict.fromkeys(step.text.strip() for step in steps if step.role is Role.ASSISTANT))


def _reply_text(steps: Sequence[Message]) -> str:
    receipts = "\n".join(dict.fromkeys(step.receipt for step in steps if step.receipt))
    return "\n\n".join(filter(None, [*_said(steps), receipts]))


async def _unanswered(tx: Tx, accounts: Collection[str]) -> set[int]:
    return {turn.conversation_id for turn in await turns.open_on(tx, accounts, ANSWER.kinds)}


ANSWER = Job("answer", Queue.TURNS, _answer_all, _unanswered, (TurnKind.CHAT, TurnKind.COMMAND))
