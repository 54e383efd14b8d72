"""Answers a conversation's open turns, oldest first."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence

from adapters.messages import Address
from bot.engine import Queue
from bot.memory import notes
from bot.projects.membership import with_joined_projects
from bot.services import Job, Services
from bot.turns import commands
from bot.turns.confirming import typed_answer
from bot.turns.loop import BROKEN, MAX_ATTEMPTS, Ending, finish, stop_signal
from bot.turns.presence import learn_profiles, typing
from bot.turns.run import Run
from context import rituals, transcript, turns
from context.files import paths
from context.outbox import Letter
from context.owners import Access
from context.storage.database import Tx
from context.transcript import Message, Role
from context.turns import State, Superseded, TurnKind

log = logging.getLogger(__name__)

MAX_MODEL_CALLS = 20

Finisher = Callable[[Tx, Run, Sequence[Message], Letter], Awaitable[Letter]]
"""A feature's last look at a reply, given the turn's messages."""


async def _answer_all(services: Services, conversation_id: int) -> None:
    async with services.db.read() as tx:
        waiting = await turns.open_in(tx, conversation_id)
    for turn in waiting:
        if turn.kind in ANSWER.kinds:
            with stop_signal(services, turn.id) as stopped:
                await _answer(services, turn.id, stopped)


async def _answer(services: Services, turn_id: int, stopped: asyncio.Event) -> None:
    async with services.db.write() as tx:
        run = await Run.open(services, tx, await turns.begin_attempt(tx, turn_id))
        if Access.BLOCKED in (run.speaker.access, run.workspace.owner.access):
            await turns.settle(tx, run.turn, State.REFUSED)
            return
        text = (await transcript.of_turn(tx, run.turn))[0].text
        is_command = run.turn.kind is TurnKind.COMMAND
        order = await typed_answer(tx, run, text) or (text if is_command else None)
    ending = BROKEN
    try:
        run = await with_joined_projects(await learn_profiles(run), text)
        if order and run.turn.attempts <= MAX_ATTEMPTS:
            await commands.obey(run, order)
            return
        ending = await _converse(run, stopped)
    except Superseded:
        raise
    except Exception:
        log.exception("Turn %d failed", turn_id)
    async with services.db.write() as tx:
        await _reply(tx, run, ending)


async def _converse(run: Run, stopped: asyncio.Event) -> Ending:
    address = Address(**vars(run.conversation.place))
    adapter = run.services.platform(address.account)
    with typing(adapter, address):
        return await finish(run, stopped, MAX_MODEL_CALLS)


async def _reply(tx: Tx, run: Run, ending: Ending) -> None:
    steps = await ending.store(tx, run)
    if not ending.needs_yes and (text := _reply_text(steps)):
        letter = run.letter(text)
        for finisher in run.services.features.finishers if ending.state is State.DONE else ():
            letter = await finisher(tx, run, steps, letter)
        await run.services.delivery.post(tx, letter)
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
    waiting = await turns.open_on(tx, accounts)
    return {turn.conversation_id for turn in waiting if turn.kind in ANSWER.kinds}


ANSWER = Job("answer", Queue.TURNS, _answer_all, _unanswered, (TurnKind.CHAT, TurnKind.COMMAND))
