"""Durable queues, on DBOS."""

import asyncio
import contextvars
import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions

from bot.logs import adopt_logger
from context.storage import sqlite
from context.storage.database import Location

log = logging.getLogger(__name__)
Worker = Callable[[str, int], Coroutine[Any, Any, None]]
_WAKE_SECONDS = 0.03
_RUSH_SECONDS = 0.1
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Queue(Enum):
    """Each has its own limit on jobs at once, so background work never holds up a conversation."""

    TURNS = 256
    TASKS = 64
    BACKGROUND = 4


Key = tuple[Queue, str, int]


class Engine:
    """Runs jobs: one at a time for each (job, row id), side by side otherwise.

    A job is only a name and an id. It reads how far it got from our own tables, so running it
    twice is harmless, and the engine's tables hold nobody's words. A station is a set of queues:
    the platforms have one, and each terminal has its own.
    """

    def __init__(self, database: Location, station: str, executor: str = "") -> None:
        self._database = database
        self._station = station
        self._executor = executor or station
        self._waiting: set[Key] = set()
        self._running = Counter[Key]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stirred = asyncio.Event()
        self._finished = asyncio.Event()
        self._stopping = False
        self._moved_at = time.monotonic()

    async def start(self, worker: Worker) -> None:
        self._sql = _connect(self._database)

        @DBOS.workflow(name="job")
        async def job(queue: str, name: str, row_id: int) -> None:
            await self._run(worker, (Queue[queue], name, row_id))

        self._job = job
        DBOS(
            config={
                "name": "kithbot",
                "system_database_url": self._sql.url.render_as_string(),
                "system_database_engine": self._sql,
                # Fixed, or an upgrade would strand the work that was pending.
                "application_version": "1",
                "executor_id": self._executor,
                "serializer": DBOSPortableJSONSerializer(),
                "max_executor_threads": 8,
                "log_level": "WARNING",
            }
        )
        adopt_logger("dbos")
        DBOS.listen_queues([self._name(queue) for queue in Queue])
        DBOS.launch()
        for queue in Queue:
            await DBOS.register_queue_async(
                self._name(queue), partition_concurrency=1, worker_concurrency=queue.value
            )
        self._waker = asyncio.create_task(self._keep_waking())

    async def stop(self, grace_seconds: float) -> None:
        """Let running jobs finish for a while. The rest are found again at the next start."""
        self._stopping = True
        self._waker.cancel()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=grace_seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        await self._until_recorded()
        DBOS.destroy(destroy_registry=True)
        self._sql.dispose()
        # DBOS put its own pool in the loop's place, and has now shut it down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())

    async def enqueue(self, queue: Queue, name: str, row_id: int) -> None:
        key = (queue, name, row_id)
        # One that has not started yet will also see whatever was stored since.
        if key in self._waiting or self._stopping:
            return
        if not self._waiting:
            self._moved_at = time.monotonic()
        self._waiting.add(key)
        try:
            await self._submit(key)
        except BaseException:
            self._waiting.discard(key)
            raise
        self._stirred.set()

    @property
    def stalled_for(self) -> timedelta:
        """How long jobs that could start have waited without any starting."""
        held_up = any(key[0] is Queue.TURNS and key not in self._running for key in self._waiting)
        return timedelta(seconds=time.monotonic() - self._moved_at if held_up else 0)

    async def unfinished(self) -> Collection[Key]:
        return {*self._waiting, *self._running}

    async def take_over(self) -> None:
        """Share out the jobs of workers that have died, where there are others."""

    async def idle(self, *queues: Queue) -> None:
        """Wait until these queues have nothing left of what this process enqueued."""
        while any(key[0] in queues for key in (*self._waiting, *self._running)):
            self._finished.clear()
            await self._finished.wait()

    async def prune(self) -> None:
        """DBOS keeps finished workflows for ever unless told otherwise."""
        queues = [self._name(queue) for queue in Queue]
        while done := await _workflows(status=_FINISHED, queue_name=queues):
            await DBOS.delete_workflows_async(done)

    def _name(self, queue: Queue) -> str:
        return f"{self._station} {queue.name.lower()}"

    async def _submit(self, key: Key) -> None:
        queue, name, row_id = key
        with SetEnqueueOptions(queue_partition_key=f"{name} {row_id}"):
            await DBOS.enqueue_workflow_async(
                self._name(queue), self._job, queue.name, name, row_id
            )

    async def _until_recorded(self) -> None:
        """Give DBOS a moment to record the jobs that just ended, or it logs errors."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while await _workflows(status=["PENDING"], executor_id=self._executor):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    def _ended(self, key: Key) -> None:
        self._stirred.set()
        self._finished.set()

    async def _run(self, worker: Worker, key: Key) -> None:
        self._waiting.discard(key)
        if self._stopping:
            return
        self._moved_at = time.monotonic()
        self._running[key] += 1
        # In a fresh context, DBOS does not take the job's own enqueues for steps to replay.
        task = asyncio.create_task(worker(*key[1:]), context=contextvars.Context())
        self._tasks.add(task)
        await asyncio.wait([task])
        self._tasks.discard(task)
        self._running -= Counter([key])
        self._ended(key)
        if not task.cancelled() and (error := task.exception()):
            log.error("Job %s %d failed, and will be tried again", *key[1:], exc_info=error)

    async def _keep_waking(self) -> None:
        """DBOS polls once a second, and frees a partition only just after its job returns."""
        pause = None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._stirred.wait()
            pause = _WAKE_SECONDS if self._stirred.is_set() else min(2 * (pause or 1), 1)
            self._stirred.clear()
            startable = [key[0] for key in self._waiting if key not in self._running]
            for queue in set(startable):
                DBOS.wake_queue(self._name(queue))
            if not startable:
                pause = None
            elif len(startable) > 1:
                # A poll is costly, so in a rush let each one pick up many jobs.
                await asyncio.sleep(_RUSH_SECONDS)


def _connect(database: Location) -> sa.Engine:
    """On SQLite the engine has a file of its own, and so never waits for our writes."""
    if isinstance(database, Path):
        return sqlite.blocking_engine(database.with_name(f"{database.stem}-queue.db"))
    from context.storage import postgres

    return postgres.blocking_engine(database)


async def _workflows(**where: Any) -> list[str]:
    found = await DBOS.list_workflows_async(**where, limit=500, load_input=False, load_output=False)
    return [workflow.workflow_id for workflow in found]
