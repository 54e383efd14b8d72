"""`forget` and `erase`. Each asks first, and reports only when the words have left the disk."""

from adapters.markdown.styled import literal
from bot.chores import chore
from bot.engine import Queue
from bot.services import Services
from bot.turns.commands import command
from bot.turns.confirming import question
from bot.turns.run import Run
from context import chores, outbox
from context.outbox import Letter
from context.removal import erasure, forgetting
from context.removal.phrase import Phrase
from context.storage.database import Tx
from context.text import BULLET, excerpt

_SHOWN = 12
_WHOLE_DATABASE = 0


async def _forget(tx: Tx, run: Run, argument: str) -> str:
    await forgetting.remove(tx, run.workspace, Phrase(argument), run.speaker.id)
    await _report_once_scrubbed(
        tx, run, "Forgotten. Earlier backups and the chat platform's own copies remain."
    )
    return ""


@command("TEXT", admin_in_rooms=True, on_yes=_forget)
async def forget(run: Run, argument: str) -> str | Letter:
    """Remove every line with these words for good, after showing them"""
    async with run.services.db.read() as tx:
        matches = await forgetting.find(tx, run.workspace, Phrase(argument))
    if not matches:
        return "No line here has all of those words. Try fewer."
    lines = [
        f"- {literal(excerpt(BULLET.sub('', match.line, count=1)))} ({literal(match.where)})"
        for match in matches[:_SHOWN]
    ]
    if len(matches) > _SHOWN:
        lines.append(f"- and {len(matches) - _SHOWN:,} more")
    ask = "Shall I remove these from my files, their history and our transcripts? There is no undo."
    return question(run, "\n".join([ask, "", *lines]), "Forget")


async def _erase(tx: Tx, run: Run, argument: str) -> str:
    await erasure.erase(tx, run.speaker, run.turn.id)
    await _report_once_scrubbed(tx, run, f"Erased. {erasure.WHAT_REMAINS}")
    return ""


@command(on_yes=_erase)
async def erase(run: Run, argument: str) -> Letter:
    """Remove all that is yours, and what you said in rooms, after asking"""
    ask = (
        "Shall I erase your files, memory and conversations with me, and what you said in rooms? "
        f"There is no undo. {erasure.WHAT_REMAINS}"
    )
    return question(run, ask, "Erase everything")


async def _report_once_scrubbed(tx: Tx, run: Run, text: str) -> None:
    await outbox.hold(tx, run.letter(text))
    await chores.replan(tx, SCRUB.name, _WHOLE_DATABASE, chores.ANYONE, tx.now)
    run.services.enqueue(tx, SCRUB, _WHOLE_DATABASE)


async def _scrub(services: Services, row_id: int) -> None:
    async with services.db.read() as tx:
        waiting = await outbox.held(tx)
    await services.db.scrub()
    async with services.db.write() as tx:
        places = await outbox.release(tx, waiting)
        if not await outbox.held(tx):
            await chores.finish(tx, SCRUB.name, row_id)
    for place in places:
        await services.delivery.wake(place)


# Someone is waiting for it, so it does not queue behind notes.
SCRUB = chore("scrub", _scrub, Queue.TURNS)
