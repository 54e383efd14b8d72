"""How imported files were named and encoded, so that they leave as they came."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from context.files.store import File
from context.storage.database import Tx
from context.storage.schema import files, originals, revisions
from context.storage.scope import Scope, in_scopes


@dataclass(frozen=True)
class Original:
    name: str
    digest: str
    file_id: int | None
    version: int | None
    data: bytes | None


_COLUMNS = sa.select(*originals.c["name", "digest", "file_id", "version", "data"])
_JOBS = originals.c.file_id.is_(None)


async def keep(
    tx: Tx, scope: Scope, name: str, digest: str, data: bytes | None, file: File | None = None
) -> None:
    stored = {"file_id": file and file.id, "version": file and file.version}
    await tx.upsert(originals, {**vars(scope), "name": name}, digest=digest, data=data, **stored)


async def standing(tx: Tx, scope: Scope) -> dict[str, Original]:
    """What an owner has imported and not undone, by name."""
    undone = sa.exists().where(
        revisions.c.file_id == originals.c.file_id,
        revisions.c.version == originals.c.version,
        revisions.c.undone,
    )
    rows = await tx.all(_COLUMNS.where(in_scopes(originals, scope), ~undone))
    return {row.name: Original(*row) for row in rows}


async def of_files(tx: Tx, scopes: Collection[Scope]) -> dict[int, Original]:
    """The latest of each file, by its id."""
    query = _COLUMNS.join_from(originals, files).where(in_scopes(files, *scopes))
    rows = await tx.all(query.order_by(originals.c.version, originals.c.id))
    return {row.file_id: Original(*row) for row in rows}


async def of_jobs(tx: Tx, scope: Scope) -> bytes | None:
    row = await tx.first(_COLUMNS.where(in_scopes(originals, scope), _JOBS))
    return row.data if row else None


async def drop_jobs(tx: Tx, scope: Scope) -> None:
    await tx.change(originals.update().where(in_scopes(originals, scope), _JOBS).values(data=None))


async def drop_outdated(tx: Tx, scopes: Collection[Scope]) -> None:
    """The bytes of files that have changed. Digests stay, so a repeat brings nothing back."""
    changed = sa.exists().where(
        in_scopes(files, *scopes),
        files.c.id == originals.c.file_id,
        files.c.version != originals.c.version,
    )
    await tx.change(originals.update().where(changed).values(data=None))
