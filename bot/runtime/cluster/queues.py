"""The engine of a worker on Postgres, which queues and recovers jobs through DBOS."""

import asyncio
import logging
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions

from bot.runtime.cluster.leases import ClusterWorker
from bot.runtime.engine import Engine, JobRunner, Key, Queue
from bot.runtime.logs import adopt_logger
from context.storage import postgres

log = logging.getLogger(__name__)

_QUEUE_NAMES = [queue.name for queue in Queue]
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_DELAY_SECONDS_A_JOB = 0.004
_LONGEST_DELAY_SECONDS = 0.5
_FREED_AFTER_SECONDS = 0.05
"""About how long DBOS takes to record that a job has ended, which frees its key."""


class SharedEngine(Engine):
    """Runs jobs from DBOS's queues, so any worker may take what any other enqueued.

    DBOS hands each job to one worker, keeps the jobs of one key in order, limits how many a worker
    runs, and requeues a dead worker's. It cannot tell that a worker is dead, nor wake another
    process's queue, so the leases and announcements of `ClusterWorker` do that.
    """

    def __init__(self, url: str, worker: ClusterWorker) -> None:
        super().__init__()
        self._sql = postgres.blocking_engine(url)
        self._worker = worker
        self._wakes: dict[Queue, asyncio.TimerHandle] = {}
        self._oldest_startable: float | None = None
        self._seen_busy: set[str] = set()

    async def start(self, run_job: JobRunner) -> None:
        await super().start(run_job)

        # The workflow's name and arguments, and the queues' names, are stored with pending work.
        @DBOS.workflow(name="job")
        async def job(queue: str, name: str, row_id: int) -> None:
            key = (Queue[queue], name, row_id)
            # DBOS may hand a requeued job back to a worker that is still running it.
            async with self._lock(key):
                await self._work(key)
            self._wake(key[0], _FREED_AFTER_SECONDS)

        self._job = job
        DBOS(
            config={
                "name": "kithbot",
                "system_database_url": self._sql.url.render_as_string(),
                "system_database_engine": self._sql,
                # Fixed, or an upgrade would strand the work that was pending.
                "application_version": "1",
                "executor_id": self._worker.name,
                "serializer": DBOSPortableJSONSerializer(),
                "max_executor_threads": 8,
                "log_level": "WARNING",
            }
        )
        adopt_logger("dbos")
        DBOS.listen_queues(_QUEUE_NAMES)
        DBOS.launch()
        for queue in Queue:
            await DBOS.register_queue_async(
                queue.name, partition_concurrency=1, worker_concurrency=queue.value
            )
        self._worker.listen("work", self._on_new_job)

    async def stop(self, grace_seconds: float) -> None:
        await super().stop(grace_seconds)
        await self._until_recorded()
        # A job that is dequeued just now fails loudly, though another worker will take it over.
        logging.getLogger("dbos").setLevel(logging.CRITICAL)
        DBOS.destroy(destroy_registry=True)
        self._sql.dispose()
        # DBOS put its own pool in the loop's place, and has now shut it down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())

    async def enqueue(self, queue: Queue, name: str, row_id: int) -> None:
        if not self._stopping:
            with SetEnqueueOptions(queue_partition_key=f"{name} {row_id}"):
                await DBOS.enqueue_workflow_async(queue.name, self._job, queue.name, name, row_id)
            await self._worker.announce("work", queue.name)

    @property
    def stalled_for(self) -> timedelta:
        return timedelta(seconds=time.time() - (self._oldest_startable or time.time()))

    async def unfinished(self) -> Collection[Key]:
        """List every worker's jobs, and note what `stalled_for` and `take_over` need of them."""
        found = await DBOS.list_queued_workflows_async(
            queue_name=_QUEUE_NAMES, load_input=False, load_output=False
        )
        running = [each for each in found if each.status == "PENDING"]
        self._seen_busy = {str(each.executor_id) for each in running}
        started = {each.queue_partition_key for each in running}
        startable = (
            (each.created_at or 0) / 1000
            for each in found
            if each.queue_name == Queue.TURNS.name and each.queue_partition_key not in started
        )
        self._oldest_startable = min(startable, default=None)
        return {
            (Queue[str(each.queue_name)], name, int(row_id))
            for each in found
            for name, row_id in [str(each.queue_partition_key).rsplit(" ", 1)]
        }

    async def idle(self, *queues: Queue) -> None:
        while any(key[0] in queues for key in await self.unfinished()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def prune(self) -> None:
        while done := await _workflows(status=_FINISHED):
            await DBOS.delete_workflows_async(done)
        await self._worker.shared.drop_unread()

    async def take_over(self) -> None:
        # A worker whose event loop hangs goes on taking jobs in DBOS's threads, even after its
        # lease was cleared. So whoever was last seen with a job is checked too.
        busy, self._seen_busy = self._seen_busy, set()
        for name in await self._worker.dead(busy):
            if recovered := await DBOS.recover_workflows_async([name]):
                log.warning(
                    "Worker %s is gone, so its %d jobs are shared out", name, len(recovered)
                )
            await self._worker.forget(name)

    async def _until_recorded(self) -> None:
        """Give DBOS a moment to record the jobs that just ended, or it logs errors.

        `DBOS.destroy` can wait too, but then always blocks the event loop for a whole second.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while await _workflows(status=["PENDING"], executor_id=self._worker.name):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    async def _on_new_job(self, queue: str) -> None:
        self._wake(Queue[queue])

    def _wake(self, queue: Queue, after_seconds: float = 0) -> None:
        """Have DBOS poll a queue early. The busier we are, the longer we leave it to others."""

        def wake() -> None:
            del self._wakes[queue]
            if not self._stopping:
                DBOS.wake_queue(queue.name)

        if queue not in self._wakes:
            pause = min(
                after_seconds + len(self._running) * _DELAY_SECONDS_A_JOB, _LONGEST_DELAY_SECONDS
            )
            self._wakes[queue] = asyncio.get_running_loop().call_later(pause, wake)


async def _workflows(**where: Any) -> list[str]:
    found = await DBOS.list_workflows_async(**where, limit=500, load_input=False, load_output=False)
    return [workflow.workflow_id for workflow in found]
