"""Looks words up in many rooms at once, in a time that does not grow with their number.

A room's lines also have tokens that all of its agent's rooms share. The lines found that way are
narrowed to the readable rooms before anything is weighed, and `lookup.read` checks each again.
"""

import json
import time
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from context.search.dates import Period
from context.search.keywords import POSITION_BITS
from context.search.postings import Postings, as_ids, terms_for, weighed, widened
from context.search.terms import room_tokens
from context.search.vectors import Ids
from context.storage.database import Row, Tx
from context.storage.prepared import Prepared
from context.storage.schema import lines
from context.storage.scope import Scope

_SQLITE_LOOKUP = Prepared(
    sa.text(
        "SELECT (SELECT group_concat(id) FROM (SELECT rowid AS id FROM line_terms "
        "WHERE line_terms MATCH each.value ORDER BY rowid DESC LIMIT :limit)) "
        "FROM json_each(:queries) AS each"
    ).columns(sa.column("ids"))
)
# Adding 0 keeps the planner from walking through everyone's lines in order of id.
_POSTGRES_LOOKUP = Prepared(
    sa.text(
        "SELECT (SELECT string_agg(id::text, ',') FROM (SELECT id FROM lines WHERE "
        "array_to_tsvector(array_remove(string_to_array(terms, ' '), '')) "
        "@@ each.value::tsquery ORDER BY id + 0 DESC LIMIT :limit) AS newest) "
        "FROM json_array_elements_text(CAST(:queries AS json)) "
        "WITH ORDINALITY AS each(value, place) ORDER BY each.place"
    ).columns(sa.column("ids"))
)
_IN_ROOMS = lines.c.owner_id.in_(sa.bindparam("rooms")), lines.c.agent_id == sa.bindparam("agent")
_COUNTS = Prepared(
    sa.select(lines.c.owner_id, sa.func.count()).where(*_IN_ROOMS).group_by(lines.c.owner_id)
)
_DATED = (
    sa.select(lines.c.id)
    .where(*_IN_ROOMS, lines.c.day.between(sa.bindparam("first"), sa.bindparam("last")))
    .limit(sa.bindparam("limit"))
    .subquery()
)
_ON_DAYS = Prepared(sa.select(sa.func.aggregate_strings(sa.cast(_DATED.c.id, sa.Text), ",")))
_OWNERS = Prepared(sa.select(*lines.c["id", "owner_id"]).where(lines.c.id.in_(sa.bindparam("ids"))))
_IDS_AT_ONCE = 512
_COUNT_SECONDS_A_LINE = 0.05
"""How long a room's count is kept, so that a small room's is fresh and a large one's is cheap."""


class RoomIndex:
    """Searches rooms. It remembers who owns each file and conversation, and each room's size."""

    def __init__(self) -> None:
        self._sources: Ids = np.zeros(1, dtype=np.int64)
        self._owners: Ids = np.zeros(1, dtype=np.int64)
        self._counts: dict[Scope, tuple[int, float]] = {}

    async def look_up(
        self,
        tx: Tx,
        rooms: Sequence[Scope],
        words: Sequence[str],
        periods: Sequence[Period],
        *,
        most: int,
    ) -> Postings:
        """Do as `postings.look_up` does, for one agent's rooms.

        Of a word that is in more than `most` lines, those in the newest threads and files count.
        """
        agent_id, room_ids = rooms[0].agent_id, [room.owner_id for room in rooms]
        wanted = list(dict.fromkeys(terms_for(words)))
        values = {"queries": json.dumps(room_tokens(agent_id, wanted)), "limit": most}
        rows = await tx.all(_POSTGRES_LOOKUP if tx.is_postgres else _SQLITE_LOOKUP, values)
        found = {}
        for term, row in zip(wanted, rows, strict=True):
            ids = as_ids(row[0])
            found[term] = ids[np.isin(await self._owners_of(tx, ids), room_ids)] if row[0] else ids
        dated = []
        for each in (periods, widened(periods)):
            values = {"rooms": room_ids, "agent": agent_id, "limit": most // max(len(each), 1)}
            listed = [(await tx.all(_ON_DAYS, values | vars(period)))[0][0] for period in each]
            dated.append(np.unique(as_ids(",".join(filter(None, listed)))))
        return weighed(await self._line_count(tx, rooms), words, found, *dated)

    async def _owners_of(self, tx: Tx, ids: Ids) -> Ids:
        """Return each line's owner, or 0 if it has gone. One line tells for all of its source."""
        sources, first = np.unique(ids >> POSITION_BITS, return_index=True)
        samples = ids[first[self._sources[self._places(sources)] != sources]].tolist()
        learned: list[Row] = []
        for start in range(0, len(samples), _IDS_AT_ONCE):
            learned += await tx.all(_OWNERS, {"ids": samples[start : start + _IDS_AT_ONCE]})
        if learned:
            line_ids, owner_ids = np.array(sorted(map(tuple, learned)), dtype=np.int64).T
            places = self._sources.searchsorted(line_ids >> POSITION_BITS)
            self._sources = np.insert(self._sources, places, line_ids >> POSITION_BITS)
            self._owners = np.insert(self._owners, places, owner_ids)
        places = self._places(ids >> POSITION_BITS)
        return np.where(self._sources[places] == ids >> POSITION_BITS, self._owners[places], 0)

    def _places(self, sources: Ids) -> Ids:
        return self._sources.searchsorted(sources).clip(max=len(self._sources) - 1)

    async def _line_count(self, tx: Tx, rooms: Sequence[Scope]) -> int:
        now = time.monotonic()
        if stale := [room for room in rooms if self._counts.get(room, (0, 0))[1] <= now]:
            values = {"rooms": [room.owner_id for room in stale], "agent": stale[0].agent_id}
            counted = {room_id: count for room_id, count in await tx.all(_COUNTS, values)}  # noqa: C416
            for room in stale:
                count = counted.get(room.owner_id, 0)
                self._counts[room] = count, now + count * _COUNT_SECONDS_A_LINE
        return sum(self._counts[room][0] for room in rooms)
