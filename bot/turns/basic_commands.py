"""`help`, `new` and `stop`."""

from adapters.markdown.styled import literal
from bot.memory.notes import note_now
from bot.projects.subagent import log_outcome
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from context import conversations, transcript, turns
from context.storage.database import Tx
from context.text import excerpt
from context.turns import State, Turn, TurnKind


@command()
async def help_command(tx: Tx, run: Run, argument: str) -> str:
    """List the commands"""
    lines = [
        f"- `{prefix(run)}{f'{each.name} {each.usage}'.strip()}`: {each.summary}"
        for each in run.services.features.commands.values()
        if each.is_open_to(run)
    ]
    closing = f"Anything else is conversation. Your ID is `{run.speaker.handle}`."
    return "\n".join([*lines, "", closing])


@command()
async def new(tx: Tx, run: Run, argument: str) -> str:
    """Start afresh; what was said goes into the day's note"""
    await conversations.update(tx, run.conversation, history_after=run.turn.id, summary="")
    await note_now(run.services, tx, run.conversation)
    return "Fresh start. I still have my notes and memory."


@command(at_intake=True)
async def stop(tx: Tx, run: Run, argument: str) -> str:
    """Stop the reply or task under way"""
    running = await _meant_by_stop(tx, run)
    receipts = []
    for turn in running:
        await turns.settle(tx, turn, State.STOPPED)
        steps = await transcript.of_turn(tx, turn)
        if turn.kind is TurnKind.TASK:
            await log_outcome(tx, run, turn, State.STOPPED, "")
            receipts.append(f"The task was: {literal(excerpt(steps[0].text))}")
        receipts += [step.receipt for step in steps if step.receipt]

    async def interrupt() -> None:
        for turn in running:
            if signal := run.services.stop_signals.get(turn.id):
                signal.set()

    tx.after_commit.append(interrupt)
    return "\n\n".join(["Stopped.", *receipts]) if running else "Nothing is running."


async def _meant_by_stop(tx: Tx, run: Run) -> list[Turn]:
    """Their own replies or latest task; failing those, someone else's."""
    # In Slack, a top-level `stop` is outside the thread that it means.
    here = await turns.open_in(tx, run.conversation.id) or await turns.open_by(
        tx, run.speaker.id, run.conversation.owner_id
    )
    replies = [turn for turn in here if turn.kind is TurnKind.CHAT]
    tasks = [turn for turn in here if turn.kind is TurnKind.TASK]

    def theirs(candidates: list[Turn]) -> list[Turn]:
        return [turn for turn in candidates if turn.speaker_id == run.speaker.id]

    return theirs(replies) or theirs(tasks)[-1:] or replies[:1] or tasks[-1:]
