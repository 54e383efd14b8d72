"""Stores what workers on one Postgres share: their leases, and answers relayed between them."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from context.storage.database import Row
from context.storage.postgres import Postgres
from context.storage.schema import leases, relayed

_NOW = sa.func.timezone("utc", sa.func.clock_timestamp())
_UNREAD_FOR = timedelta(minutes=5)


class Coordination:
    """Leases and relayed answers. Times are the server's, since workers' clocks differ."""

    def __init__(self, postgres: Postgres) -> None:
        self._engine = postgres.aside

    async def take(self, names: Collection[str], holder: str, length: timedelta) -> set[str]:
        """Take or renew those of these leases that nobody else has, and return them."""
        rows = [{"name": name, "holder": holder, "until": _NOW + length} for name in sorted(names)]
        statement = insert(leases).values(rows)
        taking = statement.on_conflict_do_update(
            index_elements=["name"],
            set_={"holder": holder, "until": statement.excluded.until},
            where=(leases.c.holder == holder) | (leases.c.until < _NOW),
        )
        return {row.name for row in await self._rows(taking.returning(leases.c.name))}

    async def release(self, names: Collection[str], holder: str) -> None:
        """Make those of these leases that `holder` has run out now."""
        ours = leases.update().where(leases.c.name.in_(names), leases.c.holder == holder)
        await self._rows(ours.values(until=_NOW))

    async def survey(self) -> dict[str, bool]:
        """Return every lease's name, and whether it is in force."""
        rows = await self._rows(sa.select(leases.c.name, leases.c.until > _NOW))
        return {row[0]: row[1] for row in rows}

    async def clear_lapsed(self, name: str) -> None:
        await self._rows(leases.delete().where(leases.c.name == name, leases.c.until < _NOW))

    async def leave(self, key: str, answer: bytes) -> None:
        """Store an answer for another worker to collect."""
        await self._rows(relayed.insert().values(key=key, answer=answer, created_at=_NOW))

    async def collect(self, key: str) -> bytes | None:
        """Remove a stored answer, and return it."""
        taken = relayed.delete().where(relayed.c.key == key).returning(relayed.c.answer)
        return next((row.answer for row in await self._rows(taken)), None)

    async def drop_unread(self) -> None:
        """Delete the answers that nobody collected in time."""
        await self._rows(relayed.delete().where(relayed.c.created_at < _NOW - _UNREAD_FOR))

    async def _rows(self, statement: Any) -> Sequence[Row]:
        async with self._engine.connect() as connection:
            result = await connection.execute(statement)
            return result.all() if result.returns_rows else ()
