"""Runs jobs on plain asyncio, for a process that works alone.

Our own tables are the truth about what is left to do. The engine only remembers what is under way
in this process, and after a crash the sweep finds the rest. On Postgres, workers share their jobs
through `cluster.queues.SharedEngine` instead.
"""

import asyncio
import contextvars
import logging
import time
from collections import Counter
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


class Engine:
    """Runs jobs: one at a time for each key, and side by side otherwise.

    A job is only a name and an id. It reads how far it got from our own tables, so running it
    twice is harmless.
    """

    def __init__(self) -> None:
        self._waiting: set[Key] = set()
        self._accepted = Counter[Key]()
        self._locks = WeakValueDictionary[Key, asyncio.Lock]()
        self._room = {queue: asyncio.Semaphore(queue.value) for queue in Queue}
        self._enqueued: set[asyncio.Task[None]] = set()
        self._running: set[asyncio.Task[None]] = set()
        self._finished = asyncio.Event()
        self._stopping = False
        self._moved_at = time.monotonic()

    async def start(self, run_job: JobRunner) -> None:
        self._run_job = run_job

    async def stop(self, grace_seconds: float) -> None:
        """Let running jobs finish for a while. The rest are found again at the next start."""
        self._stopping = True
        await cancel_all(self._running, grace_seconds)
        await cancel_all(self._enqueued)

    async def enqueue(self, queue: Queue, name: str, row_id: int) -> None:
        """Have a job run soon, after any run of it that is under way."""
        key = (queue, name, row_id)
        # One that has not started yet will also see whatever was stored since.
        if key in self._waiting or self._stopping:
            return
        if not self._waiting:
            self._moved_at = time.monotonic()
        self._waiting.add(key)
        # A fresh context keeps the job out of its enqueuer's log label.
        task = asyncio.create_task(self._run(key), context=contextvars.Context())
        self._enqueued.add(task)
        task.add_done_callback(self._enqueued.discard)

    @property
    def stalled_for(self) -> timedelta:
        """How long turns that could start have waited without any job starting."""
        held_up = any(key[0] is Queue.TURNS and self._accepted[key] < 2 for key in self._waiting)
        return timedelta(seconds=time.monotonic() - self._moved_at if held_up else 0)

    async def unfinished(self) -> Collection[Key]:
        """The jobs that are waiting or running."""
        return {*self._waiting, *self._accepted}

    async def take_over(self) -> None:
        """Share out the jobs of workers that have died. A process that works alone has none."""

    async def idle(self, *queues: Queue) -> None:
        """Wait until these queues have nothing left."""
        while any(key[0] in queues for key in await self.unfinished()):
            self._finished.clear()
            await self._finished.wait()

    async def prune(self) -> None:
        """Delete the records of finished jobs. A process that works alone keeps none."""

    async def _run(self, key: Key) -> None:
        self._accepted[key] += 1
        try:
            async with self._locks.setdefault(key, asyncio.Lock()), self._room[key[0]]:
                self._waiting.discard(key)
                if not self._stopping:
                    await self._work(key)
        finally:
            self._accepted[key] -= 1
            if not self._accepted[key]:
                del self._accepted[key]
            self._ended(key)

    async def _work(self, key: Key) -> None:
        self._moved_at = time.monotonic()
        # In a fresh context, DBOS does not take the job's own enqueues for steps to replay.
        task = asyncio.create_task(self._run_job(*key[1:]), context=contextvars.Context())
        self._running.add(task)
        await asyncio.wait([task])
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, OUTAGES):
            log.error("Job %s %d waits for the database: %s", *key[1:], cause(error))
        elif error:
            log.error("Job %s %d failed, and will be tried again", *key[1:], exc_info=error)

    def _ended(self, key: Key) -> None:
        self._finished.set()
