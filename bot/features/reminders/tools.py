"""The `remind` and `cancel_reminder` tools."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo

from adapters.markdown.styled import literal
from bot.turns.commands import prefix
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.clock import duration
from context.errors import Refusal
from context.features.reminders import reminders
from context.features.reminders.reminders import Reminder, zone_for
from context.people import owners
from context.storage.database import Tx
from context.text import excerpt

_DATE_CHARS = len("2026-01-31")
_YEARS_AHEAD = 100


def heading(tx: Tx, run: Run, reminder: Reminder) -> str:
    """Give a reminder's number, its next due time in the speaker's zone, and how it repeats."""
    zone = zone_for(tx.clock, run.speaker, run.workspace.owner, reminder.timezone)
    if not reminder.due_at:
        when = "sent"
    elif reminder.paused:
        when = "paused"
    else:
        when = f"{reminder.due_at.astimezone(zone):%a %Y-%m-%d %H:%M} ({zone})"
    repeats = f", repeating `{reminder.schedule}`" if reminder.schedule else ""
    kind = "Job" if reminder.is_prompt else "Reminder"
    return f"{kind} {reminder.id}, {when}{repeats}"


def described(tx: Tx, run: Run, reminder: Reminder) -> str:
    """Describe a reminder in one line of Markdown: its heading and the start of its text."""
    return f"{heading(tx, run, reminder)}: {literal(excerpt(reminder.text))}"


@tool(lambda workspace: not workspace.subagent)
async def remind(
    tx: Tx, run: Run, text: str, at: str = "", repeat: str = "", is_prompt: bool = False
) -> Result:
    """Send text later. at is an ISO time on the speaker's own clock, or a delay like 90m; repeat
    is a cron line. With is_prompt, text is for you to do then."""
    if is_prompt and not run.workspace.agent.allows("jobs"):
        raise Refusal(
            "Only plain reminders are allowed here: call again without is_prompt. The operator can "
            "allow timed jobs with `kithbot agent set --personal`."
        )
    # An earlier call in this turn may have saved their time zone.
    saved = (await owners.by_id(tx, {run.speaker.id}))[run.speaker.id]
    run = replace(
        run,
        speaker=await owners.as_known_at(
            tx, saved, run.conversation.account, run.conversation.chat
        ),
    )
    zone = zone_for(tx.clock, run.speaker, run.workspace.owner)
    first = None
    if schedule := " ".join(repeat.lower().split()):
        first = reminders.check_schedule(schedule, tx.now, zone, is_prompt=is_prompt)
    due_at = _parse_time(at, zone, run.turn.sent_at) if at or not first else first
    values = {
        "is_prompt": is_prompt,
        "schedule": schedule,
        "due_at": due_at,
        "conversation_id": run.conversation.id,
    }
    done = described(
        tx, run, await reminders.add(tx, run.workspace.scope, run.speaker.id, text, **values)
    )
    return Result(f"Set. {done}", f"⏰ {done}")


def _parse_time(text: str, zone: tzinfo, asked_at: datetime) -> datetime:
    """Parse an ISO time or a delay into a future time in UTC. A bare date means 09:00."""
    if delay := duration(text):
        return asked_at.astimezone(UTC) + delay
    try:
        given = datetime.fromisoformat(text.strip())
        given = given.replace(hour=9) if len(text.strip()) <= _DATE_CHARS else given
        instant = given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refusal("Write at as YYYY-MM-DDTHH:MM, or as a delay in m, h or d.") from None
    if instant < asked_at - timedelta(minutes=1):
        raise Refusal(
            f"That is in the past: it is now {asked_at.astimezone(zone):%Y-%m-%dT%H:%M} for them."
        )
    if instant.year > asked_at.year + _YEARS_AHEAD:
        raise Refusal(f"A reminder can be at most {_YEARS_AHEAD} years ahead.")
    return instant


async def own_reminder(tx: Tx, run: Run, number: int) -> Reminder:
    """Find one of the speaker's reminders. Someone else's is refused as if it did not exist."""
    own = await reminders.of_author(tx, run.workspace.owner.id, run.speaker.id)
    if found := next((each for each in own if each.id == number), None):
        return found
    raise Refusal("You have no such reminder here.")


async def cancel(tx: Tx, run: Run, number: int) -> str:
    """Cancel one of the speaker's reminders, and return the confirmation."""
    reminder = await own_reminder(tx, run, number)
    await reminders.cancel(tx, reminder)
    return f"Cancelled: {literal(excerpt(reminder.text))}"


@tool(lambda workspace: not workspace.subagent)
async def cancel_reminder(tx: Tx, run: Run, number: int) -> Result:
    """Cancel one of the speaker's reminders."""
    try:
        return Result("Cancelled.", f"⏰ {await cancel(tx, run, number)}")
    except Refusal as refusal:
        raise Refusal(
            f"{refusal} Only whoever set one can cancel it, in the chat where they set it. "
            f"`{prefix(run)}reminders` lists theirs."
        ) from None
