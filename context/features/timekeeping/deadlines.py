"""Brings forward the stored times that were planned while the clock was fast."""

from datetime import timedelta

import sqlalchemy as sa

from context.storage import schema
from context.storage.database import Tx

_DEADLINES = (
    (schema.scheduled_jobs.c.due_at, sa.true()),
    (schema.outbox.c.due_at, schema.outbox.c.state != "sent"),
    (schema.link_codes.c.expires_at, sa.true()),
    (schema.passes.c.until, sa.true()),
)


async def bring_forward(tx: Tx, step: timedelta) -> None:
    """Move due times and expiries back by as much as the clock has just gone back.

    Those that are nearer to the new time than to the old were planned by the right clock, and stay.
    """
    for column, matters in _DEADLINES:
        (key,) = column.table.primary_key
        rows = await tx.all(sa.select(key, column).where(matters, column > tx.now + step / 2))
        if moved := [{"row": row[0], "at": max(row[1] - step, tx.now)} for row in rows]:
            theirs = sa.update(column.table).where(key == sa.bindparam("row"))
            await tx.change(theirs.values({column: sa.bindparam("at")}), moved)
