"""Turns that nobody is waiting for: heartbeat checks and timed jobs."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace

from bot.engine import Queue
from bot.services import Job, Services
from bot.turns.loop import Ending, finish, stop_signal
from bot.turns.run import Run
from bot.turns.tools import Reach, Tool
from context import turns
from context.conversations import Conversation
from context.outbox import Letter
from context.reports import add_report
from context.storage.database import Tx
from context.turns import TurnKind

_MAX_MODEL_CALLS = 10


def suits_background(tool: Tool) -> bool:
    """Not those that start more work, or need someone to be there."""
    return tool.background or tool.reach is not Reach.INSIDE


async def announce(
    services: Services,
    tx: Tx,
    conversation: Conversation,
    speaker_id: int,
    text: str,
    buttons: Sequence[tuple[str, str]] = (),
) -> None:
    """Send what code wrote. It joins the conversation, so that people can answer it."""
    letter = Letter(conversation.place, text, conversation.owner_id, buttons=buttons)
    await services.delivery.post(tx, letter)
    await add_report(tx, conversation, speaker_id, text)


Preparer = Callable[[Tx, Run], Awaitable[Run]]


async def in_background(tx: Tx, run: Run, prepare: Preparer | None) -> Run:
    run = replace(run, may_use=suits_background)
    run = await prepare(tx, run) if prepare else run
    return replace(run, workspace=replace(run.workspace, unprompted=True, admin_speaking=False))


def unprompted_job(
    kind: TurnKind,
    queue: Queue,
    conclude: Callable[[Tx, Run, Ending], Awaitable[None]],
    prepare: Preparer | None = None,
) -> Job:
    async def work(services: Services, turn_id: int) -> None:
        with stop_signal(services, turn_id) as stopped:
            async with services.db.write() as tx:
                run = await Run.open(services, tx, await turns.begin_attempt(tx, turn_id))
                run = await in_background(tx, run, prepare)
            ending = await finish(run, stopped, _MAX_MODEL_CALLS)
            async with services.db.write() as tx:
                await conclude(tx, run, ending)

    async def due(tx: Tx, accounts: Collection[str]) -> list[int]:
        return [turn.id for turn in await turns.open_on(tx, accounts, [kind])]

    return Job(kind, queue, work, due, (kind,))
