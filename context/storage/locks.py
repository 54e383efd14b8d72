"""What a write transaction locks, and the queue in which a process's writers wait for that."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

_Line = dict[asyncio.Event, frozenset[object]]
"""Writers in the order that they came: the event that each sets as it ends, and its keys."""


@dataclass(frozen=True)
class Locks:
    """The owners that a transaction will change, named in whichever way its caller knows them.

    With none, it has the whole database to itself. A handle need not belong to anyone yet.
    `chat` locks nothing, and keeps the writes for one chat's events in the order that they came.
    """

    owner_ids: Collection[int] = ()
    handles: Collection[str] = ()
    conversation_id: int | None = None
    chat: str = ""

    @property
    def keys(self) -> frozenset[object]:
        conversation = [("conversation", self.conversation_id)] if self.conversation_id else []
        return frozenset([*self.owner_ids, *self.handles, *conversation])


class WriteQueue:
    """Starts each of a process's writers in its turn, which spares the database's connections.

    A writer first waits for the earlier ones with the same owner or chat. Only then does it line up
    with everyone else, so that an exclusive writer never makes all wait for one person's backlog.
    """

    def __init__(self) -> None:
        self._by_owner: _Line = {}
        self._for_database: _Line = {}

    @asynccontextmanager
    async def wait_for(self, locks: Locks) -> AsyncIterator[None]:
        keys = locks.keys | ({("chat", locks.chat)} if locks.chat else set())
        async with (
            _in_line(self._by_owner, keys, lambda theirs: not keys.isdisjoint(theirs)),
            _in_line(self._for_database, locks.keys, lambda theirs: not (locks.keys and theirs)),
        ):
            yield


@asynccontextmanager
async def _in_line(
    line: _Line, keys: frozenset[object], conflicts: Callable[[frozenset[object]], bool]
) -> AsyncIterator[None]:
    """Join a line, and wait until those ahead whose keys conflict have left it."""
    earlier = [ended for ended, theirs in line.items() if conflicts(theirs)]
    line[own := asyncio.Event()] = keys
    try:
        # The latest first, so that a long queue wakes each writer about once.
        for ended in reversed(earlier):
            await ended.wait()
        yield
    finally:
        del line[own]
        own.set()
