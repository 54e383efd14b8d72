"""Lets a worker with no tokens ask a platform something, through the worker that serves it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any, cast, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from adapters.errors import NotSent, PlatformError, Rejected
from adapters.lookups import HistoryPage, Lookups, PersonDetails, RoomDetails, lookups_of
from adapters.messages import Address, Draft, Incoming, Media, Profile
from adapters.protocol import Adapter, Platform, platform_of
from bot.runtime.cluster.leases import ClusterWorker
from bot.runtime.worker import serving

_PATIENCE_SECONDS = 60
_QUESTIONS = ("typing", "profile", "is_member", "earlier", "download")
_LOOKUPS = ("person", "people", "room", "rooms", "rooms_of", "members", "history", "site")
_CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@cache
def _serializers(question: str) -> tuple[TypeAdapter[Any], TypeAdapter[Any]]:
    """Return the serializers for the arguments of a method, and for its result."""
    method = getattr(Lookups if question in _LOOKUPS else Platform, question)
    *arguments, answer = get_type_hints(method).values()
    return TypeAdapter(tuple[*arguments]), TypeAdapter(answer | None, config=_CONFIG)  # type: ignore[valid-type]


class Relay:
    """Asks other workers about their platforms, and answers for the accounts that this one serves.

    A question travels as an announcement. Its answer may be a whole file, so it goes in a table.
    """

    def __init__(self, worker: ClusterWorker, adapters: Mapping[str, Adapter]) -> None:
        self._worker = worker
        self._adapters = adapters
        self._asked: dict[str, asyncio.Future[tuple[str, bool]]] = {}
        worker.listen("question", self._answer)
        worker.listen("answer", self._answered)

    def to(self, account: str) -> Platform | None:
        """Return a stand-in for an account's platform, or None if no worker serves it."""
        return _RelayedPlatform(self, account) if account in self._worker.accounts else None

    async def ask(self, account: str, question: str, *arguments: object) -> Any:
        """Call a method of `Platform` or `Lookups` in the worker that serves this account."""
        key, (given, answer) = secrets.token_hex(8), _serializers(question)
        self._asked[key] = asyncio.get_running_loop().create_future()
        try:
            details = given.dump_python(arguments, mode="json")
            await self._worker.announce("question", key, account, question, details)
            trouble, is_lasting = await asyncio.wait_for(self._asked[key], _PATIENCE_SECONDS)
        except TimeoutError:
            raise NotSent(f"the worker that serves {account} did not answer") from None
        finally:
            del self._asked[key]
        if trouble:
            raise Rejected(trouble) if is_lasting else NotSent(trouble)
        return answer.validate_json(await self._worker.shared.collect(key) or b"null")

    async def _answer(self, key: str, account: str, question: str, details: object) -> None:
        if question not in (*_QUESTIONS, *_LOOKUPS) or not self._worker.held_since(
            serving(account)
        ):
            return
        given, answer = _serializers(question)
        try:
            adapter = self._adapters[account]
            ask = getattr(lookups_of(adapter) if question in _LOOKUPS else adapter, question)
            if (found := await ask(*given.validate_python(details))) is not None:
                await self._worker.shared.leave(key, answer.dump_json(found))
        except PlatformError as error:
            await self._worker.announce("answer", key, str(error), isinstance(error, Rejected))
        else:
            await self._worker.announce("answer", key, "", False)

    async def _answered(self, key: str, trouble: str, is_lasting: bool) -> None:
        if (waiting := self._asked.get(key)) and not waiting.done():
            waiting.set_result((trouble, is_lasting))


class _RelayedPlatform:
    """A platform that is reached through another worker.

    It shows no drafts: they are too many, and too long for an announcement.
    """

    def __init__(self, relay: Relay, account: str) -> None:
        self.platform = platform_of(account)
        self.lookups = _RelayedLookups(partial(relay.ask, account))
        self._relay = relay
        self._account = account

    def draft_pause(self, to: Address) -> float | None:
        return None

    async def draft(self, to: Address, draft: Draft) -> str:
        raise Rejected("a worker with no token shows no drafts")

    async def typing(self, to: Address) -> None:
        await self._relay.ask(self._account, "typing", to)

    async def download(self, media: Media, max_bytes: int) -> bytes:
        return bytes(await self._relay.ask(self._account, "download", media, max_bytes))

    async def earlier(self, to: Address, message_id: str) -> list[Incoming]:
        return list(await self._relay.ask(self._account, "earlier", to, message_id))

    async def profile(self, person: str) -> Profile:
        found: Profile = await self._relay.ask(self._account, "profile", person)
        return found

    async def is_member(self, room: str, person: str) -> bool:
        return bool(await self._relay.ask(self._account, "is_member", room, person))


class _RelayedLookups(Lookups):
    """A platform's lookups, reached through another worker."""

    def __init__(self, ask: Callable[..., Awaitable[Any]]) -> None:
        self._ask = ask

    async def person(self, person: str) -> PersonDetails | None:
        return cast(PersonDetails | None, await self._ask("person", person))

    async def people(self) -> dict[str, PersonDetails] | None:
        return cast(dict[str, PersonDetails] | None, await self._ask("people"))

    async def room(self, room: str) -> RoomDetails | None:
        return cast(RoomDetails | None, await self._ask("room", room))

    async def rooms(self) -> dict[str, RoomDetails] | None:
        return cast(dict[str, RoomDetails] | None, await self._ask("rooms"))

    async def rooms_of(self, person: str) -> frozenset[str] | None:
        return cast(frozenset[str] | None, await self._ask("rooms_of", person))

    async def members(self, room: str) -> frozenset[str] | None:
        return cast(frozenset[str] | None, await self._ask("members", room))

    async def history(
        self, chat: str, thread: str, since: datetime, position: str
    ) -> HistoryPage | None:
        return cast(HistoryPage | None, await self._ask("history", chat, thread, since, position))

    async def site(self) -> str | None:
        return cast(str | None, await self._ask("site"))
