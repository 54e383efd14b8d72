"""Runs jobs as DBOS workflows."""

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
from weakref import WeakValueDictionary

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from adapters.cancelling import cancel_all
from bot.runtime.logs import adopt_logger
from context.storage import sqlite
from context.storage.database import OUTAGES, Location, cause

log = logging.getLogger(__name__)
JobRunner = Callable[[str, int], Coroutine[Any, Any, None]]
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
    twice is harmless, and the engine's tables hold nobody's words. A process that works alone
    starts its workflows at once and has them wait their turn in memory, as polling one of DBOS's
    queues would add a third to a reply's cost.
    """

    def __init__(self, database: Location, executor: str) -> None:
        self._database = database
        self._executor = executor
        self._waiting: set[Key] = set()
        self._present = Counter[Key]()
        self._turns = WeakValueDictionary[Key, asyncio.Lock]()
        self._room = {queue: asyncio.Semaphore(queue.value) for queue in Queue}
        self._tasks: set[asyncio.Task[None]] = set()
        self._finished = asyncio.Event()
        self._stopping = False
        self._moved_at = time.monotonic()

    async def start(self, run_job: JobRunner) -> None:
        self._sql = _connect(self._database)

        @DBOS.workflow(name="job")
        async def job(queue: str, name: str, row_id: int) -> None:
            await self._run(run_job, (Queue[queue], name, row_id))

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
        DBOS.listen_queues(self._queue_names())
        DBOS.launch()

    async def stop(self, grace_seconds: float) -> None:
        """Let running jobs finish for a while. The rest are found again at the next start."""
        self._stopping = True
        await cancel_all(self._tasks, grace_seconds)
        await self._until_recorded()
        # A job that is dequeued just now fails loudly, though a peer will take it over.
        logging.getLogger("dbos").setLevel(logging.CRITICAL)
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
            await DBOS.start_workflow_async(self._job, queue.name, name, row_id)
        except BaseException:
            self._waiting.discard(key)
            raise

    @property
    def stalled_for(self) -> timedelta:
        """How long jobs that could start have waited without any starting."""
        held_up = any(key[0] is Queue.TURNS and self._present[key] < 2 for key in self._waiting)
        return timedelta(seconds=time.monotonic() - self._moved_at if held_up else 0)

    async def unfinished(self) -> Collection[Key]:
        return {*self._waiting, *self._present}

    async def take_over(self) -> None:
        """Share out the jobs of workers that have died, where there are others."""

    async def idle(self, *queues: Queue) -> None:
        """Wait until these queues have nothing left."""
        while any(key[0] in queues for key in await self.unfinished()):
            self._finished.clear()
            await self._finished.wait()

    async def prune(self) -> None:
        """DBOS keeps finished workflows for ever unless told otherwise."""
        while done := await _workflows(status=_FINISHED):
            await DBOS.delete_workflows_async(done)

    def _queue_names(self) -> list[str]:
        return []

    async def _until_recorded(self) -> None:
        """Give DBOS a moment to record the jobs that just ended, or it logs errors."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while await _workflows(status=["PENDING"], executor_id=self._executor):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    async def _run(self, run_job: JobRunner, key: Key) -> None:
        self._present[key] += 1
        try:
            async with self._turns.setdefault(key, asyncio.Lock()), self._room[key[0]]:
                self._waiting.discard(key)
                if not self._stopping:
                    await self._work(run_job, key)
        finally:
            self._present[key] -= 1
            if not self._present[key]:
                del self._present[key]
            self._ended(key)

    async def _work(self, run_job: JobRunner, key: Key) -> None:
        self._moved_at = time.monotonic()
        # In a fresh context, DBOS does not take the job's own enqueues for steps to replay.
        task = asyncio.create_task(run_job(*key[1:]), context=contextvars.Context())
        self._tasks.add(task)
        await asyncio.wait([task])
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, OUTAGES):
            log.error("Job %s %d waits for the database: %s", *key[1:], cause(error))
        elif error:
            log.error("Job %s %d failed, and will be tried again", *key[1:], exc_info=error)

    def _ended(self, key: Key) -> None:
        self._finished.set()


def _connect(database: Location) -> sa.Engine:
    """On SQLite the engine has a file of its own, and so never waits for our writes."""
    if isinstance(database, Path):
        return sqlite.blocking_engine(database.with_name(f"{database.stem}-queue.db"))
    from context.storage import postgres

    return postgres.blocking_engine(database)


async def _workflows(**where: Any) -> list[str]:
    found = await DBOS.list_workflows_async(**where, limit=500, load_input=False, load_output=False)
    return [workflow.workflow_id for workflow in found]
