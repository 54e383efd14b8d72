"""A record of what operators did and opened. It holds nobody's words."""

from collections.abc import Sequence

import sqlalchemy as sa

from context.storage.database import Row, Tx
from context.storage.schema import audit

COMMAND_LINE = "command line"


async def record(tx: Tx, actor: str, action: str, subject: str) -> None:
    await tx.insert(audit, actor=actor, action=action, subject=subject, created_at=tx.now)


async def latest(tx: Tx, limit: int, offset: int = 0) -> Sequence[Row]:
    return await tx.all(sa.select(audit).order_by(audit.c.id.desc()).limit(limit).offset(offset))
