"""One owner's beat: a chore that falls due only when a check does, so waiting costs nothing."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from bot.chores import chore
from bot.heartbeat import checking
from bot.heartbeat.builtin import Finding
from bot.heartbeat.subject import Subject, next_slot
from bot.services import Services
from context import chores, owners, turns
from context.errors import Refusal
from context.heartbeat import current, state
from context.heartbeat.cadence import Quiet
from context.heartbeat.plan import Check, Plan
from context.heartbeat.state import BEAT, READ, CheckState
from context.storage.database import Tx
from context.turns import TurnKind

log = logging.getLogger(__name__)

DEFAULT_COOLDOWN = timedelta(hours=6)
_CHECKS_A_BEAT = 2
_LIVE_FOR = timedelta(minutes=2)
_LONGEST_BACKOFF = timedelta(days=2)


def cooldown_of(services: Services, check: Check) -> timedelta:
    known = services.features.checks.get(check.key)
    return check.cooldown or (known.cooldown if known else DEFAULT_COOLDOWN)


def due_times(
    services: Services, plan: Plan, states: Mapping[str, CheckState], now: datetime
) -> dict[str, datetime]:
    """By key, the most overdue first. `memory` is the nightly distillation, and no beat's."""
    found = {
        key: _due_at(states.get(key), cooldown_of(services, check), now)
        for key, check in plan.checks.items()
        if key != "memory"
    }
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _due_at(last: CheckState | None, cooldown: timedelta, now: datetime) -> datetime:
    if not (last and last.last_run):
        return now - cooldown
    doublings = min(max(last.failures - 1, 0), 10)
    wait = max(min(cooldown * 2**doublings, _LONGEST_BACKOFF), cooldown)
    # A run is recorded just after its beat, and must not miss the one a cooldown later.
    return last.last_run + wait - min(wait / 20, timedelta(minutes=1))


async def _beat(services: Services, heartbeat_id: int) -> None:
    async with services.db.write() as tx:
        await chores.finish(tx, BEAT, heartbeat_id)
        heartbeat = await state.find(tx, heartbeat_id)
        subject = await Subject.of(tx, heartbeat.shelf) if heartbeat else None
        if not (heartbeat and subject and subject.is_present(tx.now)):
            return
        if not (conversation := await subject.conversation(tx)):
            return
        file = await subject.file(tx)
        plan = await current.plan_in(tx, file)
        states = await state.checks_of(tx, heartbeat, plan.checks)
        chosen = [key for key in plan.checks if states[key].forced]
        interval = None if heartbeat.paused else services.settings.heartbeat
        if interval and not chosen and not await _keeps_quiet(tx, subject, plan, interval):
            due = due_times(services, plan, states, tx.now)
            chosen = [key for key, at in due.items() if at <= tx.now][:_CHECKS_A_BEAT]
        for key in chosen:
            await state.update_check(tx, states[key], last_run=tx.now, forced=False)
        if interval and file and plan.prose:
            # It was written while this owner was allowed no heartbeat.
            source = await state.ensure(tx, file.shelf)
            await chores.plan(tx, READ, source.id, chores.ANYONE, tx.now)
        due = due_times(services, plan, await state.checks_of(tx, heartbeat), tx.now)
        if interval and due:
            soonest = _past_quiet(tx, subject, plan, max(min(due.values()), tx.now))
            slot = next_slot(soonest, interval, heartbeat_id)
            await chores.plan(tx, BEAT, heartbeat_id, conversation.account, slot)
    for key in chosen:
        await _run(services, subject, plan, plan.checks[key], states[key])


def _past_quiet(tx: Tx, subject: Subject, plan: Plan, moment: datetime) -> datetime:
    local = moment.astimezone(subject.audience.zone(tx.clock))
    return (plan.quiet or Quiet()).over(local).astimezone(UTC)


async def _keeps_quiet(tx: Tx, subject: Subject, plan: Plan, interval: timedelta) -> bool:
    """In quiet hours, and during a conversation."""
    if _past_quiet(tx, subject, plan, tx.now) > tx.now:
        return True
    return await turns.is_live(tx, subject.audience.id, tx.now - min(_LIVE_FOR, interval))


async def _run(
    services: Services, subject: Subject, plan: Plan, check: Check, last: CheckState
) -> None:
    async with services.db.read() as tx:
        if await turns.is_under_way(tx, TurnKind.CHECK, last.id):
            return
        purges = await owners.purges(tx, subject.audience.id)
    known = services.features.checks.get(check.key)
    outcome: Finding | Refusal
    try:
        outcome = await known.look(services, subject, last.cursor) if known else Finding("", None)
    except Refusal as refusal:
        outcome = refusal
    except Exception:
        log.exception("The %s check failed", check.key)
        outcome = Refusal("Something went wrong on my side.")
    async with services.db.write() as tx:
        if await owners.purges(tx, subject.audience.id) != purges:
            return
        if isinstance(outcome, Refusal):
            await checking.failed(services, tx, subject, check, last, outcome)
        elif known and not outcome.text:
            await state.update_check(tx, last, cursor=outcome.cursor, failures=0, trouble="")
            if last.forced:
                await checking.tell(services, tx, subject, f"Nothing new in {check.name}.")
        else:
            await state.update_check(tx, last, next_cursor=outcome.cursor)
            await checking.begin(services, tx, subject, plan, check, last, outcome.text)


BEATING = chore(BEAT, _beat)
