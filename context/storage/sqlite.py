"""SQLite: one private file, which one writer at a time changes."""

import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import aiosqlite
import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from context.errors import Refusal

_READERS = 4
_QUICK_SECONDS = 0.005
_QUICK_ROWS = 50
_STEPS_BETWEEN_LOOKS = 2_000


class _Connection(aiosqlite.Connection):
    """Does quick work without aiosqlite's thread, as the trips there cost more than a statement.

    With a `deadline`, calls run on the event loop, and a query is interrupted once it has passed.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(partial(self._open, path), iter_chunk_size=64)
        self.deadline: float | None = None
        self._thread.daemon = True

    def _open(self, path: Path) -> sqlite3.Connection:
        connection = _connect(path)
        connection.set_progress_handler(self._is_late, _STEPS_BETWEEN_LOOKS)
        return connection

    def _is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline

    async def _execute(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self.deadline is None:
            return await super()._execute(fn, *args, **kwargs)  # type: ignore[no-untyped-call]
        return fn(*args, **kwargs)


class Sqlite:
    is_shared = False
    insert = staticmethod(sqlite.insert)
    # Locking at once makes another process wait here rather than fail halfway.
    begin_writing = "BEGIN IMMEDIATE"
    begin_snapshot = "BEGIN"

    def __init__(self, path: Path) -> None:
        create_file(path)
        self._path = path
        self.engines = self.writer, self.readers = self._engine(1), self._engine(_READERS)

    def _engine(self, pool_size: int) -> AsyncEngine:
        async def connect() -> aiosqlite.Connection:
            return await _Connection(self._path)

        return create_async_engine(
            sa.URL.create("sqlite+aiosqlite", database=str(self._path)),
            async_creator=connect,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=120,
            hide_parameters=True,
        )

    async def execute(
        self, connection: AsyncConnection, statement: sa.Executable, values: Any
    ) -> sa.CursorResult[Any]:
        driver = _driver(connection)
        # A write cannot be interrupted, so those that may be long start on the thread.
        is_bulk = isinstance(values, list) and len(values) > _QUICK_ROWS
        is_quick_write = (statement.is_insert or statement.is_update) and not is_bulk
        if is_quick_write or statement.is_select:
            driver.deadline = math.inf if is_quick_write else time.monotonic() + _QUICK_SECONDS
            try:
                return await connection.execute(statement, values)
            except OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", 0) != sqlite3.SQLITE_INTERRUPT:
                    raise
            finally:
                driver.deadline = None
        return await connection.execute(statement, values)

    async def scrub(self, connection: AsyncConnection) -> None:
        await connection.exec_driver_sql("INSERT INTO line_terms(line_terms) VALUES ('optimize')")
        await connection.commit()
        # secure_delete would miss the copies that SQLite leaves as it moves rows between pages.
        await connection.exec_driver_sql("VACUUM")
        if await connection.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)")):
            raise Refusal(f"Another program is holding {self._path} open. Close it, and try again.")


def _driver(connection: AsyncConnection) -> _Connection:
    assert connection.sync_connection
    driver = connection.sync_connection.connection.driver_connection
    assert isinstance(driver, _Connection)
    return driver


def create_file(path: Path) -> None:
    """Make sure that a database file exists, is private, and is in WAL mode."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # Switching to WAL ignores the busy timeout, so simultaneous first starts take turns.
    with FileLock(path.parent / "create.lock"):
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")


def blocking_engine(path: Path) -> sa.Engine:
    """For code that runs in threads. One connection, as writers would only wait for each other."""
    create_file(path)
    url = sa.URL.create("sqlite", database=str(path))
    return sa.create_engine(
        url, creator=partial(_connect, path), pool_size=1, max_overflow=0, pool_timeout=120
    )


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False, cached_statements=512)
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA foreign_keys=ON")
    return connection
