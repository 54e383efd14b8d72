"""Hands a task to the room's project, from the model or by command."""

from adapters.markdown.styled import literal
from bot.projects.subagent import TASK
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context import conversations, tasks, transcript, turns
from context.errors import Refusal
from context.storage.database import Tx
from context.text import excerpt
from context.transcript import Message, Role
from context.turns import State, TurnKind

MAX_OPEN_TASKS = 100


@tool(lambda workspace: bool(workspace.room_project) and not workspace.subagent, ends_turn=True)
async def delegate(tx: Tx, run: Run, task: str) -> Result:
    """Hand a piece of work to this project's sub-agent, which reports in the thread."""
    await _hand_over(tx, run, task)
    return Result("Handed over, and the room has been told.")


@command("TEXT")
async def task_command(tx: Tx, run: Run, argument: str) -> str:
    """Hand a task to this room's project"""
    await _hand_over(tx, run, argument)
    return ""


async def _hand_over(tx: Tx, run: Run, text: str) -> None:
    """The task and its confirmation commit together, so neither exists without the other."""
    project, text = run.workspace.room_project, text.strip()
    if run.workspace.is_private:
        raise Refusal("Tasks are for a project's room. Here, just ask me.")
    if project is None:
        raise Refusal(f"This room has no project. `{prefix(run)}project create NAME` makes one.")
    if not text:
        raise Refusal("Say what the task is.")
    under_way = await tasks.open_in(tx, project)
    if any(task.text.casefold() == text.casefold() for task in under_way):
        raise Refusal("That task is already under way.")
    if len(under_way) >= MAX_OPEN_TASKS:
        raise Refusal(f"The project has {MAX_OPEN_TASKS} tasks under way. Wait for some to end.")

    confirmation = await run.say(
        tx,
        f"Handed to **{literal(project.name)}**: {literal(excerpt(text))}\n\n"
        "I'll report here when it's done.",
    )
    turn = await turns.create(
        tx,
        run.conversation,
        TurnKind.TASK,
        State.OPEN,
        speaker_id=run.speaker.id,
        reply_to=run.turn.reply_to,
    )
    await transcript.add(tx, turn, 0, Message(Role.USER, text, tx.now, run.speaker.id))
    await tasks.create(tx, turn, project, confirmation)
    await conversations.update(tx, run.conversation, joined=True)
    run.services.enqueue(tx, TASK, turn.id)
