"""When each check is next due."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from bot.turns.services import Services
from context.heartbeat.plan import MEMORY, Check, Plan
from context.heartbeat.state import CheckState

DEFAULT_COOLDOWN = timedelta(hours=6)
_FIRST_RETRY, _LONGEST_BACKOFF = timedelta(hours=4), timedelta(days=2)


def cooldown_of(services: Services, check: Check) -> timedelta:
    known = services.features.checks.get(check.key)
    return check.cooldown or (known.cooldown if known else DEFAULT_COOLDOWN)


def due_times(
    services: Services, plan: Plan, states: Mapping[str, CheckState], now: datetime
) -> dict[str, datetime]:
    """When each check is due, most overdue first. `memory` is left to the nightly distillation."""
    found = {
        key: _due_at(states.get(key), cooldown_of(services, check), now)
        for key, check in plan.checks.items()
        if key != MEMORY
    }
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _due_at(last: CheckState | None, cooldown: timedelta, now: datetime) -> datetime:
    # A run that is far ahead was recorded by a wrong clock.
    if not (last and last.last_run) or last.last_run > now + cooldown:
        return now - cooldown
    wait = cooldown
    if last.failures:
        # A weekly check is not left for a week because of one outage.
        backoff = min(cooldown, _FIRST_RETRY) * 2 ** min(last.failures - 1, 20)
        wait = min(backoff, max(cooldown, _LONGEST_BACKOFF))
    # A run is recorded just after its beat, and must not miss the one a cooldown later.
    return last.last_run + wait - min(wait / 20, timedelta(minutes=1))
