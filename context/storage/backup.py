"""Makes and checks backups. Each is one SQLite file, whichever database it came from."""

import asyncio
import logging
import os
import sqlite3
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from context.clock import Clock
from context.errors import Refusal
from context.storage import schema
from context.storage.copying import TABLES, copy_all
from context.storage.database import Database, Location
from context.storage.drafts import scratch_file
from context.storage.migrate import known_versions, migrate, stored_version

log = logging.getLogger(__name__)

# SQLite's header has two numbers for an application's use: they hold this mark and a checksum.
_MARK = int.from_bytes(b"Kith")
_HEADER_BYTES = 100
_NOT_COPIED = {"alembic_version", *schema.metadata.tables} - {table.name for table in TABLES}
_PORTABLE: dict[type, sa.types.TypeEngine[Any]] = {
    sa.Integer: sa.BigInteger(),
    sa.JSON: sa.JSON(none_as_null=True),
}


def dated(folder: Path, label: str, now: datetime) -> Path:
    """Name a backup, so that names sort by time."""
    return folder / f"{label}-{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}.db"


@asynccontextmanager
async def as_it_is(location: Location, clock: Clock) -> AsyncIterator[Database]:
    """Open a database without migrating or seeding it."""
    db = Database(location, clock)
    try:
        yield db
    finally:
        await db.close()


async def version_of(db: Database) -> str | None:
    """Return the id of a database's last migration, or None if it is empty."""
    async with db.read() as tx:
        return await tx.connection.run_sync(stored_version)


async def save(source: Database, path: Path) -> None:
    """Back up one moment, in the format it has. Writers carry on, and the file appears whole."""
    with scratch_file(path.parent) as draft:
        if isinstance(source.location, Path):
            await asyncio.to_thread(copy_file, source.location, draft)
        else:
            await _copy_rows(source, draft)
        await asyncio.to_thread(_seal, draft, path)


async def save_before_migration(db: Database, folder: Path | None) -> None:
    """Back up a database that is about to be migrated. Without a folder for that, refuse."""
    if (version := await version_of(db)) in (None, known_versions()[-1]):
        return
    if folder is None:
        raise Refusal("This data is from an older Kithbot. Run `kithbot index` to upgrade it.")
    path = dated(folder, f"format-{version}", db.clock.now())
    await save(db, path)
    log.warning("Upgrading the data. It was backed up first, to %s", path)


def copy_file(source: Path, target: Path) -> None:
    """Copy a SQLite file without its deleted bytes, and without the mark of a backup."""
    target.touch(mode=0o600)
    with closing(_reading(source)) as connection:
        connection.execute("PRAGMA secure_delete=ON")
        connection.execute("VACUUM INTO ?", [str(target)])
    with closing(sqlite3.connect(target)) as connection:
        connection.execute("PRAGMA application_id=0")


async def _copy_rows(source: Database, path: Path) -> None:
    version = await version_of(source)
    async with as_it_is(path, source.clock) as target:
        async with target.write() as tx:
            await tx.connection.run_sync(migrate, version)
            tables = await tx.connection.run_sync(_tables)
        await copy_all(source, target, tables=tables)


def _tables(connection: sa.Connection) -> list[sa.Table]:
    """Read the tables from the database: before a migration, they differ from `schema`."""
    found = sa.MetaData()
    # Triggers fill the full-text tables.
    found.reflect(
        connection, only=lambda name, _: name not in _NOT_COPIED and "line_terms" not in name
    )
    counted = sa.text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
    for name in connection.scalars(counted):
        found.tables[name].dialect_options["sqlite"]["autoincrement"] = True
    for column in (column for table in found.tables.values() for column in table.c):
        kind = column.type.as_generic()
        column.type = _PORTABLE.get(type(kind), kind)
    return found.sorted_tables


def _seal(draft: Path, path: Path) -> None:
    """Mark a draft as a backup, add its checksum, verify it, and move it into place."""
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")
        connection.execute(f"PRAGMA application_id={_MARK}")
        connection.execute(f"PRAGMA user_version={_checksum(draft)}")
    # A damaged database must not pass for a good backup.
    verify(draft, name="The database")
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(path)


def verify(path: Path, name: str = "") -> None:
    """Refuse a file unless it is sound data that this release can read. A kithbot.db will do."""
    name = name or str(path)
    engine = sa.create_engine("sqlite://", creator=lambda: _reading(path), poolclass=sa.NullPool)
    try:
        with engine.connect() as connection:
            if not stored_version(connection):
                raise Refusal(f"{name} is not a Kithbot backup.")
            fault = _fault(connection, path)
    except sa.exc.DBAPIError as error:
        if getattr(error.orig, "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB:
            raise Refusal(f"{name} is not a Kithbot backup. If it is packed, unpack it.") from None
        fault = str(error.orig)
    if fault:
        raise Refusal(f"{name} is damaged ({' '.join(fault.split())}). Use an earlier backup.")


def _fault(connection: sa.Connection, path: Path) -> str:
    def pragma(name: str) -> object:
        return connection.exec_driver_sql(f"PRAGMA {name}").scalar()

    if pragma("application_id") == _MARK and pragma("user_version") != _checksum(path):
        return "it has changed since it was made"
    if (verdict := pragma("integrity_check(1)")) != "ok":
        return str(verdict)
    orphans_in = pragma("foreign_key_check")
    return f"rows of {orphans_in} belong to nothing" if orphans_in else ""


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    # The header's numbers are signed.
    return total >> 1


def _reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=30)
