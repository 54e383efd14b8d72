"""Computes embeddings, on this machine or through litellm."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np

from bot.model import embedded, onnx_encoder
from bot.model.meter import Meter
from bot.runtime.blocking import in_daemon_thread
from bot.runtime.logs import may_quote
from context.search.vectors import Floats
from context.spending import usage
from context.spending.usage import Payer
from context.storage.database import Database
from context.storage.scope import Scope

DEFAULT_MODEL = f"{embedded.PROVIDER}/Xenova/all-MiniLM-L6-v2"
_HOSTED_SECONDS = 60


class EmbeddingFailure(Exception):
    """The embedding model failed. The message is for the operator."""


class Embedder:
    """Turns texts into vectors with one model.

    Without a `meter`, as for the operator's own commands, no spending cap applies.
    """

    def __init__(self, db: Database, model: str, meter: Meter | None = None) -> None:
        self._meter = meter
        self.model = DEFAULT_MODEL if model == embedded.PROVIDER else model
        self._db = db
        self._preparing: asyncio.Task[onnx_encoder.Encoder | None] | None = None
        # Two, so that a query does not wait behind a batch.
        self._pool = ThreadPoolExecutor(2, "embedding")

    async def embed(self, texts: Sequence[str], scope: Scope) -> Floats:
        """Return a vector for each text. A hosted model's usage is charged to `scope`."""
        encoder = await self.prepare()
        try:
            if encoder:
                return await asyncio.wrap_future(self._pool.submit(encoder.encode, texts))
            found = await self._ask_provider(texts, scope)
        except Exception as error:
            raise self._failure(error) from error
        if (
            found.ndim != 2
            or len(found) != len(texts)
            or not found.size
            or not np.isfinite(found).all()
        ):
            raise self._failure(ValueError("its answer is not a vector for each text"))
        return found

    async def prepare(self) -> onnx_encoder.Encoder | None:
        """Load the model once, however many are waiting. Return its encoder, or None if hosted."""
        if self._preparing is None:
            self._preparing = asyncio.create_task(self._load())
        try:
            return await asyncio.shield(self._preparing)
        except Exception as error:
            self._preparing = None
            raise self._failure(error) from error

    async def _load(self) -> onnx_encoder.Encoder | None:
        if not embedded.is_embedded(self.model):
            await asyncio.to_thread(import_module, "bot.model.provider")
            return None
        files = await in_daemon_thread(lambda: onnx_encoder.obtain(self.model.partition("/")[2]))
        return await asyncio.wrap_future(self._pool.submit(onnx_encoder.Encoder, *files))

    async def _ask_provider(self, texts: Sequence[str], scope: Scope) -> Floats:
        from bot.model import provider

        if self._meter:
            await self._meter.check(Payer(scope, "embedding"), self.model)
        async with asyncio.timeout(_HOSTED_SECONDS):
            response = await provider.embed(self.model, texts)
        async with self._db.write(scope.owner_id) as tx:
            await usage.record(
                tx, Payer(scope, "embedding"), provider.usage_of(self.model, response)
            )
        in_order = sorted(response.data, key=lambda item: item["index"])
        return np.array([item["embedding"] for item in in_order], dtype=np.float32)

    def _failure(self, error: Exception) -> EmbeddingFailure:
        reason = str(error).partition("\n")[0][:300] or type(error).__name__
        if hasattr(error, "status_code") and may_quote(error):
            reason = f"{type(error).__name__}, which `kithbot doctor` may explain"
        return EmbeddingFailure(
            f"The embedding model {self.model} failed: {reason.rstrip('.')}. "
            "Search goes by keywords meanwhile; check KITHBOT_EMBEDDINGS."
        )
