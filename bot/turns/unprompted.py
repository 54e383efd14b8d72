"""Turns that nobody is waiting for: heartbeat checks and timed jobs."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace

from bot.runtime.engine import Queue
from bot.turns import outages
from bot.turns.loop import BROKEN, Ending, finish, stop_signal
from bot.turns.reports import add_report
from bot.turns.run import Run
from bot.turns.services import Job, Services
from bot.turns.tools import Reach, Tool
from context.chat import retries, turns
from context.chat.conversations import Conversation
from context.chat.outbox import OutboxMessage
from context.chat.turns import State, TurnKind
from context.features.reminders import reminders
from context.people.owners import Access
from context.storage.database import Tx

_MAX_MODEL_CALLS = 10


def suits_background(tool: Tool) -> bool:
    """Whether checks and timed jobs get a tool. It must not start work or need a person there."""
    return tool.background or tool.reach is not Reach.INSIDE


async def announce(
    services: Services,
    tx: Tx,
    conversation: Conversation,
    speaker_id: int,
    text: str,
    buttons: Sequence[tuple[str, str]] = (),
) -> None:
    """Send a message that code wrote, and add it to the conversation so it can be answered."""
    outgoing = OutboxMessage(conversation.place, text, conversation.owner_id, buttons=buttons)
    await services.delivery.post(tx, outgoing)
    await add_report(tx, conversation, speaker_id, text)


Preparer = Callable[[Tx, Run], Awaitable[Run]]


async def in_background(tx: Tx, run: Run, prepare: Preparer | None) -> Run:
    """Narrow a run for background work: fewer tools, and no admin's rights."""
    run = replace(run, may_use=suits_background)
    run = await prepare(tx, run) if prepare else run
    return replace(run, workspace=replace(run.workspace, unprompted=True, admin_speaking=False))


async def _end_if_called_off(tx: Tx, run: Run) -> bool:
    """End a timed job that was cancelled, paused or blocked while it waited. True if it was."""
    jobs = await reminders.of_author(tx, run.conversation.owner_id, run.speaker.id)
    is_wanted = any(job.id == run.turn.subject_id and not job.paused for job in jobs)
    is_blocked = Access.BLOCKED in (run.speaker.access, run.workspace.owner.access)
    if is_wanted and not is_blocked:
        return False
    steps = await Ending(State.STOPPED, "").store(tx, run)
    receipts = "\n".join(dict.fromkeys(step.receipt for step in steps[1:] if step.receipt))
    if receipts and not is_blocked:
        await run.say(tx, receipts)
    return True


def unprompted_job(
    kind: TurnKind,
    queue: Queue,
    conclude: Callable[[Tx, Run, Ending], Awaitable[None]],
    prepare: Preparer | None = None,
) -> Job:
    """The job that runs one kind of unprompted turn. `conclude` deals with its ending."""

    async def work(services: Services, turn_id: int) -> None:
        with stop_signal(services, turn_id) as stopped:
            async with services.db.write() as tx:
                retry = await retries.of_turn(tx, turn_id)
                if retry and retry.due_at > tx.now:
                    return
                run = await Run.open(services, tx, await turns.begin_attempt(tx, turn_id))
                if retry and await _end_if_called_off(tx, run):
                    return
                run = await in_background(tx, run, prepare)
            ending = await finish(run, stopped, _MAX_MODEL_CALLS)
            async with run.write() as tx:
                await run.lock_projects(tx)
                # A check comes round again, and has a back-off of its own.
                if kind is TurnKind.JOB and outages.is_outage(run, ending):
                    if await outages.wait(tx, run, ending, retry):
                        return
                    ending = outages.given_up(tx, ending, retry)
                await conclude(tx, run, ending)

    async def due(tx: Tx, accounts: Collection[str]) -> list[int]:
        return [turn.id for turn in await retries.ready_on(tx, accounts, [kind])]

    async def give_up(tx: Tx, run: Run) -> None:
        await conclude(tx, run, BROKEN)

    return Job(kind, queue, work, due, (kind,), give_up)
