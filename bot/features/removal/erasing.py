"""The `erase` command. It asks first, and reports success once the words have left the disk."""

from bot.features.removal.scrubbing import report_once_scrubbed
from bot.turns.commands import command
from bot.turns.confirming import question
from bot.turns.run import Run
from context.chat.outbox import OutboxMessage
from context.features.removal import erasure
from context.storage.database import Tx


async def _erase(tx: Tx, run: Run, argument: str) -> str:
    await erasure.erase(tx, run.speaker, run.turn.id)
    await report_once_scrubbed(tx, run, f"Erased. {erasure.WHAT_REMAINS}")
    return ""


@command(on_yes=_erase)
async def erase(run: Run, argument: str) -> OutboxMessage:
    """Remove all that is yours, and what you said in rooms, after asking"""
    ask = (
        "Shall I erase your files, memory and conversations with me, and what you said in rooms? "
        f"There is no undo. {erasure.WHAT_REMAINS}"
    )
    return question(run, ask, "Erase everything")
