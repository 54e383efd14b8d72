"""References to rooms' lines, which a message stores in place of a copy.

The lines are read again for each request. So whatever removes or edits one where it was said also
takes it out of every other conversation, as does losing the right to read its room.
"""

import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from context.chat.turns import TurnKind
from context.errors import Refusal
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import conversations, lines, messages, turns
from context.storage.scope import Scope, in_scopes

Excerpt = dict[str, Any]
"""A block of lines, as `Message.excerpts` stores it: see `excerpt`."""

MOST_LINES = 20_000
"""The most that one period may have."""
LABEL_CHARS, LINK_CHARS = 14, 110
"""About what a line's time adds to it, and what its room, date and link add."""
_IDS_AT_ONCE = 512
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Line:
    """A line of a room's transcript or memory. The last fields are those of its message, if any."""

    id: int
    room_id: int
    path: str
    text: str
    day: date | None
    turn_id: int | None
    kind: str | None
    sent_at: datetime | None
    chat: str | None
    thread: str | None
    event_key: str | None

    @property
    def message_id(self) -> str:
        """The platform's id for the message that began its turn."""
        return (self.event_key or "").rpartition(" ")[2]

    @property
    def is_from_app(self) -> bool:
        return self.kind == TurnKind.APP

    @property
    def checksum(self) -> int:
        """Tells this line from another that takes its id, and is too short to tell its words."""
        words = self.text.partition(": ")[2] if self.turn_id else self.text
        return zlib.crc32(words.encode()) & 0xFFFF


_LINES = Prepared(
    sa.select(
        *lines.c["id", "owner_id", "path", "text", "day", "turn_id"],
        *turns.c["kind", "sent_at"],
        *conversations.c["chat", "thread"],
        messages.c.event_key,
    )
    .select_from(lines)
    .outerjoin(turns, turns.c.id == lines.c.turn_id)
    .outerjoin(conversations, conversations.c.id == turns.c.conversation_id)
    .outerjoin(messages, (messages.c.turn_id == turns.c.id) & (messages.c.step == 0))
    .where(lines.c.id.in_(sa.bindparam("ids")), lines.c.agent_id + 0 == sa.bindparam("agent"))
)


async def load(
    tx: Tx, agent_id: int, room_ids: Collection[int], line_ids: Sequence[int]
) -> list[Line]:
    """Load those of these lines that are in these rooms, in the order given."""
    found: dict[int, Line] = {}
    for start in range(0, len(line_ids), _IDS_AT_ONCE):
        values = {"ids": line_ids[start : start + _IDS_AT_ONCE], "agent": agent_id}
        found |= {row[0]: Line(*row) for row in await tx.all(_LINES, values) if row[1] in room_ids}
    return [found[line_id] for line_id in line_ids if line_id in found]


def excerpt(name: str, shown: Sequence[Line], *, is_period: bool = False, links: bool) -> Excerpt:
    """Refer to some lines as a block with this name. A period is one room's messages, in order."""
    extra = LABEL_CHARS + LINK_CHARS * links
    return {
        "name": name,
        "lines": [[line.id, line.checksum] for line in shown],
        "is_period": is_period,
        "links": links,
        "chars": sum(len(line.text) + extra for line in shown),
    }


def line_ids(excerpts: Iterable[Excerpt]) -> list[int]:
    return list(dict.fromkeys(line_id for each in excerpts for line_id, _ in each["lines"]))


def standing(stored: Excerpt, loaded: Mapping[int, Line]) -> list[Line]:
    """Pick an excerpt's lines from those loaded, without any that have changed."""
    return [
        line
        for line_id, checksum in stored["lines"]
        if (line := loaded.get(line_id)) and line.checksum == checksum
    ]


async def pages(
    tx: Tx, room: Scope, since: datetime, until: datetime, page_chars: int
) -> list[list[int]]:
    """Return the line ids of a room's messages in a period, in order, in pages of whole turns."""
    # A line's day is by its room's time zone.
    days = lines.c.day.between((since - _DAY).date(), (until + _DAY).date())
    query = (
        sa.select(turns.c.id, lines.c.id, sa.func.length(lines.c.text))
        .join_from(lines, turns, turns.c.id == lines.c.turn_id)
        .where(in_scopes(lines, room), days, turns.c.sent_at >= since, turns.c.sent_at < until)
        .order_by(turns.c.sent_at, turns.c.id, lines.c.id)
    )
    if len(rows := await tx.all(query.limit(MOST_LINES + 1))) > MOST_LINES:
        raise Refusal(f"That period has over {MOST_LINES:,} lines. Ask for a shorter one.")
    found: list[list[int]] = []
    used = page_chars
    for _, group in groupby(rows, lambda row: row[0]):
        turn = list(group)
        size = sum(row[2] + LABEL_CHARS for row in turn)
        if used + size > page_chars:
            found.append([])
            used = 0
        found[-1] += [row[1] for row in turn]
        used += size
    return found


async def latest(tx: Tx, room: Scope, count: int) -> list[int]:
    """Return the ids of a room's newest transcript lines, newest first."""
    said = sa.select(lines.c.id).where(in_scopes(lines, room), lines.c.turn_id.is_not(None))
    order = lines.c.day.desc(), lines.c.turn_id.desc(), lines.c.id.desc()
    return [row.id for row in await tx.all(said.order_by(*order).limit(count))]
