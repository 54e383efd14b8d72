"""The Telegram adapter."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

from telegram import (
    Bot,
    ChatMember,
    ChatMemberRestricted,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    Message,
    ReplyParameters,
    Update,
)
from telegram.constants import ChatAction
from telegram.error import BadRequest
from telegram.request import HTTPXRequest

from adapters.errors import PlatformError, Rejected
from adapters.health import Health
from adapters.markdown.styled import code_block
from adapters.messages import Address, Outgoing, Profile, Sent
from adapters.protocol import Receiver, native_id
from adapters.telegram.entities import Part, to_parts
from adapters.telegram.failures import translated
from adapters.telegram.polling import poll
from adapters.telegram.updates import Reader

log = logging.getLogger(__name__)
# Telegram would fetch any address that the model was talked into writing.
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_MEMBERS = (ChatMember.OWNER, ChatMember.ADMINISTRATOR, ChatMember.MEMBER)


class TelegramAdapter:
    platform = "telegram"
    webhook_path = ""

    def __init__(
        self,
        token: str,
        api_url: str | None = None,
        menu: Mapping[str, str] | None = None,
        *,
        timeout: float = 20,
        poll_seconds: int = 25,
    ) -> None:
        self.health = Health()
        self._menu = menu or {}
        self._poll_seconds = poll_seconds
        self._polling = HTTPXRequest(connection_pool_size=1, read_timeout=timeout)
        # httpx slows down with many connections, and Telegram takes about 30 messages a second.
        self._requests = HTTPXRequest(16, read_timeout=timeout, pool_timeout=60)
        root = (api_url or "https://api.telegram.org").rstrip("/")
        self._bot = Bot(
            token, f"{root}/bot", request=self._requests, get_updates_request=self._polling
        )

    async def connect(self) -> str:
        with translated():
            await self._bot.initialize()
        with suppress(PlatformError), translated():
            await self._bot.set_my_commands(list(self._menu.items()))
        if self._bot.bot.can_read_all_group_messages is False:
            log.info(
                "Telegram's privacy mode is on: in groups, @%s sees only commands and replies. "
                "Make it a group admin, or send /setprivacy to @BotFather and add it again.",
                self._bot.username,
            )
        return Reader(self._bot.bot).account

    async def listen(self, receive: Receiver) -> None:
        reader = Reader(self._bot.bot)

        async def handle(update: Update) -> None:
            if event := reader.event(update):
                await receive(event)
            if update.callback_query:
                # This only stops the button's spinner.
                with suppress(PlatformError), translated():
                    await self._bot.answer_callback_query(update.callback_query.id)

        await poll(self._bot, self._polling, self._poll_seconds, handle)

    async def close(self) -> None:
        await self._polling.shutdown()
        await self._requests.shutdown()

    async def send(self, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
        parts = to_parts(message.markdown)
        keys = [InlineKeyboardButton(b.label, callback_data=b.command) for b in message.buttons]
        for index in range(message.parts_sent, len(parts)):
            last_text = index == len(parts) - 1
            keyboard = InlineKeyboardMarkup([keys]) if keys and last_text else None
            with translated(to.chat):
                sent = await self._send_text(to, parts[index], keyboard)
            yield Sent(str(sent.id), last_text and not message.attachment)
        if file := message.attachment:
            with translated(to.chat):
                sent = await self._bot.send_document(
                    document=file.data, filename=file.name, **_destination(to)
                )
            yield Sent(str(sent.id), last=True)

    async def edit(self, to: Address, message_id: str, markdown: str) -> None:
        part = to_parts(markdown)[0]
        try:
            with translated(to.chat):
                await self._bot.edit_message_text(
                    part.text,
                    to.chat,
                    int(message_id),
                    entities=part.entities or None,
                    link_preview_options=_NO_PREVIEW,
                )
        except Rejected as error:
            if "not modified" not in str(error):
                raise

    async def typing(self, to: Address) -> None:
        with translated(to.chat):
            await self._bot.send_chat_action(to.chat, ChatAction.TYPING, _topic(to))

    def draft_pause(self, to: Address) -> float | None:
        return None

    async def profile(self, person: str) -> Profile:
        with translated():
            return Profile((await self._bot.get_chat(native_id(person))).full_name or "")

    async def is_member(self, room: str, person: str) -> bool:
        with translated(native_id(room)):
            member = await self._bot.get_chat_member(native_id(room), int(native_id(person)))
        if isinstance(member, ChatMemberRestricted):
            return member.is_member
        return member.status in _MEMBERS

    async def _send_text(
        self, to: Address, part: Part, keyboard: InlineKeyboardMarkup | None
    ) -> Message:
        options: dict[str, Any] = {
            **_destination(to),
            "text": part.text,
            "reply_markup": keyboard,
            "link_preview_options": _NO_PREVIEW,
        }
        try:
            return await self._bot.send_message(entities=part.entities or None, **options)
        except BadRequest:
            if not part.entities:
                raise
        # One link that Telegram dislikes fails the whole message. Send it plain, then the links.
        sent = await self._bot.send_message(**options)
        links = "\n".join(dict.fromkeys(entity.url for entity in part.entities if entity.url))
        for addresses in to_parts(code_block(links)) if links else []:
            await self._bot.send_message(
                text=addresses.text, link_preview_options=_NO_PREVIEW, **_destination(to)
            )
        return sent


def _topic(to: Address) -> int | None:
    return int(to.thread) if to.thread else None


def _destination(to: Address) -> dict[str, Any]:
    quote = to.reply_to and ReplyParameters(int(to.reply_to), allow_sending_without_reply=True)
    return {"chat_id": to.chat, "message_thread_id": _topic(to), "reply_parameters": quote or None}
