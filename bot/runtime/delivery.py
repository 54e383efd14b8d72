"""Sends the outbox's messages, in order for each place, and does all the retrying."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from adapters.cancelling import cancel_all
from adapters.errors import Blocked, ChatMoved, NotSent, OutcomeUnknown, PlatformError, Rejected
from adapters.messages import Address, Attachment, Button, Outgoing, RoomMoved, Sent
from adapters.protocol import Adapter
from bot.runtime.streaks import SendHealth
from bot.runtime.worker import Worker, serving
from context.chat import outbox
from context.chat.conversations import Place
from context.chat.outbox import OutboxMessage, Pending
from context.people import owners
from context.storage.database import Database, Tx

log = logging.getLogger(__name__)

GIVE_UP_AFTER = timedelta(hours=24)
_LONGEST_PAUSE_SECONDS = 60
_UNPROMPTED_SECONDS_APART = 1 / 20
# Resending may double a message and not resending may lose it. One resend bounds the harm.
_RESENDS_WHEN_UNSURE = 1
_MESSAGE_POSTED = "letter"
"""The topic that announces an outbox message. Released workers listen for this word."""


async def follow_room(tx: Tx, move: RoomMoved) -> None:
    """Follow a room to the new id that its platform has given it."""
    if room := await owners.find(tx, owners.Kind.ROOM, move.old_handle):
        await owners.move_room(tx, room, move.new_handle, move.old_chat, move.new_chat)


class Delivery:
    """Empties the outbox, with one asyncio task for each place that has something to send.

    With many workers, an account's messages are sent by the one that serves it.
    """

    def __init__(self, db: Database, adapters: Mapping[str, Adapter], worker: Worker) -> None:
        self._db = db
        self._adapters = adapters
        self._worker = worker
        worker.listen(_MESSAGE_POSTED, self._on_message_posted)
        self._senders: dict[Place, asyncio.Task[None]] = {}
        self._woken: set[Place] = set()
        self._next_slots: dict[str, float] = {}
        self._health = defaultdict[str, SendHealth](SendHealth)

    @property
    def trouble(self) -> str:
        """Why an account's sends keep failing, or an empty string if none's do."""
        found = ((account, each.streak.trouble) for account, each in self._health.items())
        return "; ".join(f"{account}: {why}" for account, why in found if why)

    async def post(self, tx: Tx, outgoing: OutboxMessage) -> int:
        """Store a message, to be sent once the transaction has committed."""
        tx.after_commit.append(partial(self.wake, outgoing.place))
        return await outbox.add(tx, outgoing)

    async def edit(self, tx: Tx, outbox_id: int, text: str, wait: timedelta = timedelta()) -> None:
        """Store an edit of an earlier outbox message, to be sent after `wait`."""
        if (place := await outbox.edit(tx, outbox_id, text, wait)) and not wait:
            tx.after_commit.append(partial(self.wake, place))

    async def wake(self, place: Place) -> None:
        """Start sending a place's messages, or tell the worker that serves its account to."""
        if not self._sending_since(place):
            await self._worker.announce(_MESSAGE_POSTED, place.account, place.chat, place.thread)
            return
        self._woken.add(place)
        if place not in self._senders:
            self._senders[place] = asyncio.create_task(self._empty(place))

    async def _on_message_posted(self, *address: str) -> None:
        if self._sending_since(place := Place(*address)):
            await self.wake(place)

    def _sending_since(self, place: Place) -> datetime | None:
        is_connected = place.account in self._adapters
        return self._worker.held_since(serving(place.account)) if is_connected else None

    async def idle(self) -> None:
        """Wait until nothing is being sent."""
        while self._senders:
            await asyncio.wait(self._senders.values())

    async def stop(self, grace_seconds: float) -> None:
        await cancel_all(self._senders.values(), grace_seconds)

    async def _empty(self, place: Place) -> None:
        """Send what is due. Whatever has to wait is woken again by the sweep."""
        try:
            while place in self._woken:
                self._woken.discard(place)
                since = self._sending_since(place)
                async with self._db.read() as tx:
                    waiting = await outbox.pending_at(tx, place)
                for pending in waiting:
                    if pending.due_at > self._db.clock.now():
                        return
                    if pending.outgoing.turn_id is None:
                        await self._wait_for_slot(place.account)
                    # While this process was paused, another may have taken over and sent these.
                    if not since or self._sending_since(place) != since:
                        return
                    if not await self._attempt(pending, since):
                        return
        except Exception:
            log.exception("Could not read the outbox for %s", place.chat)
        finally:
            del self._senders[place]

    async def _wait_for_slot(self, account: str) -> None:
        """Space out unprompted messages, which leaves the platform's rate limit to replies."""
        now = time.monotonic()
        slot = max(now, self._next_slots.get(account, now))
        self._next_slots[account] = slot + _UNPROMPTED_SECONDS_APART
        await asyncio.sleep(slot - now)

    async def _attempt(self, pending: Pending, since: datetime) -> bool:
        """Try to send one message, record the outcome, and return whether the next may go."""
        try:
            async for sent in self._send(pending, since):
                record = partial(
                    outbox.record_part, pending=pending, sent_id=sent.id, last=sent.last
                )
                await self._record(record, pending.outgoing.owner_id)
                if sent.last:
                    return True
                if self._sending_since(pending.outgoing.place) != since:
                    return False
                pending = replace(pending, unknown_outcomes=0)
            raise Rejected("there was nothing to send")
        except ChatMoved as moved:
            await self._record(partial(follow_room, move=moved.move))
            await self._retry_or_give_up(pending, moved)
        except Blocked as error:
            place = pending.outgoing.place
            await self._record(
                partial(owners.mark_unreachable, account=place.account, chat=place.chat)
            )
            await self._retry_or_give_up(pending, error)
        except PlatformError as error:
            await self._retry_or_give_up(pending, error)
        except Exception as error:
            log.exception("Sending message %d went wrong", pending.id)
            await self._retry_or_give_up(pending, OutcomeUnknown(type(error).__name__))
        return False

    async def _send(self, pending: Pending, since: datetime) -> AsyncIterator[Sent]:
        outgoing, reply_to = pending.outgoing, pending.outgoing.reply_to
        if outgoing.replaces_id:
            yield await self._send_edit(outgoing, outgoing.replaces_id)
            return
        if outgoing.under_id and not reply_to:
            async with self._db.read() as tx:
                reply_to = await outbox.platform_id(tx, outgoing.under_id)
        message = Outgoing(
            pending.key,
            outgoing.text,
            tuple(Button(*button) for button in outgoing.buttons),
            Attachment(outgoing.file_name, outgoing.file_data or b"")
            if outgoing.file_name
            else None,
            pending.parts_sent,
            # The process before this one may have died between sending and recording.
            unsure=bool(pending.unknown_outcomes) or pending.created_at < since,
            draft_id=outgoing.draft_id,
            only_for=outgoing.only_for,
            mention=outgoing.mention,
        )
        to = Address(**vars(outgoing.place), reply_to=reply_to)
        async for sent in self._adapters[to.account].send(to, message):
            self._health[to.account].works(to.chat)
            yield sent

    async def _send_edit(self, outgoing: OutboxMessage, original_id: int) -> Sent:
        async with self._db.read() as tx:
            if await outbox.is_pending(tx, original_id):
                raise NotSent("the message to edit has not been sent yet")
            message_id = await outbox.platform_id(tx, original_id)
        if message_id:
            to = Address(outgoing.place.account, outgoing.place.chat)
            await self._adapters[to.account].edit(to, message_id, outgoing.text)
        return Sent("", last=True)

    async def _retry_or_give_up(self, pending: Pending, error: PlatformError) -> None:
        """Plan the next try after a failure, or give up."""
        now, chat = self._db.clock.now(), pending.outgoing.place.chat
        # An edit may fail only because its message is still waiting.
        if not pending.outgoing.replaces_id:
            self._health[pending.outgoing.place.account].fails(chat, error)
        unknown = isinstance(error, OutcomeUnknown)
        if (
            isinstance(error, Rejected)
            or (unknown and pending.unknown_outcomes >= _RESENDS_WHEN_UNSURE)
            or (pending.failures and now - pending.created_at > GIVE_UP_AFTER)
        ):
            log.error("Gave up on message %d to %s: %s", pending.id, chat, error)
            await self._record(partial(outbox.give_up, pending=pending, trouble=str(error)))
            return
        asked_for = error.retry_after if isinstance(error, NotSent) else None
        seconds = asked_for or min(2**pending.failures, _LONGEST_PAUSE_SECONDS)
        log.warning("Message %d to %s waits %g s: %s", pending.id, chat, seconds, error)
        until = now + timedelta(seconds=seconds)
        await self._record(
            partial(outbox.postpone, pending=pending, until=until, outcome_unknown=unknown),
            pending.outgoing.owner_id,
        )

    async def _record(
        self, change: Callable[[Tx], Awaitable[None]], owner_id: int | None = None
    ) -> None:
        """Store a send's outcome, however many tries it takes: an unrecorded send is repeated.

        With `owner_id`, only that owner is locked.
        """
        while True:
            try:
                async with self._db.write(*filter(None, [owner_id])) as tx:
                    return await change(tx)
            except SQLAlchemyError as error:
                log.error("Cannot record a delivery, and will try again: %s", error)
                await asyncio.sleep(5)
