"""Tracks how a connection is doing. Silence is healthy; a missing pong or poll is not."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta


@dataclass
class Health:
    """The state of an adapter's connection, for the health endpoint and the console.

    `heard_at` is when events were last known to be flowing, and `heard_until` is that moment by the
    platform's clock. `trouble` names the likely cause of a failure. `time_lag` is the most by which
    `platform_time` can be behind.
    """

    heard_at: datetime | None = None
    trouble: str = ""
    failing_since: datetime | None = None
    heard_until: datetime | None = None
    time_lag: timedelta = timedelta()
    _platform_time: tuple[datetime, float] | None = field(default=None, init=False, repr=False)

    def works(self) -> None:
        """Record that the connection has just been seen to work."""
        self.heard_at, self.trouble, self.failing_since = datetime.now(UTC), "", None
        self.heard_until = self.platform_time()

    def fails(self, trouble: str) -> None:
        """Record a failure, keeping the time at which the failures began."""
        self.trouble, self.failing_since = trouble, self.failing_since or datetime.now(UTC)

    def set_platform_time(self, moment: datetime, asked_at: float) -> None:
        """Record the `Date` of the answer to a request that began at a monotonic time."""
        # The header has whole seconds, and may have been written at any point of the request.
        self.time_lag = timedelta(seconds=1 + time.monotonic() - asked_at)
        self._platform_time = moment.replace(tzinfo=moment.tzinfo or UTC), time.monotonic()

    def platform_time(self) -> datetime:
        """Return the time now by the platform's clock, or by ours if it has never given one."""
        if not self._platform_time:
            return datetime.now(UTC)
        moment, given_at = self._platform_time
        return moment + timedelta(seconds=time.monotonic() - given_at)
