"""What passes between a platform and the bot."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto


@dataclass(frozen=True)
class Address:
    """Where to speak: one of our accounts, a chat, a thread or topic, and a message to quote."""

    account: str
    chat: str
    thread: str = ""
    reply_to: str = ""


@dataclass(frozen=True)
class Profile:
    name: str = ""
    language: str = ""
    timezone: str = ""


@dataclass(frozen=True)
class Room:
    handle: str
    title: str = ""


class Addressee(Enum):
    BOT = auto()
    THREAD = auto()
    """Whoever is in the thread: the bot, if it has joined."""
    ROOM = auto()
    OTHERS = auto()


@dataclass(frozen=True)
class Incoming:
    """A message or a button press. `id` is unique in its chat, and the same when redelivered.

    `room` is None in a direct chat. `profile` is set where it comes with the message.
    `quoted` is the message that it replies to, or its thread's first. With `opens_thread`, an
    answer to it belongs in a thread that has its id.
    """

    id: str
    address: Address
    sender: str
    text: str
    sent_at: datetime
    addressee: Addressee = Addressee.BOT
    room: Room | None = None
    profile: Profile | None = None
    quoted: str = ""
    opens_thread: bool = False


@dataclass(frozen=True)
class RoomMoved:
    """A room has a new id on its platform."""

    old_chat: str
    new_chat: str
    old_handle: str
    new_handle: str


Event = Incoming | RoomMoved


@dataclass(frozen=True)
class Button:
    """Pressing it is the same as sending `command`, so it needs no permissions of its own."""

    label: str
    command: str


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes


@dataclass(frozen=True)
class Outgoing:
    """`key` is unique to the message. `parts_sent` and `unsure` resume an earlier attempt."""

    key: str
    markdown: str
    buttons: tuple[Button, ...] = ()
    attachment: Attachment | None = None
    parts_sent: int = 0
    unsure: bool = False


@dataclass(frozen=True)
class Sent:
    """The platform took one part of a message."""

    id: str
    last: bool


def with_unread_attachment(text: str, kind: str) -> str:
    """Tells the model of a file, so that it is not met with silence."""
    return f"{text}\n[attached: {kind}, which you cannot open]".strip()
