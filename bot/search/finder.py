"""The one search, behind the tool, the commands and automatic recall."""

import asyncio
import logging
import time

from bot.model.embeddings import Embedder, EmbeddingFailure
from bot.spending.meter import Meter
from context.files.workspace import Workspace
from context.search import lookup
from context.search.lookup import QUERY_CHARS, Hit
from context.search.vectors import Floats, VectorCache, Vectors
from context.storage.database import Database

log = logging.getLogger(__name__)

_REST_SECONDS = 30


class Finder:
    def __init__(self, db: Database, embeddings: str, meter: Meter | None = None) -> None:
        self.embedder = None if embeddings == "off" else Embedder(db, embeddings, meter)
        self._db = db
        self._cache = VectorCache()
        self._too_slow_for = 0.0
        self._resting_until = 0.0

    async def find(self, workspace: Workspace, query: str, patience: float = 2) -> list[Hit]:
        """Best first. If the query's vector takes over `patience` seconds, by keywords alone."""
        known = await self._vectors(workspace)
        vector = await self._query_vector(workspace, query, patience) if known else None
        async with self._db.read() as tx:
            today = workspace.local_time(tx).date()
            return await lookup.search(tx, workspace.searchable, query, today, known, vector)

    async def _vectors(self, workspace: Workspace) -> list[Vectors]:
        if not self.embedder:
            return []
        async with self._db.read() as tx:
            found = [await self._cache.of(tx, self.embedder.model, s) for s in workspace.searchable]
        return [vectors for vectors in found if vectors]

    async def _query_vector(
        self, workspace: Workspace, query: str, patience: float
    ) -> Floats | None:
        resting = patience <= self._too_slow_for and time.monotonic() < self._resting_until
        if not self.embedder or not query.strip() or resting:
            return None
        try:
            async with asyncio.timeout(patience):
                vector: Floats = (
                    await self.embedder.embed([query[:QUERY_CHARS]], workspace.shelf)
                )[0]
                return vector
        except EmbeddingFailure as failure:
            log.warning("%s", failure)
        except TimeoutError:
            log.info("A query had no vector after %g s, so search went by keywords", patience)
        self._too_slow_for, self._resting_until = patience, time.monotonic() + _REST_SECONDS
        return None
