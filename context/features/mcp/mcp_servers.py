"""Stores the MCP servers that an agent, project, room or person may use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from context.errors import Refusal
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import mcp_servers

_OF_OWNERS = Prepared(sa.select(mcp_servers).where(mcp_servers.c.owner_id.in_(sa.bindparam("ids"))))


@dataclass(frozen=True)
class Server:
    """An MCP server. `sealed` is its configuration, encrypted since it may hold tokens."""

    id: int
    owner_id: int
    name: str
    sealed: str
    tools: list[dict[str, Any]]

    @property
    def destination(self) -> str:
        """The destination that a secret must have to be sent to this server."""
        return f"mcp:{self.name}"


async def put(tx: Tx, owner_id: int, name: str, sealed: str, tools: list[dict[str, Any]]) -> None:
    """Add a server for an owner, or replace the one of that name."""
    await tx.upsert(mcp_servers, {"owner_id": owner_id, "name": name}, sealed=sealed, tools=tools)


async def save_tools(tx: Tx, server: Server, tools: list[dict[str, Any]]) -> None:
    """Store the tools that a server last listed."""
    await tx.update(mcp_servers, server.id, tools=tools)


async def remove(tx: Tx, owner_id: int, name: str) -> None:
    if not await tx.change(mcp_servers.delete().filter_by(owner_id=owner_id, name=name.lower())):
        raise Refusal(f"There is no server {name[:64]!r} there. See `kithbot mcp list`.")


async def of_owners(tx: Tx, owner_ids: Sequence[int]) -> list[Server]:
    """List these owners' servers. A later owner's hides an earlier one's of the same name."""
    rows = await tx.all(_OF_OWNERS, {"ids": list(owner_ids)})
    rows = sorted(rows, key=lambda row: (row.name, owner_ids.index(row.owner_id)))
    return list({row.name: Server(*row) for row in rows}.values())
