"""Records how imported files were named and encoded, so that they are exported as they came."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from context.files.store import File
from context.storage.database import Tx
from context.storage.schema import files, originals, revisions
from context.storage.scope import Scope, in_scopes


@dataclass(frozen=True)
class Original:
    """The record of one imported file. The list of timed jobs has no `file_id`.

    `data` has its bytes if they differ from its text in UTF-8, and applies only while the file is
    at `version`.
    """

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
    """Record an imported file, replacing any earlier record of that name."""
    stored = {"file_id": file and file.id, "version": file and file.version}
    await tx.upsert(originals, {**vars(scope), "name": name}, digest=digest, data=data, **stored)


async def standing(
    tx: Tx, scope: Scope, only: Collection[str] | None = None
) -> dict[str, Original]:
    """Return what an owner has imported and not undone, by name, or `only` these names."""
    undone = sa.exists().where(
        revisions.c.file_id == originals.c.file_id,
        revisions.c.version == originals.c.version,
        revisions.c.undone,
    )
    query = _COLUMNS.where(in_scopes(originals, scope), ~undone)
    rows = await tx.all(query if only is None else query.where(originals.c.name.in_(only)))
    return {row.name: Original(*row) for row in rows}


async def of_files(tx: Tx, scopes: Collection[Scope]) -> dict[int, Original]:
    """Return the latest record of each imported file in these scopes, by file id."""
    query = _COLUMNS.join_from(originals, files).where(in_scopes(files, *scopes))
    rows = await tx.all(query.order_by(originals.c.version, originals.c.id))
    return {row.file_id: Original(*row) for row in rows}


async def of_jobs(tx: Tx, scope: Scope) -> bytes | None:
    """Return the imported list of timed jobs, if its bytes were kept."""
    row = await tx.first(_COLUMNS.where(in_scopes(originals, scope), _JOBS))
    return row.data if row else None


async def drop_outdated(tx: Tx, scopes: Collection[Scope]) -> None:
    """Delete the original bytes of files that have changed.

    Their digests stay, so that importing the folder again brings nothing back.
    """
    changed = sa.exists().where(
        in_scopes(files, *scopes),
        files.c.id == originals.c.file_id,
        files.c.version != originals.c.version,
    )
    await tx.change(originals.update().where(changed).values(data=None))
