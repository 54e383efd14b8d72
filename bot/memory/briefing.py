"""The memory that every prompt carries."""

from datetime import timedelta

from bot.turns.run import Run
from bot.turns.sections import Section
from context.files import paths
from context.storage.database import Tx


def recent_paths(tx: Tx, run: Run) -> list[str]:
    today = run.workspace.local_time(tx).date()
    return [paths.daily_note(today - timedelta(days=1)), paths.daily_note(today), paths.MEMORY]


async def recent_memory(tx: Tx, run: Run) -> list[Section]:
    """New lines go at the end of these files, so that is the part to keep."""
    files = await run.workspace.load(tx, recent_paths(tx, run))
    return [Section.of(file, keep_end=True) for file in files]
