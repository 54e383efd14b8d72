"""One owner's beat: a chore that falls due only when a check does, so waiting costs nothing."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from bot.chores import chore
from bot.heartbeat import checking
from bot.heartbeat.builtin import Finding, NotSetUp
from bot.heartbeat.subject import Subject, next_slot
from bot.services import Services
from context import chores, owners, turns
from context.errors import Refusal
from context.heartbeat import current, state
from context.heartbeat.cadence import Quiet
from context.heartbeat.plan import Check, Plan
from context.heartbeat.state import BEAT, CheckState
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
    found = {}
    for key, check in plan.checks.items():
        last, cooldown = states.get(key), cooldown_of(services, check)
        if key == "memory":
            continue
        if last and last.forced:
            found[key] = now - timedelta(days=36_500)
        elif not last or not last.last_run:
            found[key] = now - cooldown
        else:
            wait = max(
                min(cooldown * 2 ** min(max(last.failures - 1, 0), 10), _LONGEST_BACKOFF), cooldown
            )
            # A run is recorded just after its beat, and must not miss the one a cooldown later.
            found[key] = last.last_run + wait - min(wait / 20, timedelta(minutes=1))
    return dict(sorted(found.items(), key=lambda item: item[1]))


async def _beat(services: Services, heartbeat_id: int) -> None:
    interval = services.settings.heartbeat
    async with services.db.write() as tx:
        heartbeat = await state.find(tx, heartbeat_id)
        subject = heartbeat and await Subject.of(tx, heartbeat.shelf)
        conversation = (
            await subject.conversation(tx) if subject and subject.is_present(tx.now) else None
        )
        if not (heartbeat and subject and conversation):
            await chores.finish(tx, BEAT, heartbeat_id)
            return
        plan = await current.plan_in(tx, await subject.file(tx))
        states = await state.checks_of(tx, heartbeat, plan.checks)
        due = due_times(services, plan, states, tx.now)
        quiet, zone = plan.quiet or Quiet(), subject.audience.zone(tx.clock)
        chosen = [key for key in due if states[key].forced]
        beating = interval if due and not heartbeat.paused else None
        if beating and not chosen and quiet.over(tx.now.astimezone(zone)) <= tx.now:
            live = await turns.is_live(tx, subject.audience.id, tx.now - min(_LIVE_FOR, beating))
            chosen = (
                [] if live else [key for key, at in due.items() if at <= tx.now][:_CHECKS_A_BEAT]
            )
        for key in chosen:
            await state.update_check(tx, states[key], last_run=tx.now, forced=False)
        if beating:
            soonest = min(
                due_times(services, plan, await state.checks_of(tx, heartbeat), tx.now).values()
            )
            awake = quiet.over(max(soonest, tx.now).astimezone(zone)).astimezone(UTC)
            await chores.replan(
                tx,
                BEAT,
                heartbeat_id,
                conversation.account,
                next_slot(awake, beating, heartbeat_id),
            )
        else:
            await chores.finish(tx, BEAT, heartbeat_id)
    for key in chosen:
        await _run(services, subject, plan, plan.checks[key], states[key])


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
            await checking.failed(
                services,
                tx,
                subject,
                check.name,
                last,
                str(outcome),
                lasting=isinstance(outcome, NotSetUp),
            )
        elif known and not outcome.text:
            await state.update_check(tx, last, cursor=outcome.cursor, failures=0, trouble="")
            if last.forced:
                await checking.tell(services, tx, subject, f"Nothing new in {check.name}.")
        else:
            await state.update_check(tx, last, next_cursor=outcome.cursor)
            await checking.begin(services, tx, subject, plan, check, last, outcome.text)


BEATING = chore(BEAT, _beat)
