"""How much work is waiting, across the whole deployment."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from context.chat.turns import State
from context.storage.database import Tx
from context.storage.schema import outbox, scheduled_jobs, turns


@dataclass(frozen=True)
class Backlog:
    """Counts of waiting work.

    `open_turns` has, for each kind, how many there are and when the oldest was sent. `undelivered`
    is by state, and `failing_jobs` by the scheduled job's name.
    """

    open_turns: dict[str, tuple[int, datetime]]
    undelivered: dict[str, int]
    failing_jobs: dict[str, int]


async def measure(tx: Tx) -> Backlog:
    count = sa.func.count()
    oldest = sa.select(turns.c.kind, count, sa.func.min(turns.c.sent_at))
    oldest = oldest.where(turns.c.state == State.OPEN).group_by(turns.c.kind)
    undelivered = dict.fromkeys(("pending", "failed"), 0)
    unsent = sa.select(outbox.c.state, count).where(outbox.c.state.in_(list(undelivered)))
    failing = (
        sa.select(scheduled_jobs.c.name, count)
        .where(scheduled_jobs.c.failures > 0)
        .group_by(scheduled_jobs.c.name)
    )
    return Backlog(
        {kind: (number, sent_at) for kind, number, sent_at in await tx.all(oldest)},
        undelivered | {row[0]: row[1] for row in await tx.all(unsent.group_by(outbox.c.state))},
        {row[0]: row[1] for row in await tx.all(failing)},
    )
