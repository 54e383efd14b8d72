"""Cancels asyncio tasks and waits for them."""

import asyncio
from collections.abc import Iterable
from typing import Any


async def cancel_all(tasks: Iterable[asyncio.Task[Any]], grace_seconds: float = 0) -> None:
    """Give tasks `grace_seconds` to finish, then cancel the rest and wait until they end."""
    late = set(tasks)
    if late and grace_seconds:
        _, late = await asyncio.wait(late, timeout=grace_seconds)
    for task in late:
        task.cancel()
    await asyncio.gather(*late, return_exceptions=True)
