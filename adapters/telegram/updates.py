"""Turns Telegram's updates into our messages."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from telegram import CallbackQuery, Chat, Message, MessageEntity, Update, User
from telegram.helpers import effective_message_type

from adapters.messages import (
    Address,
    Addressee,
    Event,
    Incoming,
    Profile,
    Room,
    RoomMoved,
    with_unread_attachment,
)

KINDS = (Update.MESSAGE, Update.CALLBACK_QUERY)
_COMMAND = re.compile(r"(/\w+)@(\w+)")


def room_moved(old_chat: int | str, new_chat: int | str) -> RoomMoved:
    return RoomMoved(str(old_chat), str(new_chat), f"telegram:{old_chat}", f"telegram:{new_chat}")


@dataclass(frozen=True)
class Reader:
    """Reads updates as one bot sees them."""

    me: User

    @property
    def account(self) -> str:
        return f"telegram:{self.me.id}"

    def event(self, update: Update) -> Event | None:
        if update.callback_query:
            return self._press(update.callback_query)
        message = update.message
        if message and message.migrate_to_chat_id:
            return room_moved(message.chat_id, message.migrate_to_chat_id)
        if message and message.migrate_from_chat_id:
            return room_moved(message.migrate_from_chat_id, message.chat_id)
        return self._message(message) if message else None

    def _message(self, message: Message) -> Incoming | None:
        user, chat = message.from_user, message.sender_chat
        # Anonymous admins and channels share one placeholder user, so their chat stands in.
        if chat:
            sender, profile = chat.id, Profile(chat.title or "")
        elif user and not user.is_bot:
            sender, profile = user.id, _profile(user)
        else:
            return None
        raw = message.text or message.caption or ""
        addressee = self._addressee(message, raw)
        text = self._without_us(raw)
        if raw and (not text or text.split()[0] == "/start"):
            text = "👋"
        if message.effective_attachment:
            text = with_unread_attachment(text, effective_message_type(message) or "a file")
        if not text:
            return None
        room = _room(message.chat)
        address = self._address(message, reply_to=str(message.id) if room else "")
        return Incoming(
            str(message.id),
            address,
            f"telegram:{sender}",
            text,
            message.date,
            addressee,
            room,
            profile,
            quoted=str(quoted.id) if (quoted := _quoted(message)) else "",
        )

    def _press(self, query: CallbackQuery) -> Incoming | None:
        if not isinstance(query.message, Message) or not query.data:
            return None
        return Incoming(
            f"press-{query.id}",
            self._address(query.message),
            f"telegram:{query.from_user.id}",
            query.data,
            datetime.now(UTC),
            room=_room(query.message.chat),
            profile=_profile(query.from_user),
        )

    def _address(self, message: Message, reply_to: str = "") -> Address:
        # Reply chains have a thread id too, and the General topic must be sent none.
        topic = str(message.message_thread_id) if message.is_topic_message else ""
        return Address(self.account, str(message.chat_id), topic, reply_to)

    def _addressee(self, message: Message, text: str) -> Addressee:
        if message.chat.type == Chat.PRIVATE:
            return Addressee.BOT
        if command := _COMMAND.match(text):
            return Addressee.BOT if self._is_us(command[2]) else Addressee.OTHERS
        named = message.parse_entities([MessageEntity.TEXT_MENTION])
        if self._mention.search(text) or any(entity.user == self.me for entity in named):
            return Addressee.BOT
        if (quoted := _quoted(message)) and quoted.from_user == self.me:
            return Addressee.BOT
        return Addressee.ROOM

    @property
    def _mention(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)@{self.me.username}\b[:,]?\s?", re.IGNORECASE | re.ASCII)

    def _is_us(self, username: str) -> bool:
        return username.lower() == (self.me.username or "").lower()

    def _without_us(self, text: str) -> str:
        if (command := _COMMAND.match(text)) and self._is_us(command[2]):
            text = command[1] + text[command.end() :]
        return self._mention.sub("", text).strip()


def _quoted(message: Message) -> Message | None:
    quoted = message.reply_to_message
    # Every message in a topic quotes the service message that opened it.
    return quoted if quoted and not quoted.forum_topic_created else None


def _room(chat: Chat) -> Room | None:
    return None if chat.type == Chat.PRIVATE else Room(f"telegram:{chat.id}", chat.title or "")


def _profile(user: User) -> Profile:
    return Profile(user.full_name, user.language_code or "")
