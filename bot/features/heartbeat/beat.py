"""Runs an owner's due checks. A beat is scheduled only when one is due, so idling is free."""

import asyncio
import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.features.heartbeat import checking
from bot.features.heartbeat.builtin import Builtin, Finding
from bot.features.heartbeat.cooldowns import due_times
from bot.features.heartbeat.subject import Subject, next_slot
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.chat import turns
from context.chat.conversations import Conversation
from context.chat.turns import TurnKind
from context.errors import Refusal
from context.heartbeat import state
from context.heartbeat.cadence import Quiet
from context.heartbeat.plan import Plan
from context.heartbeat.state import BEAT, READ, CheckState, Heartbeat
from context.people import owners
from context.storage import scheduler
from context.storage.database import Tx
from context.workspace import heartbeat_plan

log = logging.getLogger(__name__)

_CHECKS_A_BEAT = 2
_LIVE_FOR = timedelta(minutes=2)
_LOOK_SECONDS = 180


async def _beat(services: Services, heartbeat_id: int) -> None:
    """Start the checks that are due, and schedule the next beat."""
    looks = []
    async with services.db.read() as tx:
        found = await state.find(tx, heartbeat_id)
        # A project's beat also writes in its room, so it locks everything.
        locked = list(await owners.by_id(tx, [found.owner_id])) if found else []
    async with services.db.write(*locked) as tx:
        if not (taken := await _take(services, tx, heartbeat_id)):
            return
        heartbeat, subject, account = taken
        file = await subject.file(tx)
        plan = await heartbeat_plan.plan_in(tx, file)
        states = await state.checks_of(tx, heartbeat, plan.checks)
        chosen = [key for key in plan.checks if states[key].forced]
        interval = None if heartbeat.paused else services.settings.heartbeat
        if interval and not chosen and not await _keeps_quiet(tx, subject, plan, interval):
            due = due_times(services, plan, states, tx.now)
            chosen = [key for key, at in due.items() if at <= tx.now][:_CHECKS_A_BEAT]
        for key in chosen:
            last = states[key]
            states[key] = replace(last, last_run=tx.now)
            await state.update_check(tx, last, last_run=tx.now, forced=False)
            if await turns.is_under_way(tx, TurnKind.CHECK, last.id):
                continue
            if known := services.features.checks.get(key):
                looks.append((known, last))
            else:
                await checking.begin(services, tx, subject, plan, plan.checks[key], last, "")
        if interval and file and plan.prose:
            # It was written while this owner was allowed no heartbeat.
            source = await state.ensure(tx, file.scope)
            await scheduler.plan(tx, READ, source.id, scheduler.ANYONE, tx.now)
        if interval and (due := due_times(services, plan, states, tx.now)):
            soonest = _past_quiet(tx, subject, plan, max(min(due.values()), tx.now))
            slot = next_slot(soonest, interval, heartbeat_id)
            await scheduler.plan(tx, BEAT, heartbeat_id, account, slot)
        purges = await owners.purges(tx, subject.audience.id) if looks else 0
    for known, last in looks:
        outcome = await _look(services, subject, known, last)
        async with services.db.write(*locked) as tx:
            if await owners.purges(tx, subject.audience.id) == purges:
                await _act_on(services, tx, subject, plan, last, outcome)


async def _take(
    services: Services, tx: Tx, heartbeat_id: int
) -> tuple[Heartbeat, Subject, str] | None:
    """Take a due beat, with the account that it speaks on. Only one worker can get it."""
    if not await scheduler.is_due(tx, BEAT, heartbeat_id):
        return None
    await scheduler.finish(tx, BEAT, heartbeat_id)
    heartbeat = await state.find(tx, heartbeat_id)
    subject = await Subject.of(tx, heartbeat.scope) if heartbeat else None
    if not (heartbeat and subject and subject.is_present(tx.now)):
        return None
    if not (conversation := await subject.conversation(tx)):
        return None
    if not services.platform(conversation.account):
        # A terminal chat's settings and model are not those of the bot that serves them.
        soon = tx.now + timedelta(seconds=1)
        await scheduler.plan(tx, BEAT, heartbeat_id, conversation.account, soon)
        return None
    return heartbeat, subject, conversation.account


def _past_quiet(tx: Tx, subject: Subject, plan: Plan, moment: datetime) -> datetime:
    """The first moment from `moment` on that is outside quiet hours."""
    local = moment.astimezone(subject.audience.zone(tx.clock))
    return (plan.quiet or Quiet()).over(local).astimezone(UTC)


async def _keeps_quiet(tx: Tx, subject: Subject, plan: Plan, interval: timedelta) -> bool:
    """Whether checks should wait, because of quiet hours or a conversation under way."""
    if _past_quiet(tx, subject, plan, tx.now) > tx.now:
        return True
    return await turns.is_live(tx, subject.audience.id, tx.now - min(_LIVE_FOR, interval))


async def _look(
    services: Services, subject: Subject, known: Builtin, last: CheckState
) -> Finding | Refusal:
    """Run a check's code. Any failure is returned as a refusal."""
    try:
        async with asyncio.timeout(_LOOK_SECONDS):
            return await known.look(services, subject, last.cursor)
    except Refusal as refusal:
        return refusal
    except TimeoutError:
        return Refusal(f"It did not finish in {_LOOK_SECONDS} seconds.")
    except Exception:
        log.exception("The %s check failed", known.name)
        return Refusal("Something went wrong on my side.")


async def _act_on(
    services: Services,
    tx: Tx,
    subject: Subject,
    plan: Plan,
    last: CheckState,
    outcome: Finding | Refusal,
) -> None:
    """Record a check's outcome, and start a model turn if it found something."""
    check, now = plan.checks[last.key], await state.find_check(tx, last.id)
    # Another process may have looked at the same source meanwhile.
    if not now or now.cursor != last.cursor or await turns.is_under_way(tx, TurnKind.CHECK, now.id):
        return
    if isinstance(outcome, Refusal):
        await checking.failed(services, tx, subject, check, last, outcome)
    elif outcome.text:
        await state.update_check(tx, last, next_cursor=outcome.cursor)
        await checking.begin(services, tx, subject, plan, check, last, outcome.text)
    else:
        await checking.succeeded(services, tx, last, outcome.cursor)
        if last.forced:
            await checking.tell(services, tx, subject, f"Nothing new in {check.name}.")


BEATING = replace(scheduled_job(BEAT, _beat), due=state.beats_due)


async def on_return(tx: Tx, conversation: Conversation) -> None:
    """Wake the heartbeat of a person or room that has been away."""
    await state.wake(tx, conversation.scope)
