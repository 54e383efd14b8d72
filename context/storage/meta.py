"""A key-value store for single facts about the whole deployment."""

import sqlalchemy as sa

from context.storage.database import Tx
from context.storage.schema import meta


async def get(tx: Tx, key: str) -> str | None:
    row = await tx.first(sa.select(meta.c.value).where(meta.c.key == key))
    return row.value if row else None


async def put(tx: Tx, key: str, value: str) -> bool:
    """Store a value, and return whether that changed it."""
    if changed := await get(tx, key) != value:
        await tx.upsert(meta, {"key": key}, value=value)
    return changed


async def remove(tx: Tx, key: str) -> None:
    await tx.change(meta.delete().where(meta.c.key == key))
