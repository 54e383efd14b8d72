"""A process as a worker: its leases, and its announcements to other workers."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from typing import Any

from context.clock import Clock

Listener = Callable[..., Awaitable[None]]


def serving(account: str) -> str:
    """Name the lease for listening to a platform's account and sending as it."""
    return f"account {account}"


class Worker:
    """A process that works alone, and so holds every lease. `ClusterWorker` shares them.

    A lease is the right to do something that only one process at a time may do.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started_at = clock.now()

    @property
    def accounts(self) -> Collection[str]:
        """The accounts that any worker of the cluster serves."""
        return ()

    def held_since(self, lease: str) -> datetime | None:
        """Return when this process took a lease, or None if it does not hold it now."""
        return self._started_at

    async def while_holding(self, lease: str, work: Callable[[], Awaitable[None]]) -> None:
        """Ask for a lease, and run the work whenever it is ours, until the work ends by itself."""
        await work()

    async def release(self, lease: str) -> None:
        """Stop renewing a lease, so that another worker can take it."""

    def listen(self, topic: str, listener: Listener) -> None:
        """Have a listener called for each announcement on a topic, our own included."""

    async def announce(self, topic: str, *details: Any) -> None:
        """Tell every worker something. It may be lost, which costs a wait for the next sweep."""
