"""Connections and transactions."""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from context.clock import Clock
from context.errors import Refusal
from context.storage.migrate import migrate

Row = sa.Row[*tuple[Any, ...]]
_READERS = 4


@dataclass
class Tx:
    """One transaction. Every store function takes one, so callers choose what commits together."""

    connection: AsyncConnection
    clock: Clock
    now: datetime
    after_commit: list[Callable[[], Awaitable[None]]] = field(default_factory=list)

    async def all(self, statement: sa.Executable, values: Any = None) -> Sequence[Row]:
        return (await self.connection.execute(statement, values)).all()

    async def first(self, statement: sa.Executable, values: Any = None) -> Row | None:
        return (await self.connection.execute(statement, values)).first()

    async def change(self, statement: sa.Executable, values: Any = None) -> int:
        """Run an insert, update or delete, and return how many rows it touched."""
        return (await self.connection.execute(statement, values)).rowcount

    async def insert(self, table: sa.Table, **values: object) -> Row:
        return (await self.all(table.insert().returning(table), values))[0]

    async def insert_absent(self, table: sa.Table, rows: Sequence[dict[str, Any]]) -> Sequence[Row]:
        """Insert the rows that break no unique key, and return those."""
        return await self.all(sqlite.insert(table).on_conflict_do_nothing().returning(table), rows)

    async def upsert(self, table: sa.Table, key: dict[str, Any], **values: object) -> None:
        """Set values in the row with this unique key, which is made if it is missing."""
        statement = sqlite.insert(table).values(**key, **values)
        await self.change(statement.on_conflict_do_update(list(key), set_=values))

    async def add_to(self, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
        """Add to the counters of the rows with these primary keys, which are made if missing."""
        statement = sqlite.insert(table)
        sums = {c.name: c + statement.excluded[c.name] for c in table.c if not c.primary_key}
        await self.change(statement.on_conflict_do_update(table.primary_key, set_=sums), rows)

    @asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        """If the block raises, only its own changes are undone."""
        actions = len(self.after_commit)
        try:
            async with self.connection.begin_nested():
                yield
        except Exception:
            del self.after_commit[actions:]
            raise

    @property
    def is_postgres(self) -> bool:
        return self.connection.dialect.name == "postgresql"

    def among(self, column: sa.ColumnElement[int], ids: Sequence[int]) -> sa.ColumnElement[bool]:
        """`IN`, for a list so long that a parameter each would be slow."""
        if self.is_postgres:
            return column == sa.any_(sa.literal(ids, sa.ARRAY(sa.BigInteger)))
        listed = sa.func.json_each(json.dumps(ids)).table_valued("value")
        return column.in_(sa.select(listed.c.value))

    async def update(self, table: sa.Table, row_id: int, **values: object) -> None:
        await self.change(table.update().where(table.c.id == row_id).values(values))


class Database:
    """A SQLite file with one writer and a few readers in this process."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = path
        self.clock = clock
        self._writer = _engine(path, pool_size=1)
        self._readers = _engine(path, pool_size=_READERS)
        # First come, first served, which keeps messages in the order they arrived.
        self._write_lock = asyncio.Lock()

    async def open(self) -> None:
        create_sqlite_file(self.path)
        async with self.write() as tx:
            await tx.connection.run_sync(migrate)

    async def close(self) -> None:
        await self._readers.dispose()
        await self._writer.dispose()

    async def scrub(self) -> None:
        """Rewrite the files, so that nothing deleted is left in their bytes. Writers wait."""
        async with self._write_lock, self._writer.connect() as connection:
            await connection.exec_driver_sql(
                "INSERT INTO line_terms(line_terms) VALUES ('optimize')"
            )
            await connection.commit()
            # secure_delete would miss the copies that SQLite leaves as it moves rows between pages.
            await connection.exec_driver_sql("VACUUM")
            busy = await connection.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
        if busy:
            raise Refusal(f"Another program is holding {self.path} open. Close it, and try again.")

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Tx]:
        async with self._readers.connect() as connection:
            yield Tx(connection, self.clock, self.clock.now())

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Tx]:
        async with self.rehearse() as tx:
            yield tx
            await tx.connection.commit()
        for action in tx.after_commit:
            await action()

    @asynccontextmanager
    async def rehearse(self) -> AsyncIterator[Tx]:
        """A transaction that may write, and is rolled back."""
        async with self._write_lock, self._writer.connect() as connection:
            # Locking at once makes another process wait here rather than fail halfway.
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield Tx(connection, self.clock, self.clock.now())


def create_sqlite_file(path: Path) -> None:
    """Make sure that a database file exists, is private, and is in WAL mode."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # Switching to WAL ignores the busy timeout, so simultaneous first starts take turns.
    with FileLock(path.parent / "create.lock"):
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")


def tune_sqlite(engine: sa.Engine) -> None:
    """Set up each of an engine's connections."""

    def on_connect(connection: Any, _: object) -> None:
        with closing(connection.cursor()) as cursor:
            for pragma in ("busy_timeout=30000", "synchronous=NORMAL", "foreign_keys=ON"):
                cursor.execute(f"PRAGMA {pragma}")

    sa.event.listen(engine, "connect", on_connect)


def _engine(path: Path, pool_size: int) -> AsyncEngine:
    engine = create_async_engine(
        sa.URL.create("sqlite+aiosqlite", database=str(path)),
        pool_size=pool_size,
        max_overflow=0,
        pool_timeout=120,
        hide_parameters=True,
    )
    tune_sqlite(engine.sync_engine)
    return engine
