"""The pause between the transactions of work that is done in batches."""

import asyncio

_PAUSE_SECONDS = 0.01


async def let_others_write() -> None:
    """Leave the write lock free for a moment. On SQLite, other processes poll for it."""
    await asyncio.sleep(_PAUSE_SECONDS)
