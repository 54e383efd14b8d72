"""A short-lived cache of a platform's answers, in which those who ask at once share a call."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from adapters.errors import NotSent, PlatformError
from bot.turns.services import Services
from context.clock import is_recent

log = logging.getLogger(__name__)

T = TypeVar("T")

TRUSTED_FOR = timedelta(minutes=2)
PATIENCE_SECONDS = 3.0
"""How long a call is waited for. It then carries on, for whoever asks next."""
_CALL_SECONDS = 90


@dataclass
class _Call(Generic[T]):
    """One call. `began` is by the event loop's clock, and `answer` is None if there is none yet."""

    asked_at: datetime
    began: float
    answer: T | None = None
    failed: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class AnswerCache(Generic[T]):
    """The answers to one kind of question, each trusted for two minutes from when it was asked.

    A failure stands for `retry_after`. An answer that is used after `renew_after` is fetched again
    in the background, so that a slow one is not waited for every time.
    """

    def __init__(
        self,
        services: Services,
        what: str,
        ask: Callable[..., Awaitable[T | None]],
        *,
        retry_after: timedelta = TRUSTED_FOR,
        renew_after: timedelta = TRUSTED_FOR,
    ) -> None:
        self._clock, self._background = services.db.clock, services.background
        self._what, self._ask = what, ask
        self._retry_after, self._renew_after = retry_after, renew_after
        self._latest: dict[tuple[str, ...], _Call[T]] = {}
        self._earlier: dict[tuple[str, ...], _Call[T]] = {}
        self._limited: tuple[datetime, timedelta] | None = None

    def known(self, *about: str) -> T | None:
        """Return the answer if there is one to trust, without asking."""
        calls = filter(None, (self._latest.get(about), self._earlier.get(about)))
        trusted = (each.answer for each in calls if self._is_within(each, TRUSTED_FOR))
        return next((answer for answer in trusted if answer is not None), None)

    def is_waiting(self, *about: str) -> bool:
        """Whether a call is under way."""
        call = self._latest.get(about)
        return bool(call and not call.ended.is_set())

    def has_answered(self, *about: str) -> bool:
        """Whether the latest call ended well, even if its answer was None."""
        call = self._latest.get(about)
        return bool(call and call.ended.is_set() and not call.failed)

    async def get(self, *about: str, seconds: float = PATIENCE_SECONDS) -> T | None:
        """Return the answer, or None if the call has not given one `seconds` after it began."""
        call = self._latest.get(about)
        if not (call and self._stands(call)) and not self._is_rate_limited():
            call = self._begin(about)
        if call and not call.ended.is_set() and self.known(*about) is None:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(call.began + seconds):
                    await call.ended.wait()
        return self.known(*about)

    def _is_within(self, call: _Call[T], span: timedelta) -> bool:
        return is_recent(call.asked_at, self._clock.now(), span)

    def _stands(self, call: _Call[T]) -> bool:
        """Whether a call makes another needless."""
        if not call.ended.is_set():
            return self._is_within(call, TRUSTED_FOR)
        return self._is_within(call, self._retry_after if call.failed else self._renew_after)

    def _is_rate_limited(self) -> bool:
        return bool(
            self._limited and is_recent(self._limited[0], self._clock.now(), self._limited[1])
        )

    def _begin(self, about: tuple[str, ...]) -> _Call[T]:
        if (before := self._latest.pop(about, None)) and before.answer is not None:
            self._earlier[about] = before
        call = self._latest[about] = _Call(self._clock.now(), asyncio.get_running_loop().time())
        while (oldest := next(iter(self._latest))) != about and not self._is_within(
            self._latest[oldest], TRUSTED_FOR
        ):
            del self._latest[oldest]
            self._earlier.pop(oldest, None)
        name = " ".join(["look up", self._what, *about])
        self._background.start(name, self._make(call, name, about))
        return call

    async def _make(self, call: _Call[T], name: str, about: tuple[str, ...]) -> None:
        call.failed = True
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                call.answer, call.failed = await self._ask(*about), False
        except (PlatformError, TimeoutError) as error:
            log.warning("Cannot %s: %r", name, error)
            if isinstance(error, NotSent) and error.retry_after:
                self._limited = self._clock.now(), timedelta(seconds=error.retry_after)
        finally:
            call.ended.set()
