"""Runs a long read in a thread of its own, so that it holds up neither writers nor the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from context.storage.database import Database, Tx

T = TypeVar("T")


async def read_aside(db: Database, work: Callable[[Tx], Awaitable[T]]) -> T:
    """Run `work` on a snapshot of the database. It gets its own event loop and connection."""

    async def read() -> T:
        own = Database(db.location, db.clock)
        try:
            async with own.snapshot() as tx:
                return await work(tx)
        finally:
            await own.close()

    return await asyncio.to_thread(lambda: asyncio.run(read()))
