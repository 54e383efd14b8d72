"""Puts a backup in a database's place. Whatever was there is kept in the folder of backups."""

import asyncio
import shutil
from pathlib import Path

import sqlalchemy as sa

from context.clock import Clock
from context.errors import Refusal
from context.storage import backup, drafts
from context.storage.copying import copy_all
from context.storage.database import Database, Location, shown
from context.storage.schema import leases

_SQLITE_FILES = ("", "-wal", "-shm")


async def is_occupied(location: Location, clock: Clock) -> bool:
    """Whether a location holds data. A SQLite file is not opened, since it may be damaged."""
    if isinstance(location, Path):
        return location.exists()
    async with backup.as_it_is(location, clock) as db:
        try:
            return await backup.version_of(db) is not None
        except Refusal:
            raise Refusal(
                f"{shown(location)} holds data from a newer Kithbot, which this release cannot "
                "keep a copy of. Set KITHBOT_DATABASE_URL to an empty database, and restore there."
            ) from None


async def has_workers(location: Location, clock: Clock) -> bool:
    """Whether any worker holds a lease on this Postgres database."""
    if isinstance(location, Path) or not await is_occupied(location, clock):
        return False
    in_force = leases.c.until > sa.func.timezone("utc", sa.func.now())
    async with backup.as_it_is(location, clock) as db, db.read() as tx:
        return bool(await tx.first(sa.select(leases.c.name).where(in_force)))


async def restore(file: Path, location: Location, folder: Path, clock: Clock) -> Path | None:
    """Restore a verified backup, and return where the replaced data is, if there was any."""
    kept = backup.dated(folder, "replaced", clock.now())
    occupied = await is_occupied(location, clock)
    with drafts.scratch_file(location.parent if isinstance(location, Path) else folder) as draft:
        await asyncio.to_thread(backup.copy_file, file, draft)
        async with backup.as_it_is(draft, clock) as source:
            await source.open()
            if not isinstance(location, Path):
                await _copy_rows(source, location, kept if occupied else None)
        if isinstance(location, Path):
            _swap(draft, location, kept)
    return kept if occupied else None


async def _copy_rows(source: Database, url: str, kept: Path | None) -> None:
    async with backup.as_it_is(url, source.clock) as target:
        if kept:
            await backup.save(target, kept)
        await target.open()
        await copy_all(source, target)


def _swap(draft: Path, location: Path, kept: Path) -> None:
    """Move the old database to `kept`, and the draft into its place.

    The old log goes too, even without its database: SQLite would apply it to the new one.
    """
    kept.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    for suffix in _SQLITE_FILES:
        if (old := Path(f"{location}{suffix}")).exists():
            shutil.move(old, f"{kept}{suffix}")
    draft.replace(location)
