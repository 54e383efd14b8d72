"""Puts recent notes and long-term memory into every prompt."""

from datetime import timedelta

from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from context.files.outline import TINY_CHARS, outline
from context.files.store import File
from context.storage import paths
from context.storage.database import Tx

_INDEX_BYTES = 2_400


def recent_paths(tx: Tx, run: Run) -> list[str]:
    """List the paths of yesterday's note, today's note and MEMORY.md."""
    today = run.workspace.local_time(tx).date()
    return [paths.daily_note(today - timedelta(days=1)), paths.daily_note(today), paths.MEMORY]


async def recent_memory(tx: Tx, run: Run) -> list[Section]:
    """Build the prompt sections for those files. A long MEMORY.md is shown as an outline."""
    return [_section(file) for file in await run.workspace.load(tx, recent_paths(tx, run))]


def _section(file: File) -> Section:
    if file.path == paths.MEMORY and len(file.content) > TINY_CHARS:
        index = outline(file.content, _INDEX_BYTES)
        return Section(paths.MEMORY_INDEX, index, is_data=True, file=file)
    # New lines go at the end of these files, so that is the part to keep.
    return Section.of(file, keep_end=True)
