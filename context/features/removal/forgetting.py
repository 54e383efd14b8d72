"""Finds and removes the lines that match a phrase, wherever one audience's words are kept.

Rows are read a batch at a time and matched in a thread, and are changed in short transactions. A
request stays stored until it has been carried out, and can be begun again at any point.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

import sqlalchemy as sa

from context.chat import backfills, conversations
from context.chat.outbox import OutboxMessage
from context.chat.turns import State, Turn, audiences_of
from context.features.removal import copies, stores
from context.features.removal.phrase import Phrase
from context.features.removal.stores.base import Mark, Store, Target
from context.people import agents, owners
from context.storage import paths, schema, scrub
from context.storage.database import Database, Row, Tx
from context.storage.schema import files, forgettings, messages, projects, revisions, turns
from context.storage.scope import Scope, in_scopes
from context.workspace.workspace import Workspace

_MOST_PASSES = 4
_MOST_CATCH_UPS = 20
_FEW_MESSAGES = 50
_ROWS_CHANGED_AT_ONCE = 20
_HOLD_SECONDS = 0.02

_Opener = Callable[[], AbstractAsyncContextManager[Tx]]
"""Opens a transaction, or lends the one that is open."""
Report = Callable[[Tx, OutboxMessage, Sequence[str]], Awaitable[None]]
"""Takes the last transaction, an empty reply to the request, and the places where words remain."""


@dataclass(frozen=True)
class Match:
    """A line that would be forgotten, and a description of where it is."""

    where: str
    line: str


async def find(db: Database, workspace: Workspace, phrase: Phrase) -> list[Match]:
    """List each distinct matching line."""
    zone = workspace.owner.zone(db.clock)
    target = Target(phrase, workspace.scope, workspace.scopes, zone, with_team=workspace.edits_team)
    found: dict[str, Match] = {}

    def note(store: Store, rows: list[Row]) -> None:
        for where, text in (each for row in rows for each in store.texts(target, row)):
            for line in map(str.strip, phrase.lines_in(text)):
                found.setdefault(line, Match(where, line))

    for store in stores.SHOWN:
        async for rows in _dirty(db.read, target, store, None, later=False):
            await asyncio.to_thread(note, store, rows)
    return list(found.values())


async def request(tx: Tx, workspace: Workspace, turn: Turn, text: str) -> int:
    """Store what the speaker of this turn has agreed to forget, and return the request's id."""
    await backfills.end(tx, workspace.owner)
    project_ids = [project.id for project in workspace.projects]
    row = await tx.insert(
        forgettings,
        conversation_id=turn.conversation_id,
        turn_id=turn.id,
        author_id=turn.speaker_id,
        reply_to=turn.reply_to,
        text=text,
        project_ids=[*project_ids, *[workspace.agent.id] * workspace.edits_team],
        affected_ids=project_ids,
    )
    return int(row.id)


async def unfinished(tx: Tx) -> list[int]:
    """List the ids of the requests that have not been carried out."""
    return [row.id for row in await tx.all(sa.select(forgettings.c.id))]


async def carry_out(db: Database, request_id: int, report: Report) -> None:
    """Remove the matching lines, check that they are gone, delete the request and report.

    If two runs meet, only one reports.
    """
    async with db.read() as tx:
        asked = await tx.first(sa.select(forgettings).where(forgettings.c.id == request_id))
        if not asked or not (chat := await conversations.find(tx, asked.conversation_id)):
            return
        affected = {chat.owner_id, *asked.affected_ids}
        if (await agents.by_id(tx, chat.agent_id)).options.profiles_in_rooms:
            # Rooms were shown their profile, and reasoning about it outlasts the prefix with it.
            affected |= await audiences_of(tx, chat.owner_id)
    project_ids = [each for each in asked.project_ids if each != chat.agent_id]
    scopes = [chat.scope, *(Scope(chat.agent_id, each) for each in project_ids)]
    target = Target(
        Phrase(asked.text),
        chat.scope,
        scopes,
        db.clock.zone,
        asked.author_id,
        affected,
        with_team=chat.agent_id in asked.project_ids,
    )
    reply = OutboxMessage(chat.place, "", chat.owner_id, asked.reply_to, turn_id=asked.turn_id)

    async def finish(tx: Tx, left: Sequence[str]) -> None:
        if await tx.change(forgettings.delete().filter_by(id=request_id)):
            await report(tx, reply, left)

    await _Removal(db, target, request_id).run(finish)


async def remove(db: Database, workspace: Workspace, phrase: Phrase) -> list[str]:
    """Remove the matching lines for an operator, who waits. Lists where the words remain."""
    async with db.write() as tx:
        await backfills.end(tx, workspace.owner)
    affected = {workspace.owner.id, *(scope.owner_id for scope in workspace.scopes)}
    target = Target(phrase, workspace.scope, workspace.scopes, db.clock.zone, None, affected)
    return await _Removal(db, target).run(lambda tx, _: scrub.owe(tx))


class _Removal:
    """One run at a removal. It makes passes over the audience's rows until one finds nothing."""

    def __init__(self, db: Database, target: Target, request_id: int | None = None) -> None:
        self._db, self._target, self._request_id = db, target, request_id
        self._purges = 0

    async def run(self, finish: Callable[[Tx, Sequence[str]], Awaitable[None]]) -> list[str]:
        """Return the places where words remain, which `finish` gets in the last transaction."""
        db = self._db
        mark = await self._mark()
        for number in count(1):
            may_repeat = number < _MOST_PASSES
            async with db.read() as tx:
                self._purges = await self._purges_now(tx)
            left = await self._pass(db.read, db.write, mark, later=False)
            if left and may_repeat:
                continue
            left += await _names_with(db, self._target)
            mark = await self._catch_up(mark)
            async with db.write() as tx:
                # Someone has edited an old message, perhaps after it was read.
                if may_repeat and await self._purges_now(tx) != self._purges:
                    continue
                lend = _lending(tx)
                if await self._pass(lend, lend, mark, later=True):
                    left += await self._pass(lend, lend, mark, later=True)
                left = list(dict.fromkeys(left))
                await copies.remove_prefixes(tx, self._target.affected)
                await finish(tx, left)
                break
        return left

    async def _catch_up(self, mark: Mark) -> Mark:
        """Clean what has arrived since a mark, until little is left for the last transaction."""
        for _ in range(_MOST_CATCH_UPS):
            earlier, mark = mark, await self._mark()
            await self._pass(self._db.read, self._db.write, earlier, later=True)
            if mark.message_id - earlier.message_id <= _FEW_MESSAGES:
                break
        return mark

    async def _mark(self) -> Mark:
        # Under the write lock, no row with a lower id is still to be committed.
        async with self._db.write() as tx:
            last = [
                (await tx.all(sa.select(sa.func.max(table.c.id))))[0][0] or 0
                for table in (messages, revisions)
            ]
            unanswered = sa.select(turns.c.id).join(schema.conversations)
            unanswered = unanswered.where(
                turns.c.state == State.OPEN, in_scopes(schema.conversations, self._target.scope)
            )
            return Mark(last[0], last[1], [row.id for row in await tx.all(unanswered)])

    async def _pass(self, read: _Opener, write: _Opener, mark: Mark, *, later: bool) -> list[str]:
        """Clean the rows up to a mark, or since it, and name the stores that had any."""
        target = self._target

        async def scan(store: Store) -> list[int]:
            ids = []
            async for rows in _dirty(read, target, store, mark, later=later):
                ids += [row.id for row in rows]
                async with read() as tx:
                    for path, number in await store.sources(tx, target, rows):
                        target.sources.setdefault(path, set()).add(number)
            return ids

        known = sum(map(len, target.sources.values()))
        found = {store: await scan(store) for store in stores.ALL}
        if sum(map(len, target.sources.values())) > known:
            found[stores.MESSAGES] = await scan(stores.MESSAGES)
        for store, ids in found.items():
            await self._clean(write, store, ids)
        return [store.name for store, ids in found.items() if ids]

    async def _clean(self, write: _Opener, store: Store, ids: Sequence[int]) -> None:
        """Clean rows as they are by now, newest first: a copy must not outlast what leads to it."""
        target, left = self._target, list(ids)
        while left:
            async with write() as tx:
                affected, deadline = len(target.affected), time.monotonic() + _HOLD_SECONDS
                batch = left[-min(_ROWS_CHANGED_AT_ONCE, store.rows_at_once) :]
                rows = {row.id: row for row in await _read(tx, store, batch)}
                for _ in batch:
                    if (row := rows.get(left.pop())) and (changes := store.changes(target, row)):
                        await store.clean(tx, target, row, changes)
                    if time.monotonic() > deadline:
                        break
                if self._request_id and len(target.affected) > affected:
                    await tx.update(forgettings, self._request_id, affected_ids=[*target.affected])
                if not left:
                    # A summary or note that is being written from these rows is now dropped.
                    await owners.count_purge(tx, target.affected)
                    self._purges += 1
            # Writers in other processes only get the lock if they find it free.
            await asyncio.sleep(_HOLD_SECONDS / 2 if left else 0)

    async def _purges_now(self, tx: Tx) -> int:
        return await owners.purges(tx, self._target.scope.owner_id)


def _lending(tx: Tx) -> _Opener:
    return lambda: nullcontext(tx)


async def _dirty(
    read: _Opener, target: Target, store: Store, mark: Mark | None, *, later: bool
) -> AsyncIterator[list[Row]]:
    """Yield, in batches and oldest first, the rows of a store that need cleaning."""
    # One string is far quicker to fetch than a row for each id.
    theirs = store.ids(target, mark, later=later).subquery()
    listing = sa.select(sa.func.aggregate_strings(sa.cast(theirs.c.id, sa.Text), ","))
    async with read() as tx:
        listed = (await tx.all(listing))[0][0]
    if not listed:
        return

    def to_change(rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if store.changes(target, row)]

    ids = await asyncio.to_thread(lambda: sorted(map(int, listed.split(","))))
    for start in range(0, len(ids), store.rows_at_once):
        async with read() as tx:
            rows = await _read(tx, store, ids[start : start + store.rows_at_once])
        if dirty := await asyncio.to_thread(to_change, rows):
            async with read() as tx:
                dirty = await store.confirmed(tx, dirty)
        if dirty:
            yield dirty


async def _read(tx: Tx, store: Store, ids: Sequence[int]) -> Sequence[Row]:
    key = store.table.c.id
    return await tx.all(store.rows().where(key.in_(ids)).order_by(key))


async def _names_with(db: Database, target: Target) -> list[str]:
    """List the kinds of name that have the words. Other things depend on a name, so it stays."""
    owner_ids = [scope.owner_id for scope in target.scopes]
    speakers = sa.select(turns.c.speaker_id).join(schema.conversations)
    speakers = speakers.where(in_scopes(schema.conversations, target.scope))
    people = schema.owners.c.id.in_(speakers) | (schema.owners.c.id == target.scope.owner_id)
    async with db.read() as tx:
        stored = await tx.all(sa.select(files.c.path).where(in_scopes(files, *target.scopes)))
        named = await tx.all(sa.select(projects.c.name).where(projects.c.id.in_(owner_ids)))
        known = await tx.all(sa.select(schema.owners.c.name).where(people))

    def matching() -> list[str]:
        chosen = [row.path for row in stored if not paths.is_standard(row.path)]
        names = {
            "the name of a file": [PurePosixPath(path).stem for path in chosen],
            "the name of a project": [row.name for row in named],
            "a name that the chat platform gives me": [row.name for row in known],
        }
        return [kind for kind, texts in names.items() if any(map(target.phrase.is_in, texts))]

    return await asyncio.to_thread(matching)
