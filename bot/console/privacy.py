"""A person's memory and private turns stay closed until an operator opens them, on the record."""

from dataclasses import dataclass

from bot.console.visit import Visit
from context import logins
from context.owners import Owner
from context.storage.database import Tx


@dataclass
class Locked(Exception):
    """One person's memory or, given `turn_id`, one turn in their direct chat."""

    person: Owner
    turn_id: int | None = None

    @property
    def _key(self) -> str:
        return f"turn {self.turn_id}" if self.turn_id else f"memory {self.person.id}"

    async def is_open(self, tx: Tx, visit: Visit) -> bool:
        return await logins.has_opened(tx, visit.login, self._key)

    async def require_open(self, tx: Tx, visit: Visit) -> None:
        if not await self.is_open(tx, visit):
            raise self

    async def open(self, tx: Tx, visit: Visit) -> None:
        await logins.open_private(tx, visit.login, self._key)
        if self.turn_id:
            await visit.record(tx, "open private turn", f"{self.person.handle} turn {self.turn_id}")
        else:
            await visit.record(tx, "open private memory", self.person.handle)
