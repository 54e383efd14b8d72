"""Holds a worker's leases, notices workers that have died, and carries announcements."""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

import psycopg
from sqlalchemy.exc import SQLAlchemyError

from adapters.cancelling import cancel_all
from bot.runtime.worker import Listener, Worker, serving
from context.clock import Clock
from context.errors import Refusal
from context.storage.coordination import Coordination
from context.storage.database import cause
from context.storage.postgres import Postgres

log = logging.getLogger(__name__)

_RENEWALS_A_LEASE = 5
_CHECKS_A_RENEWAL = 4
_ALIVE = "worker "
"""The start of the name of the lease that each worker holds for as long as it lives."""
_LEASE_TAKEN = "duty"
"""The topic on which a worker announces a new lease. Released workers listen for this word."""


class ClusterWorker(Worker):
    """One of the workers on a Postgres database, which keeps its leases by renewing them.

    It stops acting on a lease one renewal before the database would give it to another.
    """

    def __init__(self, postgres: Postgres, clock: Clock, name: str, length: timedelta) -> None:
        super().__init__(clock)
        self.name = name
        self.shared = Coordination(postgres)
        self._postgres = postgres
        self._length = length
        self._renew_seconds = length.total_seconds() / _RENEWALS_A_LEASE
        self._check_seconds = self._renew_seconds / _CHECKS_A_RENEWAL
        self._holder = f"{name} {secrets.token_hex(4)}"
        self._wanted = {_ALIVE + name}
        self._since: dict[str, datetime] = {}
        self._sure_until = self._may_judge_from = 0.0
        self._leases: dict[str, bool] = {}
        self._renewing = asyncio.Lock()
        self._renewed = asyncio.Event()
        self._listeners: dict[str, Listener] = {_LEASE_TAKEN: self._on_lease_taken}
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """Be a live worker within the block, and give up every lease at its end."""
        await self._claim_name()
        self._spawn(self._keep_renewing())
        self._spawn(self._keep_listening())
        try:
            yield
        finally:
            await cancel_all(self._tasks)
            self._since = {}
            with suppress(SQLAlchemyError):
                await self.shared.release(self._wanted, self._holder)

    @property
    def accounts(self) -> Collection[str]:
        return self._named(serving(""), in_force=True)

    async def dead(self, busy: Collection[str]) -> set[str]:
        """Name the workers whose lease has run out, and those of the `busy` that have none.

        The database is asked only to confirm what the last renewal's survey suggests.
        """
        # After an outage of the database, the others need time to renew theirs.
        if not self._may_judge_from < time.monotonic() < self._sure_until:
            return set()
        suspects = {*self._named(_ALIVE, in_force=False), *busy} - {self.name}
        if not (suspects := suspects - set(self._named(_ALIVE, in_force=True))):
            return set()
        leases = await self.shared.survey()
        return {name for name in suspects if not leases.get(_ALIVE + name)}

    async def forget(self, name: str) -> None:
        """Clear a dead worker's lease, once its jobs have been handed on."""
        await self.shared.clear_lapsed(_ALIVE + name)
        self._leases.pop(_ALIVE + name, None)

    def held_since(self, lease: str) -> datetime | None:
        return self._since.get(lease) if time.monotonic() < self._sure_until else None

    async def while_holding(self, lease: str, work: Callable[[], Awaitable[None]]) -> None:
        self._wanted.add(lease)
        await self._renew()
        while True:
            if not self.held_since(lease):
                log.info("Standing by for the %s, which another process has", lease)
            while not (since := self.held_since(lease)):
                await self._next_renewal()
            log.info("Now in charge of the %s", lease)
            await self.announce(_LEASE_TAKEN, lease)
            task = asyncio.ensure_future(work())
            try:
                while self.held_since(lease) == since:
                    if (await asyncio.wait([task], timeout=self._check_seconds))[0]:
                        return task.result()
            finally:
                await cancel_all([task])

    async def release(self, lease: str) -> None:
        async with self._renewing:
            self._wanted.discard(lease)
            self._since.pop(lease, None)

    def listen(self, topic: str, listener: Listener) -> None:
        self._listeners[topic] = listener

    async def announce(self, topic: str, *details: Any) -> None:
        with suppress(SQLAlchemyError):
            await self._postgres.announce(json.dumps([topic, *details]))

    async def _on_lease_taken(self, lease: str) -> None:
        """Count a lease as in force at once: its first jobs may come before the next survey."""
        self._leases[lease] = True

    def _named(self, prefix: str, *, in_force: bool) -> list[str]:
        found = (name for name, state in self._leases.items() if state == in_force)
        return [name.removeprefix(prefix) for name in found if name.startswith(prefix)]

    async def _claim_name(self) -> None:
        """Take this worker's own lease. After a kill, that means waiting for it to run out."""
        deadline = time.monotonic() + self._length.total_seconds() + self._renew_seconds
        await self._renew()
        while not self._since:
            if time.monotonic() > deadline:
                raise Refusal(
                    f"A worker called {self.name} is running. Set another KITHBOT_WORKER_ID."
                )
            await asyncio.sleep(self._check_seconds)
            await self._renew()

    async def _renew(self) -> None:
        async with self._renewing:
            asked_at = time.monotonic()
            held = await self.shared.take(self._wanted, self._holder, self._length)
            if time.monotonic() > self._sure_until:
                self._may_judge_from = time.monotonic() + self._length.total_seconds()
            self._since = {lease: self.held_since(lease) or self._clock.now() for lease in held}
            self._sure_until = asked_at + self._length.total_seconds() - self._renew_seconds
            self._leases = await self.shared.survey()
        self._renewed.set()

    async def _next_renewal(self) -> None:
        self._renewed.clear()
        await self._renewed.wait()

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(self._renew_seconds)
            try:
                await self._renew()
            except SQLAlchemyError as error:
                log.warning("Cannot renew this worker's leases: %s", cause(error))

    async def _keep_listening(self) -> None:
        while True:
            with suppress(psycopg.Error):
                async for news in self._postgres.announcements():
                    topic, *details = json.loads(news)
                    if listener := self._listeners.get(topic):
                        self._spawn(self._tell(listener, details))
            await asyncio.sleep(1)

    async def _tell(self, listener: Listener, details: list[Any]) -> None:
        try:
            await listener(*details)
        except Exception:
            log.exception("Could not act on another worker's announcement")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
