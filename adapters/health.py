"""How a connection is doing. A quiet workspace is healthy; a missing pong or poll is not."""

from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass
class Health:
    """`heard_at` is when events were last known to be flowing. `trouble` names a likely cause."""

    heard_at: datetime | None = None
    trouble: str = ""
    failing_since: datetime | None = None

    def works(self) -> None:
        self.heard_at, self.trouble, self.failing_since = datetime.now(UTC), "", None

    def fails(self, trouble: str) -> None:
        self.trouble, self.failing_since = trouble, self.failing_since or datetime.now(UTC)
