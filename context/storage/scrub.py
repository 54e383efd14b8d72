"""Clears what was deleted from the bytes of the database's files."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

from context.errors import Refusal
from context.storage.database import Database
from context.storage.schema import metadata

_PATIENCE_SECONDS = 30


async def scrub(db: Database) -> None:
    """Return once nothing that was deleted before the call is left in the files."""
    if isinstance(db.location, Path):
        await asyncio.to_thread(_rewrite, db.location)
    else:
        async with db.read() as tx:
            await tx.connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(metadata.tables)}")


def _rewrite(path: Path) -> None:
    with closing(sqlite3.connect(path, _PATIENCE_SECONDS, isolation_level=None)) as connection:
        connection.execute("INSERT INTO line_terms(line_terms) VALUES ('optimize')")
        # secure_delete would miss the copies left as SQLite moves rows between pages.
        connection.execute("VACUUM")
        is_busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    if is_busy:
        raise Refusal(f"Another program is holding {path} open. Close it, and try again.")
