"""Works out the terms of index lines: at once for a little text, and afterwards for a lot.

Finding terms is the slow part of indexing, and must not keep other writers waiting. So a long text
is stored in the index without them, and `catch_up` adds them in short transactions.
"""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from context.people.owners import Kind
from context.search.terms import (
    passage_terms,
    room_prefix,
    room_tokens,
    terms_of,
    token_prefix,
    tokens,
)
from context.storage import meta, paths, scheduler
from context.storage.database import Database, Row, Tx
from context.storage.prepared import Prepared
from context.storage.schema import lines, owners, scheduled_jobs, vectors
from context.storage.scope import Scope

JOB_NAME = "keywords"
"""Its row is the id of a line. That line, and later ones of its source, may lack their terms."""
REVISING = "revise keywords"
"""The job that an upgrade schedules when terms have changed, and the key of how far it has got."""
POSITION_BITS = 24
"""A line's id is its source, and then this many bits for its position there."""
_PENDING = "-"
"""Stands in for a line's terms, and matches no search."""
_END = 2**63 - 1
_CHARS_AT_ONCE = 10_000
_LINES_AT_ONCE = 200

Line = dict[str, Any]
"""A row of `lines`."""


_ROOMS = Prepared(
    sa.select(owners.c.id).where(owners.c.id.in_(sa.bindparam("ids")), owners.c.kind == Kind.ROOM)
)


async def _rooms_among(tx: Tx, rows: Sequence[Line]) -> set[int]:
    """Return the ids of these lines' owners that are rooms."""
    ids = list({row["owner_id"] for row in rows})
    return {row[0] for row in await tx.all(_ROOMS, {"ids": ids})} if ids else set()


def _is_shared(line: Line, rooms: Collection[int]) -> bool:
    """Whether a line is of a room's transcripts or memory, which other chats may search."""
    is_record = bool(line.get("turn_id")) or paths.is_memory(line["path"])
    return is_record and line["owner_id"] in rooms


def _terms(line: Line, rooms: Collection[int]) -> str:
    read = passage_terms if paths.is_knowledge(line["path"]) else terms_of
    scope, terms = Scope(line["agent_id"], line["owner_id"]), read(line["text"], line["section"])
    shared = room_tokens(scope.agent_id, terms) if _is_shared(line, rooms) else []
    return " ".join([*tokens(scope, terms), *shared])


def _size(line: Line) -> int:
    return len(line["text"]) + len(line["section"])


async def insert(tx: Tx, rows: Sequence[Line], *, later: bool = False) -> None:
    """Store lines, given in order of id, and see to the terms of those that have none."""
    rooms = await _rooms_among(tx, rows)
    lacking = [row for row in rows if "terms" not in row or _is_stale(row, rooms)]
    later = later or len(lacking) > _LINES_AT_ONCE or sum(map(_size, lacking)) > _CHARS_AT_ONCE
    for row in lacking:
        row["terms"] = _PENDING if later else _terms(row, rooms)
    await tx.insert_all(lines, list(rows))
    if later:
        firsts = {row["id"] >> POSITION_BITS: row["id"] for row in reversed(lacking)}
        await plan(tx, firsts.values())


async def plan(tx: Tx, first_ids: Collection[int]) -> None:
    """Have the terms checked from each of these lines to the end of its source."""
    # This makes new rows, so a run that is under way does not take them for finished.
    await scheduler.replan_many(tx, JOB_NAME, dict.fromkeys(first_ids, tx.now))


_DUE_JOB = (
    sa.select(*scheduled_jobs.c["id", "row_id"])
    .filter_by(name=JOB_NAME)
    .where((scheduled_jobs.c.failures == 0) | (scheduled_jobs.c.due_at <= sa.bindparam("now")))
    .limit(1)
)
_OLDEST_JOB = Prepared(_DUE_JOB.order_by(scheduled_jobs.c.id))
_NEWEST_JOB = Prepared(_DUE_JOB.order_by(scheduled_jobs.c.id.desc()))


async def next_job(tx: Tx, *, oldest: bool = False) -> Row | None:
    """Return a job that is due: by default the newest, so that no message waits for an import."""
    return await tx.first(_OLDEST_JOB if oldest else _NEWEST_JOB, {"now": tx.now})


async def catch_up(db: Database) -> None:
    """Add all the terms that are missing. A running bot does the same from the other end."""
    while True:
        async with db.read() as tx:
            job = await next_job(tx, oldest=True)
        if not job:
            return
        await carry_out(db, job)


async def carry_out(db: Database, job: Row) -> None:
    """Add the missing terms of one source, a few lines at a time, and remove its job."""
    start, stop = job.row_id, ((job.row_id >> POSITION_BITS) + 1) << POSITION_BITS
    while start < stop:
        found, end = await _next_terms(db, start, stop)
        if found or end == stop:
            async with db.write() as tx:
                await _save(tx, start, end, found)
                if end == stop:
                    await tx.change(scheduled_jobs.delete().where(scheduled_jobs.c.id == job.id))
        start = end
        # The lock is free while terms are worked out, so only this process's tasks need a turn.
        await asyncio.sleep(0)


async def revise_some(db: Database) -> None:
    """Take one step through the whole index, renewing the terms that an earlier release found."""
    async with db.read() as tx:
        start = int(await meta.get(tx, REVISING) or 0)
    found, end = await _next_terms(db, start, _END)
    async with db.write() as tx:
        await _save(tx, start, end, found)
        await meta.put(tx, REVISING, str(end % _END))
        if end == _END:
            await scheduler.finish(tx, REVISING, 0)


async def _next_terms(
    db: Database, start: int, stop: int
) -> tuple[dict[tuple[object, ...], str], int]:
    """Work out what the next batch of lines lacks. Also returns where the batch after it starts."""
    async with db.read() as tx:
        batch, end = await _next_lines(tx, start, stop)
        rooms = await _rooms_among(tx, batch)
    return {_identity(each): _terms(each, rooms) for each in batch if _is_stale(each, rooms)}, end


async def _next_lines(tx: Tx, start: int, stop: int) -> tuple[list[Line], int]:
    """Return a batch of lines, and the id at which the next batch starts."""
    query = sa.select(lines).where(lines.c.id.between(start, stop - 1)).order_by(lines.c.id)
    rows = [row._asdict() for row in await tx.all(query.limit(_LINES_AT_ONCE + 1))]
    size = 0
    for count, row in enumerate(rows):
        if count == _LINES_AT_ONCE or size > _CHARS_AT_ONCE:
            return rows[:count], row["id"]
        size += _size(row)
    return rows, stop


def _is_stale(line: Line, rooms: Collection[int]) -> bool:
    """Whether a line's terms are still to be found, an earlier owner's or an earlier release's."""
    terms, scope = line["terms"], Scope(line["agent_id"], line["owner_id"])
    lacks_shared = _is_shared(line, rooms) and f" {room_prefix(scope.agent_id)}" not in terms
    return bool(terms) and (lacks_shared or not terms.startswith(token_prefix(scope)))


def _identity(line: Line) -> tuple[object, ...]:
    return line["id"], line["owner_id"], line["text"], line["section"]


async def _save(tx: Tx, start: int, end: int, found: dict[tuple[object, ...], str]) -> None:
    """Store terms, except for lines that have changed or gone since they were read."""
    if not found:
        return
    query = sa.select(lines, vectors.c.vector).outerjoin_from(lines, vectors)
    query = query.where(lines.c.id.between(start, end - 1)).order_by(lines.c.id)
    rows, carried = [], []
    for stored in await tx.all(query.limit(_LINES_AT_ONCE)):
        line = stored._asdict()
        vector = line.pop("vector")
        if found.get(_identity(line), line["terms"]) != line["terms"]:
            rows.append(line | {"terms": found[_identity(line)]})
            scope = {"agent_id": line["agent_id"], "owner_id": line["owner_id"]}
            carried += [{**scope, "line_id": line["id"], "vector": vector}] if vector else []
    # SQLite's full-text table follows inserts and deletes, and not updates.
    await tx.change(lines.delete().where(lines.c.id.in_([row["id"] for row in rows])))
    await tx.insert_all(lines, rows)
    await tx.insert_all(vectors, carried)
