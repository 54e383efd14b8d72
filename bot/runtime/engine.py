"""Runs jobs. Our own tables are the truth about what is left to do.

An engine only knows what is under way, and the sweep finds whatever it has lost. So a process that
works alone needs only asyncio, and workers on Postgres use `cluster.queues.SharedEngine`.
"""

import asyncio
import contextvars
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine
from datetime import timedelta
from enum import Enum
from typing import Any
from weakref import WeakValueDictionary

from adapters.cancelling import cancel_all
from context.storage.database import OUTAGES, cause

log = logging.getLogger(__name__)
JobRunner = Callable[[str, int], Coroutine[Any, Any, None]]


class Queue(Enum):
    """A kind of job, and how many may run at once. Background work never holds up a turn."""

    TURNS = 256
    TASKS = 64
    BACKGROUND = 4


Key = tuple[Queue, str, int]
"""One job: its queue, its name, and the id of the row that it works on."""


class Engine(ABC):
    """Runs jobs: one at a time for each key, and side by side otherwise.

    A job is only a name and an id. It reads how far it got from our own tables, so running it
    twice is harmless, and an engine holds nobody's words.
    """

    def __init__(self) -> None:
        self._locks = WeakValueDictionary[Key, asyncio.Lock]()
        self._running: set[asyncio.Task[None]] = set()
        self._stopping = False

    async def start(self, run_job: JobRunner) -> None:
        self._run_job = run_job

    async def stop(self, grace_seconds: float) -> None:
        """Let running jobs finish for a while, then cancel them. The sweep finds those again."""
        self._stopping = True
        await cancel_all(self._running, grace_seconds)

    @abstractmethod
    async def enqueue(self, queue: Queue, name: str, row_id: int) -> None:
        """Have a job run soon, after any run of it that is under way."""

    @abstractmethod
    async def unfinished(self) -> Collection[Key]:
        """List the jobs that are waiting or running."""

    @abstractmethod
    async def idle(self, *queues: Queue) -> None:
        """Wait until these queues have nothing left."""

    @property
    @abstractmethod
    def stalled_for(self) -> timedelta:
        """How long a turn that could start has been kept waiting."""

    async def take_over(self) -> None:  # noqa: B027
        """Share out the jobs of workers that have died, if there are other workers."""

    async def prune(self) -> None:  # noqa: B027
        """Delete the records of finished jobs, if any are kept."""

    def _lock(self, key: Key) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def _work(self, key: Key) -> None:
        """Run one job, and only log its failure: it stays due, so the sweep tries it again."""
        if self._stopping:
            return
        # A fresh context keeps the job out of its enqueuer's log label, and out of a DBOS
        # workflow, which would take the job's own enqueues for steps to replay.
        task = asyncio.create_task(self._run_job(*key[1:]), context=contextvars.Context())
        self._running.add(task)
        await asyncio.wait([task])
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, OUTAGES):
            log.error("Job %s %d waits for the database: %s", *key[1:], cause(error))
        elif error:
            log.error("Job %s %d failed, and will be tried again", *key[1:], exc_info=error)


class LocalEngine(Engine):
    """The engine of a process that works alone. Each job is an asyncio task."""

    def __init__(self) -> None:
        super().__init__()
        self._room = {queue: asyncio.Semaphore(queue.value) for queue in Queue}
        self._waiting: set[Key] = set()
        self._started: set[Key] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._finished = asyncio.Event()
        self._moved_at = time.monotonic()

    async def stop(self, grace_seconds: float) -> None:
        await super().stop(grace_seconds)
        await cancel_all(self._tasks)

    async def enqueue(self, queue: Queue, name: str, row_id: int) -> None:
        key = (queue, name, row_id)
        # A run that has not started yet will also see whatever was stored since.
        if key in self._waiting or self._stopping:
            return
        if not self._waiting:
            self._moved_at = time.monotonic()
        self._waiting.add(key)
        task = asyncio.create_task(self._run(key), context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def unfinished(self) -> Collection[Key]:
        return self._waiting | self._started

    async def idle(self, *queues: Queue) -> None:
        while any(key[0] in queues for key in await self.unfinished()):
            self._finished.clear()
            await self._finished.wait()

    @property
    def stalled_for(self) -> timedelta:
        held_up = any(key[0] is Queue.TURNS for key in self._waiting - self._started)
        return timedelta(seconds=time.monotonic() - self._moved_at if held_up else 0)

    async def _run(self, key: Key) -> None:
        async with self._lock(key), self._room[key[0]]:
            self._waiting.discard(key)
            self._started.add(key)
            self._moved_at = time.monotonic()
            try:
                await self._work(key)
            finally:
                self._started.discard(key)
                self._finished.set()
