"""Lists the rooms whose lines an agent may show in other chats."""

from dataclasses import dataclass

import sqlalchemy as sa

from context.people.options import RoomOptions
from context.people.owners import Access, Kind
from context.people.room_policy import policy_for
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import conversations, identities, owners


@dataclass(frozen=True)
class Room:
    """A room's id, handle and name. A turn may list hundreds, so this is lighter than `Owner`."""

    id: int
    handle: str
    name: str

    @property
    def label(self) -> str:
        """Its name as people write it."""
        if self.name and self.handle.startswith("slack:"):
            return f"#{self.name.removeprefix('#')}"
        return self.name or self.handle

    @property
    def names(self) -> set[str]:
        """The ways to name it, in folded case: its name, its handle, and the platform's id."""
        ways = (self.name.removeprefix("#"), self.handle, self.handle.partition(":")[2])
        return {way.casefold() for way in ways if way}


_HEARD_IN = Prepared(
    sa.select(owners.c.id, identities.c.handle, owners.c.name, owners.c.options)
    .join_from(identities, owners)
    .where(identities.c.kind == Kind.ROOM, identities.c.access != Access.BLOCKED)
    .where(
        sa.exists().where(
            conversations.c.owner_id == owners.c.id,
            conversations.c.agent_id == sa.bindparam("agent"),
            conversations.c.account == sa.bindparam("account"),
        )
    )
)


async def shared(tx: Tx, agent_id: int, account: str) -> list[Room]:
    """List the rooms that an agent has heard on one bot account, and that share their lines."""
    rows = await tx.all(_HEARD_IN, {"agent": agent_id, "account": account})
    return [
        Room(room_id, handle, name)
        for room_id, handle, name, options in rows
        if not options or policy_for(RoomOptions.stored(options)).is_shared
    ]
