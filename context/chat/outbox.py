"""Messages waiting for a platform to take them."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from context.chat.conversations import Place
from context.errors import Refusal
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import outbox, tasks

_PENDING = outbox.c.state == "pending"
_FAILED = outbox.c.state == "failed"
_GONE = "That message is no longer among the failed ones."
_PLACE = outbox.c["account", "chat", "thread"]
_PENDING_AT = Prepared(
    sa.select(outbox)
    .where(_PENDING, *(column == sa.bindparam(column.name) for column in _PLACE))
    .order_by(outbox.c.id)
)
_PLACES_DUE = Prepared(
    sa.select(*_PLACE)
    .where(_PENDING, outbox.c.account.in_(sa.bindparam("accounts")))
    .group_by(*_PLACE)
    .having(sa.func.max(outbox.c.due_at) <= sa.bindparam("now"))
)
_COUNT_PART = Prepared(
    outbox.update()
    .where(outbox.c.id == sa.bindparam("message"))
    .values(parts_sent=outbox.c.parts_sent + 1)
)


@dataclass(frozen=True)
class OutboxMessage:
    """Markdown for one place. A button is a label and the command that pressing it sends.

    With no `reply_to`, `under_id` names an earlier letter to reply to instead.
    `replaces_id` makes it an edit of one. A reply to it finds `turn_id`. It takes the place of
    the draft `draft_id`. With `only_for`, nobody but that person may see it.
    """

    place: Place
    text: str
    owner_id: int | None = None
    reply_to: str = ""
    under_id: int | None = None
    replaces_id: int | None = None
    turn_id: int | None = None
    buttons: Sequence[tuple[str, str]] = ()
    file_name: str | None = None
    file_data: bytes | None = None
    draft_id: str = ""
    only_for: str = ""


@dataclass(frozen=True)
class Pending:
    id: int
    key: str
    outgoing: OutboxMessage
    parts_sent: int
    failures: int
    unknown_outcomes: int
    due_at: datetime
    created_at: datetime


async def add(tx: Tx, outgoing: OutboxMessage) -> int:
    values = dict(vars(outgoing))
    place = vars(values.pop("place"))
    stamps = {"key": uuid.uuid4().hex, "due_at": tx.now, "created_at": tx.now}
    return int((await tx.insert(outbox, **values, **place, **stamps)).id)


async def edit(tx: Tx, outbox_id: int, text: str, wait: timedelta) -> Place | None:
    """Change a letter, within `wait`. Only the newest of several changes is sent."""
    if not (row := await tx.first(sa.select(outbox).where(outbox.c.id == outbox_id))):
        return None
    # A lane of its own, so that an edit that waits holds up no reply.
    lane = Place(row.account, row.chat, f"edits of {outbox_id}")
    stale = outbox.delete().filter_by(**vars(lane)).where(_PENDING).returning(outbox.c.due_at)
    due_at = min([tx.now + wait, *(each.due_at for each in await tx.all(stale))])
    edit_id = await add(tx, OutboxMessage(lane, text, row.owner_id, replaces_id=outbox_id))
    await tx.update(outbox, edit_id, due_at=due_at)
    return lane


async def is_pending(tx: Tx, outbox_id: int) -> bool:
    return bool(await tx.first(sa.select(outbox.c.id).where(outbox.c.id == outbox_id, _PENDING)))


async def hold(tx: Tx, outgoing: OutboxMessage) -> None:
    """Store a letter that must not go until it is released."""
    await tx.update(outbox, await add(tx, outgoing), state="held")


async def held(tx: Tx) -> list[int]:
    return [row.id for row in await tx.all(sa.select(outbox.c.id).where(outbox.c.state == "held"))]


async def release(tx: Tx, outbox_ids: Collection[int]) -> set[Place]:
    theirs = outbox.update().where(outbox.c.id.in_(outbox_ids), outbox.c.state == "held")
    released = theirs.values(state="pending").returning(*_PLACE)
    return {Place(*row) for row in await tx.all(released)}


async def pending_at(tx: Tx, place: Place) -> list[Pending]:
    """What waits for one place, in the order it must go."""
    rows = await tx.all(_PENDING_AT, vars(place))
    return [
        Pending(
            row.id,
            row.key,
            OutboxMessage(
                place,
                row.text,
                row.owner_id,
                row.reply_to,
                row.under_id,
                row.replaces_id,
                row.turn_id,
                row.buttons or (),
                row.file_name,
                row.file_data,
                row.draft_id,
                row.only_for,
            ),
            row.parts_sent,
            row.failures,
            row.unknown_outcomes,
            row.due_at,
            row.created_at,
        )
        for row in rows
    ]


async def places_due(tx: Tx, accounts: Collection[str]) -> list[Place]:
    """Places with something to send, and nothing postponed ahead of it."""
    rows = await tx.all(_PLACES_DUE, {"accounts": list(accounts), "now": tx.now})
    return [Place(*row) for row in rows]


async def platform_id(tx: Tx, outbox_id: int) -> str:
    """The platform's id for a letter; empty if it was never delivered."""
    row = await tx.first(sa.select(outbox.c.platform_id).where(outbox.c.id == outbox_id))
    return row.platform_id if row else ""


async def record_part(tx: Tx, pending: Pending, sent_id: str, *, last: bool) -> None:
    done = {"state": "sent", "text": "", "buttons": None, "file_data": None} if last else {}
    progress = {"message": pending.id, "platform_id": sent_id, "unknown_outcomes": 0}
    await tx.change(_COUNT_PART, {**progress, **done})


async def postpone(tx: Tx, pending: Pending, until: datetime, *, outcome_unknown: bool) -> None:
    await tx.update(
        outbox,
        pending.id,
        due_at=until,
        failures=pending.failures + 1,
        unknown_outcomes=pending.unknown_outcomes + outcome_unknown,
    )


async def give_up(tx: Tx, pending: Pending, trouble: str) -> None:
    await tx.update(outbox, pending.id, state="failed", trouble=trouble)


async def retry(tx: Tx, outbox_id: int) -> Place:
    """Parts that did arrive are not sent again."""
    fresh = {"state": "pending", "failures": 0, "due_at": tx.now, "trouble": ""}
    again = outbox.update().where(outbox.c.id == outbox_id, _FAILED).values(fresh)
    if row := await tx.first(again.returning(*_PLACE)):
        return Place(*row)
    raise Refusal(_GONE)


async def discard(tx: Tx, outbox_id: int) -> None:
    if not await tx.change(outbox.delete().where(outbox.c.id == outbox_id, _FAILED)):
        raise Refusal(_GONE)


async def prune(tx: Tx, before: datetime) -> None:
    """A task's letters stay, so that a reply to one can continue it at any time."""
    old = outbox.delete().where(outbox.c.state == "sent", outbox.c.created_at < before)
    await tx.change(old.where(~sa.exists().where(tasks.c.turn_id == outbox.c.turn_id)))
