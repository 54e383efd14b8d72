"""What the platforms say about people and rooms, as far as permissions depend on it.

No answer is more than two minutes old. No method raises or takes more than three seconds, and when
the platform cannot say, the answer is no. Never ask inside a write transaction.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import TypeVar

from adapters.errors import NotSent
from adapters.links import message_link
from adapters.lookups import Lookups, PersonDetails, RoomDetails, Standing, lookups_of
from adapters.protocol import Platform, platform_of
from bot.turns.answer_cache import PATIENCE_SECONDS, TRUSTED_FOR, AnswerCache
from bot.turns.services import Services

T = TypeVar("T")

ROOMS_ASKED_SINGLY = 20
"""The most rooms to check for a person, on a platform that cannot list theirs."""
_PEOPLE_ASKED_SINGLY = 50
_PEOPLE_IN_ONE_CALL = 999
_RETRY_AFTER = timedelta(seconds=30)
_RENEW_LISTING_AFTER = timedelta(seconds=80)

_FULL = (Standing.MEMBER, Standing.COLLEAGUE, Standing.USER)
# A colleague in a sister workspace cannot read this one's public channels.
_INSIDERS = (Standing.MEMBER, Standing.BOT, Standing.DEACTIVATED)


class _Account:
    """One bot account's questions, each with its cache."""

    def __init__(self, services: Services, account: str) -> None:
        self._services, self._account = services, account
        self.is_large = False

        def cached(
            what: str,
            method: Callable[[Lookups], Callable[..., Awaitable[T | None]]],
            retry_after: timedelta = _RETRY_AFTER,
            renew_after: timedelta = TRUSTED_FOR,
        ) -> AnswerCache[T]:
            async def ask(*about: str) -> T | None:
                return await method(lookups_of(self._platform()))(*about)

            name = f"for {account} {what}"
            return AnswerCache(
                services, name, ask, retry_after=retry_after, renew_after=renew_after
            )

        self.person: AnswerCache[PersonDetails] = cached("the person", lambda each: each.person)
        self.people: AnswerCache[dict[str, PersonDetails]] = cached(
            "its people", lambda each: each.people, TRUSTED_FOR, _RENEW_LISTING_AFTER
        )
        self.room: AnswerCache[RoomDetails] = cached("the room", lambda each: each.room)
        self.rooms: AnswerCache[dict[str, RoomDetails]] = cached(
            "its rooms", lambda each: each.rooms
        )
        self.rooms_of: AnswerCache[frozenset[str]] = cached(
            "the rooms of", lambda each: each.rooms_of, TRUSTED_FOR
        )
        self.members: AnswerCache[frozenset[str]] = cached("who is in", lambda each: each.members)
        self.site: AnswerCache[str] = cached("its site", lambda each: each.site)
        self.is_member = AnswerCache(services, f"for {account} the membership", self._is_member)

    async def _is_member(self, room: str, person: str) -> bool:
        return await self._platform().is_member(room, person)

    def _platform(self) -> Platform:
        if platform := self._services.platform(self._account):
            return platform
        raise NotSent("no process serves it")


class Directory:
    """Answers questions about people and rooms, given by handle, as one bot account sees them."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._accounts: dict[str, _Account] = {}

    async def person(
        self, account: str, person: str, seconds: float = PATIENCE_SECONDS
    ) -> PersonDetails | None:
        """Describe a person, or return None if the platform does not within `seconds`."""
        if not (asks := self._for(account, person)):
            return None
        listed = (asks.people.known() or {}).get(person)
        return asks.person.known(person) or listed or await asks.person.get(person, seconds=seconds)

    async def room(
        self, account: str, room: str, seconds: float = PATIENCE_SECONDS
    ) -> RoomDetails | None:
        """Describe a room, or return None if the platform does not within `seconds`."""
        if not (asks := self._for(account, room)):
            return None
        until = asyncio.get_running_loop().time() + seconds
        # One listing serves all of the bot's rooms, but for those that it has joined since.
        listed = (await asks.rooms.get(seconds=seconds) or {}).get(room)
        if listed or asks.rooms.is_waiting():
            return listed
        left = until - asyncio.get_running_loop().time()
        return await _in_time(asks.room.get(room, seconds=seconds), None, left)

    async def is_full_member(self, account: str, person: str) -> bool:
        """Whether someone is a person, and not a guest, an outsider or deactivated."""
        found = await self.person(account, person)
        return bool(found and found.standing in _FULL)

    async def rooms_of(self, account: str, person: str, among: Sequence[str]) -> frozenset[str]:
        """Return which of these rooms a person is in. A guest or an outsider is in none.

        Put the likeliest first: where each takes a call, only `ROOMS_ASKED_SINGLY` are checked.
        """
        rooms = [room for room in among if platform_of(room) == platform_of(account)]
        if not (rooms and (asks := self._for(account, person))):
            return frozenset()
        is_full, theirs = await asyncio.gather(
            self.is_full_member(account, person), asks.rooms_of.get(person)
        )
        if theirs is not None or not asks.rooms_of.has_answered(person):
            return (theirs or frozenset()).intersection(rooms if is_full else ())
        del rooms[ROOMS_ASKED_SINGLY:]
        inside = await asyncio.gather(*(asks.is_member.get(room, person) for room in rooms))
        return frozenset(room for room, is_in in zip(rooms, inside, strict=True) if is_in)

    async def public_rooms(self, account: str) -> frozenset[str]:
        """Return the workspace's public channels that the bot is in."""
        rooms = await asks.rooms.get() if (asks := self._for(account, account)) else None
        return frozenset(handle for handle, room in (rooms or {}).items() if room.is_public)

    async def is_internal(self, account: str, room: str) -> bool:
        """Whether only the workspace's full members can read a room."""
        return await _in_time(self._is_internal(account, room), False)

    async def link_to(self, account: str, chat: str, thread: str, message_id: str) -> str:
        """Return a message's permanent link, or nothing if it has none."""
        site = await asks.site.get() if (asks := self._for(account, account)) else None
        return message_link(platform_of(account), site, chat, thread, message_id) if site else ""

    async def name_of(self, account: str, room: str) -> str:
        """Return a channel's name, without the `#`, or nothing if the platform gives none."""
        found = await self.room(account, room)
        return found.name if found else ""

    async def _is_internal(self, account: str, room: str) -> bool:
        asks, details = self._for(account, room), await self.room(account, room)
        if not (asks and details) or details.is_shared:
            return False
        if not (members := await asks.members.get(room)):
            return False
        members -= {account}
        # Listing a large workspace takes many calls, and longer than a reply may wait.
        is_cheaper_singly = asks.is_large and len(members) <= _PEOPLE_ASKED_SINGLY
        # It counts as large until a listing shows otherwise, since this wait may be cut short.
        asks.is_large = True
        listed = (asks.people.known() if is_cheaper_singly else await asks.people.get()) or {}
        asks.is_large = not 0 < len(listed) <= _PEOPLE_IN_ONE_CALL
        if len(unlisted := members - listed.keys()) > _PEOPLE_ASKED_SINGLY:
            return False
        people = await asyncio.gather(*(self.person(account, each) for each in unlisted))
        people += [asks.person.known(each) or listed[each] for each in members - unlisted]
        return all(each and each.standing in _INSIDERS for each in people)

    def _for(self, account: str, handle: str) -> _Account | None:
        """Return an account's questions, or None if it is out of reach or on another platform."""
        if platform_of(handle) != platform_of(account) or not self._services.platform(account):
            return None
        if account not in self._accounts:
            self._accounts[account] = _Account(self._services, account)
        return self._accounts[account]


async def _in_time(work: Awaitable[T], otherwise: T, seconds: float = PATIENCE_SECONDS) -> T:
    """Put one limit on questions that follow each other."""
    try:
        return await asyncio.wait_for(work, seconds)
    except TimeoutError:
        return otherwise


def directory_of(services: Services) -> Directory:
    """Return the process's directory."""
    return services.state(Directory)
