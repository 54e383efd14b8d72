"""Shares a process's converters fairly among people and rooms."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeVar

from bot.runtime.conversion.process import ORDINARY, Converter, Limits, OverLimit

T = TypeVar("T")

_AT_ONCE, _FOR_A_ROOM, _FOR_A_PERSON = 4, 2, 1
_WAITING_FOR_EACH = 16
"""How many may wait for each of an owner's places. Each holds one of the engine's turns."""


class ConversionQueue:
    """Lets a few conversions run at once, of which no person or room can have them all.

    A person's next document joins the queue only when their last has ended, behind everyone who
    came meanwhile.
    """

    def __init__(self, limits: Limits = ORDINARY) -> None:
        self.limits = limits
        self._running = asyncio.Semaphore(_AT_ONCE)
        self._places: dict[Hashable, asyncio.Semaphore] = {}
        self._wanted = Counter[Hashable]()

    @asynccontextmanager
    async def place(self, name: str, person: Hashable, room: Hashable) -> AsyncIterator[None]:
        """Wait for a person's turn. In a direct chat, `room` is the person.

        Fetch the document within the block, so that those that wait take no memory.
        """
        async with (
            self._share(name, person, _FOR_A_PERSON),
            nullcontext() if room == person else self._share(name, room, _FOR_A_ROOM),
        ):
            yield

    async def convert(
        self, name: str, function: Callable[..., T], *arguments: Any, limits: Limits | None = None
    ) -> T:
        """Call a function in a new child process, as `Converter.call` does. Hold a `place`."""
        async with self._running, Converter(limits or self.limits) as converter:
            return await converter.call(name, function, *arguments)

    @asynccontextmanager
    async def _share(self, name: str, owner: Hashable, places: int) -> AsyncIterator[None]:
        if self._wanted[owner] >= places * (1 + _WAITING_FOR_EACH):
            raise OverLimit(f"Too many documents are waiting to be read. Try {name} again later.")
        self._wanted[owner] += 1
        try:
            async with self._places.setdefault(owner, asyncio.Semaphore(places)):
                yield
        finally:
            self._wanted[owner] -= 1
            if not self._wanted[owner]:
                del self._wanted[owner], self._places[owner]
