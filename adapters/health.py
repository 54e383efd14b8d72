"""Tracks how a connection is doing. Silence is healthy; a missing pong or poll is not."""

from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass
class Health:
    """The state of an adapter's connection, for the health endpoint and the console.

    `heard_at` is when events were last known to be flowing. `trouble` names the likely cause of a
    failure.
    """

    heard_at: datetime | None = None
    trouble: str = ""
    failing_since: datetime | None = None

    def works(self) -> None:
        """Record that the connection has just been seen to work."""
        self.heard_at, self.trouble, self.failing_since = datetime.now(UTC), "", None

    def fails(self, trouble: str) -> None:
        """Record a failure, keeping the time at which the failures began."""
        self.trouble, self.failing_since = trouble, self.failing_since or datetime.now(UTC)
