"""What can go wrong with a platform, in terms that do not depend on which."""

from adapters.messages import RoomMoved


class PlatformError(Exception):
    """The platform did not do what was asked."""


class BadCredentials(PlatformError):
    """A token was rejected. Trying again cannot help."""


class NotSent(PlatformError):
    """The request had no effect, so it is safe to repeat."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class OutcomeUnknown(PlatformError):
    """The request went out and no answer came back."""


class Rejected(PlatformError):
    """The platform will never accept this request."""


class TooLarge(Rejected):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"it is larger than {max_bytes / 2**20:.3g} MB")


class ChatMoved(PlatformError):
    def __init__(self, move: RoomMoved) -> None:
        super().__init__(f"the chat is now {move.new_chat}")
        self.move = move


class Blocked(Rejected):
    """The person has blocked the bot, or it has been removed from the room."""
