"""What the bot needs of a platform."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from adapters.health import Health
from adapters.messages import Address, Draft, Event, Incoming, Media, Outgoing, Panel, Profile, Sent

Receiver = Callable[[Event], Awaitable[None]]
"""Returns once the event is safely stored. If it raises, the event must not be acknowledged."""


@dataclass(frozen=True)
class WebAnswer:
    status: int
    body: str = ""
    content_type: str = "text/plain"


class Platform(Protocol):
    """What a turn may ask for while it runs.

    People and rooms are named by handles, such as `slack:U123`. Failures are PlatformErrors.
    """

    platform: str

    async def typing(self, to: Address) -> None:
        """Show for a few seconds that a reply is coming."""

    def draft_pause(self, to: Address) -> float | None:
        """Seconds before a reply's first draft, and between drafts. None if it takes none."""

    async def draft(self, to: Address, draft: Draft) -> str:
        """Show an unfinished reply. If that leaves a message in the chat, return its id."""

    async def download(self, media: Media, max_bytes: int) -> bytes:
        """Rejected, with the cause, if it is larger or cannot be had."""

    async def earlier(self, to: Address, message_id: str) -> list[Incoming]:
        """What people said in a thread before this message, oldest first, with their profiles."""

    async def profile(self, person: str) -> Profile: ...

    async def is_member(self, room: str, person: str) -> bool:
        """Guests and people from other organisations do not count."""


class Adapter(Platform, Protocol):
    """A platform, with the means to listen and to send."""

    health: Health
    webhook_path: str
    """Where the platform posts events to us. Empty if we fetch them."""

    async def connect(self) -> str:
        """Check the credentials, and return the name of the bot's account."""

    async def listen(self, receive: Receiver) -> None:
        """Pass events on until cancelled, reconnecting as needed."""

    async def webhook(
        self, headers: Mapping[str, str], body: bytes, receive: Receiver
    ) -> WebAnswer:
        """Check that a request is the platform's, and pass its event on. Names are lower case."""

    def missed(self, since: datetime, threads: Sequence[Address]) -> AsyncIterator[Incoming]:
        """What was said in our chats and these threads, if the platform does not keep it for us."""

    async def close(self) -> None: ...

    def send(self, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
        """Convert, split and send a message, yielding after each part. It never retries."""

    async def edit(self, to: Address, message_id: str, markdown: str) -> None:
        """Change the text of a short message that was sent."""

    async def show_home(self, person: str, panels: Sequence[Panel]) -> None: ...


def platform_of(handle: str) -> str:
    return handle.partition(":")[0]


def native_id(handle: str) -> str:
    """The platform's own id. For a person it also addresses their direct chat."""
    return handle.partition(":")[2]
