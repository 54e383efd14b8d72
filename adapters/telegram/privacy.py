"""Notices groups where privacy mode hides messages from the bot."""

from contextlib import suppress

from telegram import Bot, Chat, ChatMember, Update

from adapters.errors import PlatformError
from adapters.messages import Advice
from adapters.telegram.failures import translated


class Privacy:
    """Checks whether privacy mode limits what the bot hears in a group."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._checked: set[int] = set()

    async def advice(self, update: Update) -> Advice | None:
        """Return advice for the operator if privacy mode hides messages in this update's group.

        Each group is checked once, and again when the bot's membership there changes.
        """
        chat = update.effective_chat
        if not chat or chat.type not in (Chat.GROUP, Chat.SUPERGROUP) or not self._is_on:
            return None
        if chat.id in self._checked and not update.my_chat_member:
            return None
        self._checked.add(chat.id)
        with suppress(PlatformError), translated():
            # It may have been turned off since we connected.
            await self._bot.get_me()
            ours = await self._bot.get_chat_member(chat.id, self._bot.id)
            if self._is_on and ours.status in (ChatMember.MEMBER, ChatMember.RESTRICTED):
                return Advice(
                    f"privacy:telegram:{chat.id}",
                    f"Telegram's privacy mode is on, so in the group telegram:{chat.id} I see only "
                    "commands and replies to me. Make me an admin there, or send /setprivacy to "
                    "@BotFather, choose Disable, and add me to the group again.",
                )
        return None

    @property
    def _is_on(self) -> bool:
        return self._bot.bot.can_read_all_group_messages is False
