"""A process's dealings with the others that share its work. On SQLite there are none."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from typing import Any

from context.clock import Clock

Listener = Callable[..., Awaitable[None]]


def serving(account: str) -> str:
    """The duty of listening to a platform's account, and of sending as it."""
    return f"account {account}"


class Worker:
    """A duty is something that one process at a time may do. One that is alone has them all."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started_at = clock.now()

    @property
    def accounts(self) -> Collection[str]:
        """Those that any peer serves."""
        return ()

    def held_since(self, lease: str) -> datetime | None:
        return self._started_at

    async def while_holding(self, lease: str, work: Callable[[], Awaitable[None]]) -> None:
        """Volunteer, and work whenever the duty is ours, until the work ends by itself."""
        await work()

    async def release(self, lease: str) -> None:
        """Leave a duty to the others."""

    def listen(self, topic: str, listener: Listener) -> None:
        """Hear announcements, our own included."""

    async def announce(self, topic: str, *details: Any) -> None:
        """Only ever a hint: one that is lost costs a wait for the next sweep."""
