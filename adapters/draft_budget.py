"""Keeps drafts to a share of a rate limit, so that the rest is there for final replies."""

import time
from collections import deque


class DraftBudget:
    """Allows a number of calls in any window of so many seconds."""

    def __init__(self, calls: int, seconds: float) -> None:
        self._calls = calls
        self._seconds = seconds
        self._taken: deque[tuple[float, str]] = deque()

    def take(self, chat: str = "") -> bool:
        """Use up one call if any is left, and say whether one was. Each `chat` is counted apart."""
        now = time.monotonic()
        while self._taken and self._taken[0][0] <= now - self._seconds:
            self._taken.popleft()
        if sum(where == chat for _, where in self._taken) >= self._calls:
            return False
        self._taken.append((now, chat))
        return True
