"""The Postgres backend, for many processes.

Writers take advisory locks: a share of the write lock and then their owners' locks, or else the
whole write lock.
"""

import zlib
from collections.abc import AsyncIterator, Collection
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import sql
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from context.storage.locks import Locks
from context.storage.prepared import Outcome, Statement, built

_READERS = 6
_WRITERS = 8
_CHANNEL = "kithbot"
_WRITE_LOCK = 0x6B697468
"""Released workers take all of this lock for every write, and so can run beside newer ones."""
_HANDLE_LOCKS, _OWNER_LOCKS = 0x6B690001, 0x6B690002
_LOCK_NUMBERS = 2**31
_CONNECTING = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "client_encoding": "utf8",
}
# Without this, a process that is paused in a transaction would hold up every other.
_PATIENCE = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
_AS_WRITTEN = {"no_parameters": True}
_POOL = {"max_overflow": 0, "pool_timeout": 120, "hide_parameters": True}


class Postgres:
    """The connections to one Postgres database, and how statements run on them.

    `aside` is for what workers tell each other, which must not wait behind their work.
    """

    is_postgres = True
    insert = staticmethod(postgresql.insert)
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str) -> None:
        self._url = url
        given: dict[str, Any] = {"url": _for_psycopg(url), "connect_args": _CONNECTING, **_POOL}
        given["isolation_level"] = "AUTOCOMMIT"
        self.writer = create_async_engine(**given, pool_size=_WRITERS)
        self.readers = create_async_engine(**given, pool_size=_READERS)
        self.aside = create_async_engine(**given, pool_size=2)
        self.engines = (self.writer, self.readers, self.aside)

    async def begin_writing(self, connection: AsyncConnection, locks: Locks) -> None:
        """Begin a transaction and take its locks, in one round trip."""
        steps = "; ".join(["BEGIN", _PATIENCE, *_locking(locks)])
        try:
            await connection.exec_driver_sql(steps, execution_options=_AS_WRITTEN)
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            # The server has restarted since this connection was last used.
            await connection.rollback()
            await connection.exec_driver_sql(steps, execution_options=_AS_WRITTEN)

    async def lock(self, connection: AsyncConnection, owner_ids: Collection[int]) -> None:
        query = _locking_owners(["SELECT unnest(%s::bigint[])"])
        await connection.exec_driver_sql(query, (list(owner_ids),))

    async def commit(self, connection: AsyncConnection) -> None:
        await connection.commit()

    async def execute(
        self, connection: AsyncConnection, statement: Statement, values: Any
    ) -> Outcome:
        return Outcome.of(await connection.execute(built(statement), values))

    async def announce(self, news: str) -> None:
        """Tell every listening process, if it happens to be connected."""
        async with self.aside.connect() as connection:
            await connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, news)))

    async def announcements(self) -> AsyncIterator[str]:
        """Yield every announcement, until the connection breaks."""
        connecting = psycopg.AsyncConnection.connect(self._url, autocommit=True, **_CONNECTING)  # type: ignore[arg-type]
        async with await connecting as connection:
            await connection.execute(f"LISTEN {_CHANNEL}")
            async for notice in connection.notifies():
                yield notice.payload


def _locking(locks: Locks) -> list[str]:
    """Write the statements that take some locks. Each sees what committed while others waited."""
    if not locks.keys:
        return [f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"]
    # A newcomer has no id to lock yet, and must be created only once.
    numbers = sorted(zlib.crc32(each.encode()) % _LOCK_NUMBERS for each in locks.handles)
    owners = [f"SELECT {owner_id:d}::bigint" for owner_id in locks.owner_ids]
    if locks.conversation_id:
        owners.append(f"SELECT owner_id FROM conversations WHERE id = {locks.conversation_id:d}")
    if handles := ", ".join(map(sql.quote, locks.handles)):
        known = f"kind IN ('person', 'room') AND handle IN ({handles})"
        owners.append(f"SELECT owner_id FROM identities WHERE {known}")
    return [
        f"SELECT pg_advisory_xact_lock_shared({_WRITE_LOCK})",
        *(f"SELECT pg_advisory_xact_lock({_HANDLE_LOCKS}, {number})" for number in numbers),
        _locking_owners(owners),
    ]


def _locking_owners(queries: list[str]) -> str:
    """Write the statement that locks, in order, the owners whose ids these queries return."""
    return (
        f"SELECT pg_advisory_xact_lock({_OWNER_LOCKS}, mod(id, {_LOCK_NUMBERS})::int) "
        f"FROM ({' UNION '.join(queries)} ORDER BY 1) AS wanted (id)"
    )


def blocking_engine(url: str) -> sa.Engine:
    """Make a synchronous SQLAlchemy engine, for DBOS's threads."""
    engine = sa.create_engine(
        _for_psycopg(url), connect_args=_CONNECTING, pool_size=4, pool_pre_ping=True, **_POOL
    )

    @sa.event.listens_for(engine, "connect")
    def be_impatient(connection: psycopg.Connection, _: object) -> None:
        connection.execute(_PATIENCE.replace("LOCAL ", ""))
        connection.commit()

    return engine


def _for_psycopg(url: str) -> sa.URL:
    return sa.make_url(url).set(drivername="postgresql+psycopg")
