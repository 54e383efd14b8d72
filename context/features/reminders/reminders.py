"""Stores reminders and timed jobs, and works out when each is next due."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice, pairwise

import sqlalchemy as sa
from cronsim import CronSim, CronSimError

from context.chat import conversations
from context.chat.conversations import Conversation
from context.chat.turns import State, Turn
from context.clock import Clock, duration, in_words, zone_named
from context.errors import Refusal
from context.people import owners
from context.people.owners import Owner
from context.storage import scheduler
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import messages, reminders, turns
from context.storage.scope import Scope

JOB_NAME = "reminder"
"""The scheduled job that fires them. Its row is an owner, so all that is due goes out together."""
MAX_PER_PERSON = 200
MAX_CHARS = 4_000
_SHORTEST_GAP = {False: timedelta(minutes=1), True: timedelta(minutes=15)}
_SHORTEST_FOR_COLLEAGUE = timedelta(hours=1)
_SNOOZABLE_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Reminder:
    """Text to send at a set time or, with `is_prompt`, a timed job for the model to run.

    `schedule` is empty for a single time, or else a cron line, or `every` and a length of time.
    `due_at` is None once it has fired for the last time. `recipient` is the handle of a colleague
    whom it is for. A job `is_third_party` if it was set with a third party's words in view.
    """

    id: int
    agent_id: int
    owner_id: int
    author_id: int
    conversation_id: int | None
    text: str
    is_prompt: bool
    schedule: str
    timezone: str
    paused: bool
    due_at: datetime | None
    fired_at: datetime | None
    recipient: str = ""
    is_third_party: bool = False
    created_at: datetime | None = None


def next_after(
    schedule: str, now: datetime, zone: tzinfo, last: datetime | None = None
) -> datetime | None:
    """Return a schedule's first occurrence after now, or None if there is none.

    A local time that a change of the clocks skips or repeats occurs once.
    """
    if not schedule:
        return None
    if gap := duration(schedule.removeprefix("every")):
        return now + gap - (now - (last or now)) % gap
    # Start early, so that a repeated hour's first pass is found and its second is not taken as new.
    start = (now - timedelta(hours=3)).astimezone(zone)
    try:
        return next(
            (at.astimezone(UTC) for at in CronSim(schedule, start) if at.astimezone(UTC) > now),
            None,
        )
    except (CronSimError, ValueError):
        raise Refusal("A schedule is a cron line of five fields, or such as 'every 2h'.") from None


def check_schedule(
    schedule: str, now: datetime, zone: tzinfo, *, is_prompt: bool, is_for_colleague: bool = False
) -> datetime:
    """Return a schedule's first occurrence, refusing one that is invalid or too frequent."""
    if len(schedule.split()) > 5:
        raise Refusal("A cron line has five fields: minute, hour, day, month and weekday.")
    instants = [now]
    while len(instants) < 6 and (following := next_after(schedule, instants[-1], zone)):
        instants.append(following)
    if len(instants) == 1:
        raise Refusal("That schedule never comes.")
    shortest = _SHORTEST_FOR_COLLEAGUE if is_for_colleague else _SHORTEST_GAP[is_prompt]
    if any(later - earlier < shortest for earlier, later in pairwise(islice(instants, 1, None))):
        raise Refusal(f"That can repeat at most every {in_words(shortest)}.")
    return instants[1]


def zone_for(clock: Clock, author: Owner, audience: Owner, fixed: str = "") -> tzinfo:
    """Choose a reminder's zone: the fixed one, else its author's, else its audience's."""
    return zone_named(fixed) if fixed else (author if author.timezone else audience).zone(clock)


async def add(tx: Tx, scope: Scope, author_id: int, text: str, **values: object) -> Reminder:
    """Store and schedule a reminder, within the limits on its length and on their number."""
    if not 0 < len(text.strip()) <= MAX_CHARS:
        raise Refusal(f"A reminder's text has 1 to {MAX_CHARS:,} characters.")
    waiting = [each for each in await of_author(tx, scope.owner_id, author_id) if each.due_at]
    if len(waiting) >= MAX_PER_PERSON:
        raise Refusal(f"There are {MAX_PER_PERSON} reminders already. Cancel some first.")
    row = await tx.insert(
        reminders,
        **vars(scope),
        author_id=author_id,
        text=text.strip(),
        created_at=tx.now,
        **values,
    )
    await replan(tx, scope.owner_id)
    return Reminder(*row)


_REMINDERS = sa.select(reminders).order_by(reminders.c.due_at, reminders.c.id)
_OF_AUTHOR = Prepared(
    _REMINDERS.filter_by(owner_id=sa.bindparam("owner"), author_id=sa.bindparam("author"))
)


async def _select(tx: Tx, *where: sa.ColumnElement[bool]) -> list[Reminder]:
    return [Reminder(*row) for row in await tx.all(_REMINDERS.where(*where))]


async def of_author(tx: Tx, owner_id: int, author_id: int) -> list[Reminder]:
    """List the reminders that a person set for one audience, including recently fired ones."""
    rows = await tx.all(_OF_AUTHOR, {"owner": owner_id, "author": author_id})
    return [Reminder(*row) for row in rows]


async def find(tx: Tx, reminder_id: int) -> Reminder | None:
    return next(iter(await _select(tx, reminders.c.id == reminder_id)), None)


async def conversation_of(tx: Tx, reminder: Reminder, audience: Owner) -> Conversation | None:
    """Find where a reminder was set, or else the reachable chat where its owner last spoke."""
    asked_in = await conversations.find(tx, reminder.conversation_id or 0)
    if asked_in and audience.is_reachable_in(asked_in.chat_key):
        return asked_in
    scope = Scope(reminder.agent_id, reminder.owner_id)
    return await conversations.home(tx, scope, without=audience.state.unreachable_chats)


async def due_for(tx: Tx, owner_id: int) -> list[Reminder]:
    """List an audience's reminders that are due now and not paused."""
    return await _select(
        tx, reminders.c.owner_id == owner_id, ~reminders.c.paused, reminders.c.due_at <= tx.now
    )


async def last_run(tx: Tx, turn: Turn) -> tuple[datetime, datetime] | None:
    """Return when the latest finished run of this turn's timed job began and ended."""
    ended = sa.select(sa.func.max(messages.c.sent_at)).where(messages.c.turn_id == turns.c.id)
    query = sa.select(turns.c.sent_at, ended.scalar_subquery()).where(
        turns.c.subject_id == turn.subject_id, turns.c.kind == turn.kind, turns.c.id < turn.id
    )
    done = query.where(turns.c.state == State.DONE)
    row = await tx.first(done.order_by(turns.c.id.desc()).limit(1))
    return (row[0], row[1]) if row else None


async def update(tx: Tx, reminder: Reminder, **values: object) -> None:
    await tx.update(reminders, reminder.id, **values)


async def cancel(tx: Tx, reminder: Reminder) -> None:
    await tx.change(reminders.delete().where(reminders.c.id == reminder.id))


async def resume_from_now(tx: Tx) -> None:
    """Plan again the repeating reminders that last fired by a clock that was far ahead.

    One that fired less than a day early keeps its next time, so that it does not fire twice.
    """
    early = reminders.c.fired_at > tx.now + timedelta(days=1), reminders.c.schedule != ""
    for each in await _select(tx, *early):
        known = await owners.by_id(tx, {each.owner_id, each.author_id})
        zone = zone_for(tx.clock, known[each.author_id], known[each.owner_id], each.timezone)
        due_at = next_after(each.schedule, tx.now, zone, each.due_at)
        await update(tx, each, due_at=due_at, fired_at=tx.now)
        await replan(tx, each.owner_id)


async def replan(tx: Tx, owner_id: int) -> None:
    """Schedule an owner's next firing, and delete fired reminders that are too old to snooze."""
    theirs = reminders.c.owner_id == owner_id
    over = reminders.c.due_at.is_(None), reminders.c.fired_at < tx.now - _SNOOZABLE_FOR
    await tx.change(reminders.delete().where(theirs, *over))
    soonest = await tx.first(
        sa.select(sa.func.min(reminders.c.due_at)).where(theirs, ~reminders.c.paused)
    )
    if soonest and soonest[0]:
        await scheduler.replan(tx, JOB_NAME, owner_id, scheduler.ANYONE, soonest[0])
    else:
        await scheduler.finish(tx, JOB_NAME, owner_id)
