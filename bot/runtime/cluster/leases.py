"""Takes part in a cluster: holds duties by lease, and notices peers that have died."""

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

LEASE = timedelta(seconds=10)
_RENEW_SECONDS = 2
_ALIVE = "worker "


class ClusterWorker(Worker):
    """It stops acting on a lease a little before the database would give it to another."""

    def __init__(self, postgres: Postgres, clock: Clock, name: str) -> None:
        super().__init__(clock)
        self.name = name
        self.shared = Coordination(postgres)
        self._postgres = postgres
        self._holder = f"{name} {secrets.token_hex(4)}"
        self._wanted = {_ALIVE + name}
        self._since: dict[str, datetime] = {}
        self._sure_until = self._steady_from = 0.0
        self._leases: dict[str, bool] = {}
        self._renewing = asyncio.Lock()
        self._renewed = asyncio.Event()
        self._listeners: dict[str, Listener] = {"duty": self._taken}
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        await self._claim_name()
        self._spawn(self._keep_renewing())
        self._spawn(self._keep_hearing())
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
        """Workers whose lease has run out, and those of the `busy` that have none."""
        # After an outage of the database, the others need time to renew theirs.
        if not self._steady_from < time.monotonic() < self._sure_until:
            return set()
        suspects = {*self._named(_ALIVE, in_force=False), *busy} - {self.name}
        if not (suspects := suspects - set(self._named(_ALIVE, in_force=True))):
            return set()
        leases = await self.shared.survey()
        return {name for name in suspects if not leases.get(_ALIVE + name)}

    async def bury(self, name: str) -> None:
        """Once its work has been handed on."""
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
            await self.announce("duty", lease)
            task = asyncio.ensure_future(work())
            try:
                while self.held_since(lease) == since:
                    if (await asyncio.wait([task], timeout=0.5))[0]:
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

    async def _taken(self, lease: str) -> None:
        """Its first jobs may arrive before the next survey."""
        self._leases[lease] = True

    def _named(self, prefix: str, *, in_force: bool) -> list[str]:
        found = (name for name, state in self._leases.items() if state == in_force)
        return [name.removeprefix(prefix) for name in found if name.startswith(prefix)]

    async def _claim_name(self) -> None:
        """After a kill, the name is free once its lease has run out."""
        deadline = time.monotonic() + LEASE.total_seconds() + _RENEW_SECONDS
        await self._renew()
        while not self._since:
            if time.monotonic() > deadline:
                raise Refusal(
                    f"A worker called {self.name} is running. Set another KITHBOT_WORKER_ID."
                )
            await asyncio.sleep(0.5)
            await self._renew()

    async def _renew(self) -> None:
        async with self._renewing:
            asked_at = time.monotonic()
            held = await self.shared.take(self._wanted, self._holder, LEASE)
            if time.monotonic() > self._sure_until:
                self._steady_from = time.monotonic() + LEASE.total_seconds()
            self._since = {lease: self.held_since(lease) or self._clock.now() for lease in held}
            self._sure_until = asked_at + LEASE.total_seconds() - _RENEW_SECONDS
            self._leases = await self.shared.survey()
        self._renewed.set()

    async def _next_renewal(self) -> None:
        self._renewed.clear()
        await self._renewed.wait()

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                await self._renew()
            except SQLAlchemyError as error:
                log.warning("Cannot renew this worker's leases: %s", cause(error))

    async def _keep_hearing(self) -> None:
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
