"""Spaces out background calls to a platform, leaving part of its rate limit for replies.

The count is stored, so it holds across workers and restarts.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel

from adapters.errors import NotSent, PlatformError
from context.clock import is_recent
from context.storage import meta
from context.storage.database import Tx

_MINUTE = timedelta(minutes=1)
_SLOW_FOR = timedelta(hours=1)
_LONGEST_PAUSE = timedelta(hours=1)
_FEW_CALLS = 3


class _Spent(BaseModel):
    """The last minute's calls, and the platform's latest demands."""

    calls: list[datetime] = []
    paused_until: datetime | None = None
    slowed_at: datetime | None = None


@dataclass(frozen=True)
class Pace:
    """An allowance of calls a minute for each account. Use it in an exclusive transaction."""

    name: str
    calls: int

    async def take(self, tx: Tx, account: str) -> datetime | None:
        """Count a call that is about to be made, or else return when to try again."""
        spent = await self._load(tx, account)
        if spent.paused_until and tx.now < spent.paused_until <= tx.now + _LONGEST_PAUSE:
            return spent.paused_until
        is_slowed = spent.slowed_at and is_recent(spent.slowed_at, tx.now, _SLOW_FOR)
        if len(spent.calls) >= (allowed := 1 if is_slowed else self.calls):
            return spent.calls[-allowed] + _MINUTE
        spent.calls.append(tx.now)
        await meta.put(tx, self._key(account), spent.model_dump_json())
        return None

    async def pause(self, tx: Tx, account: str, error: PlatformError) -> datetime:
        """Hold back an account's calls after one has failed, and return until when."""
        spent = await self._load(tx, account)
        asked_for = error.retry_after if isinstance(error, NotSent) else None
        wait = min(timedelta(seconds=asked_for), _LONGEST_PAUSE) if asked_for else _MINUTE
        spent.paused_until = tx.now + wait
        # Slack allows some apps one call a minute, and says so only by refusing the second.
        if wait > _MINUTE / 2 and asked_for and 1 < len(spent.calls) <= _FEW_CALLS:
            spent.slowed_at = tx.now
        await meta.put(tx, self._key(account), spent.model_dump_json())
        return spent.paused_until

    async def _load(self, tx: Tx, account: str) -> _Spent:
        spent = _Spent.model_validate_json(await meta.get(tx, self._key(account)) or "{}")
        spent.calls = [each for each in spent.calls if is_recent(each, tx.now, _MINUTE)]
        return spent

    def _key(self, account: str) -> str:
        return f"pace {self.name} {account}"
