"""Fetches the last 30 days of a Slack channel that has been let in, for search and `read_room`.

Each step reads one page, the newest first. Nothing here is answered, noted or shown to a model.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from adapters.errors import PlatformError, Rejected
from adapters.lookups import HistoryPage, lookups_of
from adapters.messages import Incoming, Joined
from adapters.protocol import native_id, platform_of
from bot.features.platforms import profiles
from bot.features.platforms.pacing import Pace
from bot.turns import agent_choice, app_posts, commands, limits, vetting
from bot.turns.gate import Admission
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from bot.turns.vetting import Vetting
from context.chat import backfills, conversations, threads, transcript, turns
from context.chat.backfills import Progress
from context.chat.conversations import Place
from context.chat.transcript import Message, Role
from context.chat.turns import State, TurnKind
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner
from context.search import index
from context.secrets import credentials
from context.storage import scheduler
from context.storage.database import Tx

log = logging.getLogger(__name__)

MOST_MESSAGES = 50_000
_PACE = Pace("history", 40)
_STORED_AT_ONCE, _CHARS_AT_ONCE = 4, 10_000
_CONNECTING = timedelta(seconds=5)
# An erasure is dated by our clock, and a message by Slack's.
_CLOCK_TOLERANCE = timedelta(hours=1)


@dataclass(frozen=True)
class _Fetch:
    """A fetch that may go on: its room and agent, and how far it has got."""

    room: Owner
    agent: Agent
    progress: Progress


async def on_arrival(
    services: Services, tx: Tx, incoming: Incoming, admitted: Admission
) -> Incoming:
    """Plan the fetch of a channel that is heard for the first time."""
    if admitted.audience.seen_at is None:
        await backfills.plan(tx, admitted.audience, incoming.address.account)
    return incoming


async def joined(services: Services, event: Joined) -> None:
    """Plan the fetch of a channel that the bot has been added to. One not let in is called off."""
    vetted = await vetting.vet_room(services, event.account, event.room.handle)
    async with services.db.write(handles=[event.room.handle]) as tx:
        room = await vetting.room_for(tx, event.room.handle, event.room.title, vetted)
        await backfills.plan(tx, room, event.account)


async def _step(services: Services, room_id: int) -> None:
    if not (fetch := await _next(services, room_id)):
        return
    progress, chat = fetch.progress, native_id(fetch.room.handle)
    thread = progress.threads[0] if progress.threads else ""
    position = progress.thread_position if thread else progress.position or ""
    try:
        if not (platform := services.platform(progress.account)):
            raise PlatformError(f"no process serves {progress.account}")
        since = _earliest(services, progress, services.db.clock.now())
        page = await lookups_of(platform).history(chat, thread, since, position)
    except Rejected as error:
        log.warning("Cannot fetch the history of %s %s: %s", fetch.room.handle, thread, error)
        page = HistoryPage([], [], "") if thread else None
    except PlatformError as error:
        log.info("The history of %s waits: %s", fetch.room.handle, error)
        async with services.db.write() as tx:
            later = await _PACE.pause(tx, progress.account, error)
            await scheduler.replan(tx, BACKFILL.name, room_id, progress.account, later)
        return
    if page is None:
        async with services.db.write(room_id) as tx:
            await backfills.call_off(tx, room_id)
    elif await _store_all(services, fetch, page.messages):
        await _advance(services, fetch, page)


async def _next(services: Services, room_id: int) -> _Fetch | None:
    """Return a fetch that may make a call now. Any other is called off or put off."""
    async with services.db.read() as tx:
        room = (await owners.by_id(tx, [room_id])).get(room_id)
        progress = await backfills.progress_of(tx, room_id)
        account = room and progress and (progress.account or await _account_for(services, tx, room))
    vetted = Vetting()
    if room and account:
        vetted = await vetting.vet_room(services, account, room.handle)
    async with services.db.write() as tx:
        if not (room and (progress := await backfills.progress_of(tx, room_id))):
            await backfills.call_off(tx, room_id)
            return None
        if not (account and services.platform(account)):
            await _wait_for_slack(services, tx, room_id, progress.account)
            return None
        await vetting.room_for(tx, room.handle, "", vetted)
        if account != progress.account:
            await backfills.save(tx, room_id, progress.model_copy(update={"account": account}))
        if not (fetch := await _allowed(services, tx, room_id)):
            await backfills.call_off(tx, room_id)
        elif later := await _PACE.take(tx, account):
            await scheduler.replan(tx, BACKFILL.name, room_id, account, later)
            return None
        return fetch


async def _account_for(services: Services, tx: Tx, room: Owner) -> str:
    """Choose the bot for a room that was approved with no word of which one is in it."""
    if heard_by := await threads.accounts_seen(tx, "slack", room):
        return heard_by[0]
    known = await agents.everyone(tx)
    if own := next((a.state.bots.get("slack") for a in known if a.id == room.agent_id), None):
        return own
    shared = (
        account
        for account in (*services.adapters, *services.worker.accounts)
        if platform_of(account) == "slack" and not agent_choice.owner_of_bot(known, account)
    )
    return next(shared, "")


async def _wait_for_slack(services: Services, tx: Tx, room_id: int, account: str) -> None:
    is_connecting = len(services.adapters) < len(services.platforms)
    if is_connecting:
        await scheduler.replan(tx, BACKFILL.name, room_id, account, tx.now + _CONNECTING)
    else:
        await scheduler.postpone(tx, BACKFILL.name, room_id)


async def _allowed(services: Services, tx: Tx, room_id: int) -> _Fetch | None:
    """Return a room's fetch, unless it has ended, or the room is not let in or is for support."""
    room = (await owners.by_id(tx, [room_id])).get(room_id)
    if not (room and (progress := await backfills.progress_of(tx, room_id))):
        return None
    settings, known = services.settings, await agents.everyone(tx)
    agent = agent_choice.agent_for(settings, known, progress.account, room)
    is_let_in = room.access is not Access.BLOCKED and agent_choice.may_use(settings, agent, room)
    is_wanted = is_let_in and not room.policy.threads_are_private
    return _Fetch(room, agent, progress) if is_wanted else None


def _earliest(services: Services, progress: Progress, now: datetime) -> datetime:
    kept_for = services.settings.retention
    return max(progress.since, now - kept_for) if kept_for else progress.since


async def _store_all(services: Services, fetch: _Fetch, said: Sequence[Incoming]) -> bool:
    """Store a page in short transactions. False if the fetch was stopped meanwhile."""
    left = [
        each
        for each in reversed(said)
        if each.is_app or not commands.called_by(each, services.features.commands)
    ]
    while left:
        batch: list[tuple[Incoming, str]] = []
        while left and len(batch) < _STORED_AT_ONCE and _size(batch) < _CHARS_AT_ONCE:
            batch.append((left[-1], _kept_text(left.pop())))
        handles = {handle for each, _ in batch for handle in (each.sender, each.posted_as)} - {""}
        async with services.db.write(handles={fetch.room.handle, *handles}) as tx:
            began = time.monotonic()
            if not (now := await _allowed(services, tx, fetch.room.id)):
                return False
            for each, text in batch:
                await _store(services, tx, now, each, text)
        # A reply writes several times, and should mostly find the lock free.
        await asyncio.sleep(time.monotonic() - began)
    return True


def _size(batch: Sequence[tuple[Incoming, str]]) -> int:
    return sum(len(text) for _, text in batch)


def _kept_text(said: Incoming) -> str:
    if said.is_app:
        return app_posts.kept_text(said.text)
    return credentials.screen(said.text[: limits.MAX_MESSAGE_CHARS]).text


async def _store(services: Services, tx: Tx, fetch: _Fetch, said: Incoming, text: str) -> None:
    """Store one message, unless it is stored already or must stay out."""
    place = Place(said.address.account, said.address.chat, said.address.thread)
    key = transcript.event_key(place, said.id)
    person = await owners.find(tx, Kind.PERSON, said.posted_as or said.sender)
    if said.sent_at < _earliest(services, fetch.progress, tx.now) or _stays_out(person, said):
        return
    if await transcript.has_event(tx, key):
        return
    if said.is_app:
        await app_posts.take(services, tx, said, text, Vetting(), State.FETCHED)
        return
    person = person or await owners.find_or_create(tx, Kind.PERSON, said.sender)
    if await limits.exceeded(services, tx, said, person, TurnKind.OVERHEARD):
        return
    conversation = await conversations.find_or_create(tx, fetch.agent.id, fetch.room.id, place)
    turn = await turns.create(
        tx,
        conversation,
        TurnKind.OVERHEARD,
        State.FETCHED,
        speaker_id=person.id,
        reply_to=said.id,
        sent_at=said.sent_at,
    )
    media = [asdict(each) for each in said.media]
    text = transcript.with_labels(text, media)
    message = Message(Role.USER, text, said.sent_at, person.id, key, media=media or None)
    await transcript.add(tx, turn, 0, message)
    local_time = said.sent_at.astimezone(fetch.room.zone(tx.clock))
    await index.add_message(tx, conversation, turn.id, person.speaker_name, text, local_time)
    await profiles.plan(services, tx, person, place.account)


def _stays_out(person: Owner | None, said: Incoming) -> bool:
    """Whether a message's author is blocked, or has been erased since they wrote it."""
    if not person:
        return False
    erased_at = person.state.erased_at
    was_erased = bool(erased_at and said.sent_at <= erased_at + _CLOCK_TOLERANCE)
    return was_erased or person.access is Access.BLOCKED


async def _advance(services: Services, fetch: _Fetch, page: HistoryPage) -> None:
    """Record that a page has been stored, and end the fetch after the last."""
    before, room = fetch.progress, fetch.room
    changes: dict[str, object]
    if before.threads:
        left = before.threads if page.position else before.threads[1:]
        changes = {"threads": left, "thread_position": page.position}
    else:
        changes = {"threads": tuple(page.threads), "position": page.position or None}
    after = before.model_copy(update={**changes, "count": before.count + len(page.messages)})
    async with services.db.write(room.id) as tx:
        if await backfills.progress_of(tx, room.id) != before:
            return
        if after.count < MOST_MESSAGES and (after.threads or after.position is not None):
            await backfills.save(tx, room.id, after)
            return
        await backfills.end(tx, room)
    log.info("Fetched %d earlier messages of %s", after.count, room.handle)


BACKFILL = scheduled_job(backfills.JOB_NAME, _step)
