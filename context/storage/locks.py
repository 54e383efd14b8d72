"""What a write transaction locks, and the queue in which a process's writers wait for that."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Locks:
    """The owners that a transaction will change, named in whichever way its caller knows them.

    With none, it has the whole database to itself. A handle need not belong to anyone yet.
    """

    owner_ids: Collection[int] = ()
    handles: Collection[str] = ()
    conversation_id: int | None = None

    @property
    def keys(self) -> frozenset[object]:
        conversation = [("conversation", self.conversation_id)] if self.conversation_id else []
        return frozenset([*self.owner_ids, *self.handles, *conversation])


class WriteQueue:
    """Starts each writer once the earlier ones that it conflicts with have ended.

    That keeps a chat's messages in the order they arrived, and spares the database's connections.
    """

    def __init__(self) -> None:
        self._writers: dict[asyncio.Event, frozenset[object]] = {}

    @asynccontextmanager
    async def wait_for(self, locks: Locks) -> AsyncIterator[None]:
        keys = locks.keys
        earlier = [
            ended
            for ended, theirs in self._writers.items()
            if not (keys and theirs and keys.isdisjoint(theirs))
        ]
        self._writers[own := asyncio.Event()] = keys
        try:
            # The latest first, so that a long queue wakes each writer about once.
            for ended in reversed(earlier):
                await ended.wait()
            yield
        finally:
            del self._writers[own]
            own.set()
