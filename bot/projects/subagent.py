"""A project's sub-agent: it does one task in the background, reports once, and logs it."""

import asyncio
import logging
from collections.abc import Collection
from dataclasses import replace

from adapters.markdown.styled import literal
from bot.engine import Queue
from bot.memory import notes
from bot.services import Job, Services
from bot.turns.loop import BROKEN, MAX_ATTEMPTS, Ending, Loop, stop_signal
from bot.turns.prompt import build_prompt
from bot.turns.run import Run
from context import tasks, transcript, turns
from context.errors import Refusal
from context.files import store
from context.storage.database import Tx
from context.tasks import Task
from context.text import excerpt
from context.transcript import Message, Role
from context.turns import State, Superseded, Turn, TurnKind

log = logging.getLogger(__name__)

MAX_MODEL_CALLS = 40
_LOG_CHARS = 300


async def _run_task(services: Services, turn_id: int) -> None:
    with stop_signal(services, turn_id) as stopped:
        async with services.db.write() as tx:
            run = await Run.open(services, tx, await turns.begin_attempt(tx, turn_id))
            task = await tasks.of_turn(tx, run.turn)
        run = replace(run, workspace=run.workspace.for_subagent(task.project))
        ending = await _work(run, stopped)
        async with services.db.write() as tx:
            await _report(tx, run, task, ending)


async def _work(run: Run, stopped: asyncio.Event) -> Ending:
    if run.turn.attempts > MAX_ATTEMPTS:
        log.error("Task %d was interrupted %d times, and is given up", run.turn.id, MAX_ATTEMPTS)
        return BROKEN
    try:
        return await Loop(run, await build_prompt(run), MAX_MODEL_CALLS, stopped).finish()
    except Superseded:
        raise
    except Exception:
        log.exception("Task %d failed", run.turn.id)
        return BROKEN


async def _report(tx: Tx, run: Run, task: Task, ending: Ending) -> None:
    steps = await ending.store(tx, run)
    said = [step.text.strip() for step in steps if step.role is Role.ASSISTANT]
    result = next(filter(None, reversed(said)), "Done.")
    done = ending.state is State.DONE
    await log_outcome(tx, run, run.turn, State.DONE if done else State.FAILED, result)

    name = literal(task.project.name)
    heading = f"✅ **{name}**" if done else f"⚠️ **{name}** could not finish the task."
    receipts = "\n".join(dict.fromkeys(step.receipt for step in steps if step.receipt))
    text = "\n\n".join(filter(None, [heading, result, receipts]))
    await run.say(tx, text, under_id=task.confirmation_id)

    # The report joins the thread's history, so that people can ask about it.
    report = await turns.create(
        tx, run.conversation, TurnKind.REPORT, State.DONE, speaker_id=run.speaker.id
    )
    spoken = f"Report from the sub-agent on “{excerpt(task.text)}”:\n{result}"
    await transcript.add(tx, report, 0, Message(Role.ASSISTANT, spoken, tx.now))
    await run.index_reply(tx, report.id, spoken)
    await notes.note_when_quiet(run.services, tx, run.conversation)


async def log_outcome(tx: Tx, run: Run, turn: Turn, state: State, result: str) -> None:
    """Code writes the log line, so it is there whatever the model did."""
    task = await tasks.of_turn(tx, turn)
    line = f"- {run.workspace.local_time(tx):%Y-%m-%d %H:%M} {state}: {excerpt(task.text)}"
    if result:
        line += f" → {excerpt(result, _LOG_CHARS)}"
    project = task.project
    try:
        await store.append(tx, project.shelf, project.memory_path, line, run.origin("task"))
    except Refusal as refusal:
        log.error("Task %d could not be logged: %s", turn.id, refusal)


async def _unfinished(tx: Tx, accounts: Collection[str]) -> list[int]:
    return [turn.id for turn in await turns.open_on(tx, accounts) if turn.kind is TurnKind.TASK]


TASK = Job("task", Queue.TASKS, _run_task, _unfinished)
