"""Computes lines' embeddings in the background, and the keywords of long texts."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial

from bot.features.search.finder import finder_of
from bot.model.embeddings import Embedder, EmbeddingFailure
from bot.runtime.engine import Queue
from bot.turns.scheduled import backing_off, scheduled_job
from bot.turns.services import Job, Services
from context.search import keywords, vectors
from context.storage.batching import let_others_write
from context.storage.database import Database, Tx

log = logging.getLogger(__name__)

_LEASE = "indexer"
_BATCH_LINES = 32
_IDLE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 3_600
_REPORT_SECONDS = 10


async def adopt(db: Database, embedder: Embedder) -> None:
    """Make this embedding model the one in use.

    It replaces another only once it has worked, so a mistyped name loses no vectors.
    """
    await embedder.prepare()
    async with db.read() as tx:
        in_use, scope = await vectors.model_in_use(tx), await vectors.any_scope(tx)
    if in_use != embedder.model:
        if scope:
            await embedder.embed(["test"], scope)
            log.info(
                "The embedding model is now %s, so every line is indexed again", embedder.model
            )
        while True:
            async with db.write() as tx:
                if await vectors.use_model(tx, embedder.model):
                    return
            await let_others_write()


class _Backoff:
    """The owners whose lines failed to embed. They wait, so that they hold up nobody else's."""

    def __init__(self) -> None:
        self._waits: dict[int, tuple[float, float]] = {}

    @property
    def waiting(self) -> list[int]:
        return [owner for owner, (until, _) in self._waits.items() if until > time.monotonic()]

    def failed(self, owner_id: int) -> None:
        _, pause = self._waits.get(owner_id, (0, 2 * _IDLE_SECONDS))
        pause = min(4 * pause, _LONGEST_PAUSE_SECONDS)
        self._waits[owner_id] = time.monotonic() + pause, pause

    def worked(self, owner_id: int) -> None:
        self._waits.pop(owner_id, None)


async def catch_up(
    db: Database, embedder: Embedder, backoff: _Backoff | None = None
) -> AsyncIterator[int]:
    """Embed the lines that have no vector yet, yielding the size of each batch."""
    owner_id, backoff = 0, backoff or _Backoff()
    while True:
        async with db.read() as tx:
            batch = await vectors.next_batch(tx, _BATCH_LINES, owner_id, backoff.waiting)
            # Another process may have moved on to another model.
            if not batch or await vectors.model_in_use(tx) != embedder.model:
                return
        try:
            found = await embedder.embed(batch.texts, batch.scope)
        except EmbeddingFailure:
            backoff.failed(batch.scope.owner_id)
            raise
        backoff.worked(batch.scope.owner_id)
        async with db.write(batch.scope.owner_id) as tx:
            await vectors.save(tx, embedder.model, batch, found)
        owner_id = batch.scope.owner_id
        yield len(batch.lines)


async def keep_embedding(db: Database, embedder: Embedder) -> None:
    """Embed new lines until cancelled, pausing longer after each failure."""
    adopted, pause, backoff = False, _IDLE_SECONDS, _Backoff()
    while True:
        try:
            if not adopted:
                await adopt(db, embedder)
                adopted = True
            await _catch_up_logging_progress(db, embedder, backoff)
            pause = _IDLE_SECONDS
        except Exception as error:
            log.warning("%s", error, exc_info=not isinstance(error, EmbeddingFailure))
            pause = min(4 * pause, _LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(pause)


async def _catch_up_logging_progress(db: Database, embedder: Embedder, backoff: _Backoff) -> None:
    done, reported = 0, time.monotonic()
    async for count in catch_up(db, embedder, backoff):
        done += count
        if time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            async with db.read() as tx:
                log.info("Embedded %d of %d lines", done, done + await vectors.count_pending(tx))


@asynccontextmanager
async def lifespan(services: Services) -> AsyncIterator[None]:
    """Keep embedding new lines in the background, on one worker at a time."""
    if embedder := finder_of(services).embedder:
        indexing = partial(keep_embedding, services.db, embedder)
        services.background.start("index", services.worker.while_holding(_LEASE, indexing))
    yield


async def _add_keywords(services: Services, _: int) -> None:
    while True:
        async with services.db.read() as tx:
            job = await keywords.next_job(tx)
        if not job:
            return
        async with backing_off(services, keywords.JOB_NAME, job.row_id):
            await keywords.carry_out(services.db, job)


async def _lacks_keywords(tx: Tx, accounts: Collection[str]) -> list[int]:
    return [0] if await keywords.next_job(tx) else []


async def _revise(services: Services, _: int) -> None:
    await keywords.revise_some(services.db)
    await let_others_write()


REVISE = scheduled_job(keywords.REVISING, _revise, Queue.TASKS)

# One run does every source in turn, so that at most one of its writes is ahead of anyone else's.
KEYWORDS = Job(keywords.JOB_NAME, Queue.TASKS, _add_keywords, _lacks_keywords)
