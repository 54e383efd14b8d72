"""What the bot needs of a platform."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol

from adapters.messages import Address, Event, Outgoing, Profile, Sent

Receiver = Callable[[Event], Awaitable[None]]
"""Returns once the event is safely stored. If it raises, the event must not be acknowledged."""


class Adapter(Protocol):
    """People and rooms are named by handles, such as `slack:U123`. Failures are PlatformErrors."""

    platform: str
    shows_drafts: bool

    async def connect(self) -> str:
        """Check the credentials, and return the name of the bot's account."""

    async def listen(self, receive: Receiver) -> None:
        """Pass events on until cancelled, reconnecting as needed."""

    async def close(self) -> None: ...

    def send(self, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
        """Convert, split and send a message, yielding after each part. It never retries."""

    async def edit(self, to: Address, message_id: str, markdown: str) -> None:
        """Change the text of a short message that was sent."""

    async def typing(self, to: Address) -> None:
        """Show for a few seconds that a reply is coming."""

    def draft(self, to: Address, markdown: str) -> None:
        """Show an unfinished reply, without waiting. The next message sent there replaces it."""

    async def profile(self, person: str) -> Profile: ...

    async def is_member(self, room: str, person: str) -> bool:
        """Guests and people from other organisations do not count."""


def platform_of(handle: str) -> str:
    return handle.partition(":")[0]


def native_id(handle: str) -> str:
    """The platform's own id. For a person it also addresses their direct chat."""
    return handle.partition(":")[2]
