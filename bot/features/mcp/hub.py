"""Keeps a connection to each MCP server that is in use, and replaces one that has died."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from bot.features.mcp.config import Config
from bot.turns.services import Services

if TYPE_CHECKING:
    from bot.features.mcp.connection import Connection


class Hub:
    """This process's connections, by owner and server name."""

    def __init__(self) -> None:
        self._connections: dict[tuple[int, str], Connection] = {}
        self._locks = defaultdict[tuple[int, str], asyncio.Lock](asyncio.Lock)

    async def connection(self, owner_id: int, name: str, config: Config) -> Connection:
        """Return a live connection, opening a new one if the old is dead or its config changed."""
        module = await asyncio.to_thread(import_module, "bot.features.mcp.connection")
        async with self._locks[owner_id, name]:
            known = self._connections.get((owner_id, name))
            if known and known.is_open and known.config == config and await known.is_alive():
                return known
            if known:
                await known.close()
            fresh: Connection = module.Connection(config)
            self._connections[owner_id, name] = fresh
        await fresh.ready()
        return fresh

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))


def _new_hub(_: Services) -> Hub:
    return Hub()


def hub_of(services: Services) -> Hub:
    """Return this process's `Hub`."""
    return services.state(_new_hub)


@asynccontextmanager
async def lifespan(services: Services) -> AsyncIterator[None]:
    """Close the connections when the process stops."""
    try:
        yield
    finally:
        await hub_of(services).close()
