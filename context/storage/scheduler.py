"""Stores scheduled jobs: work that is due at some time, such as a note or a distillation.

A job is identified by its name and the id of the row that it works on.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa

from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import scheduled_jobs

ANYONE = ""
"""The account of a job that any process may run."""
_LONGEST_WAIT = timedelta(hours=6)
_DUE = Prepared(
    sa.select(scheduled_jobs.c.row_id)
    .where(
        scheduled_jobs.c.name == sa.bindparam("name"), scheduled_jobs.c.due_at <= sa.bindparam("by")
    )
    .where(scheduled_jobs.c.account.in_(sa.bindparam("accounts")))
    .order_by(scheduled_jobs.c.due_at)
    .limit(sa.bindparam("limit"))
)
_MOST_DUE = 2_000


def _named(name: str, row_id: int | sa.BindParameter[int]) -> sa.ColumnElement[bool]:
    return sa.and_(scheduled_jobs.c.name == name, scheduled_jobs.c.row_id == row_id)


async def plan(tx: Tx, name: str, row_id: int, account: str, due_at: datetime) -> bool:
    """Schedule a job for the process that serves this account. False if it already is scheduled."""
    row = {"name": name, "row_id": row_id, "account": account, "due_at": due_at}
    return bool(await tx.insert_absent(scheduled_jobs, [row]))


async def replan(tx: Tx, name: str, row_id: int, account: str, due_at: datetime) -> None:
    """Schedule a job, replacing any earlier time and count of failures."""
    await tx.upsert(
        scheduled_jobs, {"name": name, "row_id": row_id}, account=account, due_at=due_at, failures=0
    )


async def hasten(tx: Tx, name: str, row_id: int, due_at: datetime) -> None:
    """Make a job due by this time at the latest, unless it is backing off after a failure."""
    await plan(tx, name, row_id, ANYONE, due_at)
    later = scheduled_jobs.update().where(_named(name, row_id), scheduled_jobs.c.due_at > due_at)
    await tx.change(later.where(scheduled_jobs.c.failures == 0).values(due_at=due_at))


async def replan_many(tx: Tx, name: str, due_at: Mapping[int, datetime]) -> None:
    """Do as `replan` does for several rows, each at its own time, for any process to run."""
    rows = [
        {"name": name, "row_id": row_id, "account": ANYONE, "due_at": at}
        for row_id, at in due_at.items()
    ]
    if rows:
        await tx.change(
            scheduled_jobs.delete().where(_named(name, sa.bindparam("row"))),
            [{"row": row_id} for row_id in due_at],
        )
        await tx.change(scheduled_jobs.insert(), rows)


async def due(
    tx: Tx, name: str, accounts: Collection[str], by: datetime, limit: int = _MOST_DUE
) -> list[int]:
    """List the rows whose job is due by a time, for these accounts or any, most overdue first."""
    values = {"name": name, "by": by, "accounts": [*accounts, ANYONE], "limit": limit}
    return [row.row_id for row in await tx.all(_DUE, values)]


async def is_due(tx: Tx, name: str, row_id: int) -> bool:
    query = sa.select(scheduled_jobs.c.id).where(
        _named(name, row_id), scheduled_jobs.c.due_at <= tx.now
    )
    return bool(await tx.first(query))


async def finish(tx: Tx, name: str, row_id: int) -> None:
    """Remove a job from the schedule."""
    await tx.change(scheduled_jobs.delete().where(_named(name, row_id)))


async def account_of(tx: Tx, name: str, row_id: int) -> str:
    """Return the account that a job was scheduled for."""
    row = await tx.first(sa.select(scheduled_jobs.c.account).where(_named(name, row_id)))
    return str(row.account) if row else ANYONE


async def failures_of(tx: Tx, name: str, row_id: int) -> int:
    """Count how often a job has failed since it was planned."""
    row = await tx.first(sa.select(scheduled_jobs.c.failures).where(_named(name, row_id)))
    return int(row.failures) if row else 0


async def postpone(tx: Tx, name: str, row_id: int) -> timedelta:
    """Put a job off after a failure, and return the wait, which doubles each time."""
    failures = await failures_of(tx, name, row_id)
    wait = min(timedelta(minutes=2 ** min(failures, 9)), _LONGEST_WAIT)
    later = {"due_at": tx.now + wait, "failures": failures + 1}
    await tx.change(scheduled_jobs.update().where(_named(name, row_id)).values(later))
    return wait
