"""A starting point for a plugin's adapter, so that it need only connect, listen and send."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime

from adapters.errors import Rejected
from adapters.health import Health
from adapters.markdown import styled
from adapters.messages import Address, Draft, Incoming, Media, Outgoing, Panel, Profile, Sent
from adapters.protocol import Adapter, Receiver, WebAnswer


def plain_text(markdown: str) -> str:
    """Markdown without its styles and escapes, for a platform that shows only plain text."""
    return styled.plain(styled.parse(markdown))


class BaseAdapter(Adapter, ABC):
    """An `Adapter` that lacks every optional ability. Override those that the platform has."""

    webhook_path = ""

    def __init__(self, platform: str) -> None:
        self.platform = platform
        self.health = Health()

    @abstractmethod
    async def connect(self) -> str:
        """Check the credentials, and return the bot's account as `PLATFORM:ID`."""

    @abstractmethod
    async def listen(self, receive: Receiver) -> None:
        """Pass events to `receive` until cancelled. Call `health.works()` once they flow."""

    @abstractmethod
    def send(self, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
        """Send a message, yielding after each part. Never retry: the outbox does."""

    async def close(self) -> None:
        return None

    async def typing(self, to: Address) -> None:
        return None

    def draft_pause(self, to: Address) -> float | None:
        return None

    async def draft(self, to: Address, draft: Draft) -> str:
        raise Rejected(f"{self.platform} shows no drafts")

    async def edit(self, to: Address, message_id: str, markdown: str) -> None:
        return None

    async def download(self, media: Media, max_bytes: int) -> bytes:
        raise Rejected(f"{self.platform} has no files")

    async def earlier(self, to: Address, message_id: str) -> list[Incoming]:
        return []

    async def missed(self, since: datetime, threads: Sequence[Address]) -> AsyncIterator[Incoming]:
        for incoming in list[Incoming]():
            yield incoming

    async def profile(self, person: str) -> Profile:
        return Profile()

    async def is_member(self, room: str, person: str) -> bool:
        """No, since a permission that cannot be checked is refused."""
        return False

    async def webhook(
        self, headers: Mapping[str, str], body: bytes, receive: Receiver
    ) -> WebAnswer:
        return WebAnswer(404)

    async def show_home(self, person: str, panels: Sequence[Panel]) -> None:
        return None
