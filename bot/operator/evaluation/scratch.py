"""A bot in a scratch database, with the deployment's models and a copy of one of its agents."""

import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from bot.app import running
from bot.features.search import indexer
from bot.features.search.finder import finder_of
from bot.model.embeddings import EmbeddingFailure
from bot.settings import Settings
from bot.turns.services import Services
from context.clock import Clock
from context.files import store
from context.files.revisions import OPERATOR
from context.people import agents, options
from context.people.agents import Agent
from context.storage.database import Tx

ACCOUNT = "local:eval"

# Nothing else is taken over, so that a scenario can reach no platform, account or secret, and no
# fallback answers for the model.
_SETTINGS = {
    "model",
    "background_model",
    "guided",
    "model_timeout",
    "embeddings",
    "timezone",
}
_OPTIONS = {"model", "tools", "personal", "lock", "profiles_in_rooms"}


@dataclass
class SetClock(Clock):
    """A clock that runs on from whatever time it was last set to."""

    ahead: timedelta = timedelta()

    def now(self) -> datetime:
        return super().now() + self.ahead

    def set_to(self, local_time: datetime) -> None:
        self.ahead = local_time.replace(tzinfo=self.zone) - super().now()


@dataclass(frozen=True)
class AgentCopy:
    """An agent's type, rules, persona and documents. Nobody's memory comes with it."""

    agent: Agent
    files: Mapping[str, str]

    @classmethod
    async def read(cls, tx: Tx, key: str) -> "AgentCopy":
        agent = await agents.named(tx, key)
        return cls(agent, {file.path: file.content for file in await store.load(tx, agent.scope)})

    async def install(self, tx: Tx) -> None:
        """Make the scratch database's default agent into this copy."""
        await agents.set_type(tx, blank := await agents.named(tx, None), self.agent.type)
        await options.change(tx, blank.id, **self.agent.options.model_dump(include=_OPTIONS))
        for path, content in self.files.items():
            await store.write(tx, blank.scope, path, content, OPERATOR)


@asynccontextmanager
async def scratch_bot(
    real: Settings, clock: SetClock, agent: AgentCopy | None
) -> AsyncIterator[Services]:
    """Run a bot in a temporary folder, which is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="kithbot-eval-") as folder:
        kept = {name: getattr(real, name) for name in _SETTINGS}
        settings = Settings().model_copy(update=kept | {"home": Path(folder), "heartbeat": None})
        async with running(
            settings, ACCOUNT, clock, grace_seconds=0.5, waits_for_model=False
        ) as services:
            if agent:
                async with services.db.write() as tx:
                    await agent.install(tx)
                await _embed_documents(services)
            yield services


async def _embed_documents(services: Services) -> None:
    if embedder := finder_of(services).embedder:
        with suppress(EmbeddingFailure):
            await indexer.adopt(services.db, embedder)
            async for _ in indexer.catch_up(services.db, embedder):
                pass
