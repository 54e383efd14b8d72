"""The Postgres backend, for many processes, whose writes take turns as they do in SQLite."""

from collections.abc import AsyncIterator
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from context.storage.prepared import Outcome, Statement, built

_READERS = 4
_CHANNEL = "kithbot"
_WRITE_LOCK = 0x6B697468
_CONNECTING = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "client_encoding": "utf8",
}
# Without this, a process that is paused in a transaction would hold up every other.
_PATIENCE = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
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
        self.writer = create_async_engine(**given, pool_size=1, pool_pre_ping=True)
        given["isolation_level"] = "AUTOCOMMIT"
        self.readers = create_async_engine(**given, pool_size=_READERS)
        self.aside = create_async_engine(**given, pool_size=2)
        self.engines = (self.writer, self.readers, self.aside)

    async def begin_writing(self, connection: AsyncConnection) -> None:
        await connection.exec_driver_sql(
            f"{_PATIENCE}; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
        )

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
