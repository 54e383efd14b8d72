"""Turns Slack's payloads into events."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from slack_sdk.web.async_client import AsyncWebClient

from adapters.messages import (
    Address,
    Addressee,
    Dismissed,
    Event,
    HomeOpened,
    Incoming,
    Joined,
    Profile,
    Revised,
    Room,
    RoomMoved,
    forwarded,
)
from adapters.slack import app_posts, files, mrkdwn
from adapters.slack.directory import Directory, Payload, is_direct

_PEOPLES_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_APPS_SUBTYPES = (*_PEOPLES_SUBTYPES, "bot_message")
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_SLACKBOT = "USLACKBOT"
# Slack wants an acknowledgement within 3 s, and a message may need two rounds of look-ups.
_LOOKUP_SECONDS = 1


@dataclass(frozen=True)
class Reader:
    """Reads Slack's payloads as one bot sees them."""

    client: AsyncWebClient
    directory: Directory
    slack_time: Callable[[], datetime]

    def command(
        self, event_id: str, at: Address, user: str, command: str, discreet: bool = False
    ) -> Incoming:
        """Build the event for a command that left no message: a slash command or a button."""
        room = room_of(at.chat)
        return Incoming(
            event_id,
            at,
            f"slack:{user}",
            command,
            self.slack_time(),
            room=room,
            is_discreet=discreet and room is not None,
        )

    async def event(self, event: Payload) -> Event | None:
        """Return the event that a payload stands for, or None if it is to be ignored."""
        account = self.directory.account
        match event:
            case {"type": "message", "subtype": "message_changed" | "message_deleted"}:
                return await self._revision(event)
            case {"subtype": "channel_join" | "group_join", "user": self.directory.bot_user}:
                return Joined(account, Room(f"slack:{event['channel']}"))
            case {"type": "message" | "app_mention"}:
                return await self.message(event)
            case {"type": "app_home_opened", "tab": "home", "user": user}:
                return HomeOpened(account, f"slack:{user}")
            case {"type": "agent_session_stopped", "channel": channel, "user": user}:
                at = Address(account, channel, event.get("thread_ts", ""))
                return self.command(f"stop-{event['event_ts']}", at, user, "/stop")
            case {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": new}:
                return RoomMoved(old, new, f"slack:{old}", f"slack:{new}")
            case {"type": "channel_left" | "group_left", "channel": channel}:
                return Dismissed(Address(account, channel))
        return None

    async def message(self, event: Payload) -> Incoming | None:
        """Read a message or an app's post. A `message` and its twin `app_mention` give the same."""
        if self._is_from_an_app(event):
            return await self._app_post(event)
        if not self._is_from_a_person(event):
            return None
        channel, ts, thread = event["channel"], event["ts"], event.get("thread_ts", "")
        # In a history, the first message of a thread names itself as its root.
        thread = "" if thread == ts else thread
        text = await self.text(event)
        shared = (files.describe(self.client, f, _LOOKUP_SECONDS) for f in event.get("files") or [])
        media = tuple(await asyncio.gather(*shared))
        mentioned = _MENTION.findall(event.get("text") or "")
        mentions_bot = self.directory.bot_user in mentioned
        if not (text or media or mentions_bot):
            return None
        room = None if event.get("channel_type") == "im" else room_of(channel)
        if room is None or mentions_bot:
            addressee = Addressee.BOT
        elif mentioned:
            addressee = Addressee.OTHERS
        else:
            addressee = Addressee.THREAD if thread else Addressee.ROOM
        quoted = thread
        if room and (mentions_bot or text.startswith("!")):
            thread = thread or ts
        return Incoming(
            ts,
            Address(self.directory.account, channel, thread, reply_to=ts if room else ""),
            f"slack:{event['user']}",
            text if text or media else "👋",
            time_of(ts),
            addressee,
            room,
            quoted=quoted,
            opens_thread=not thread,
            media=media,
            mentions=tuple(
                f"slack:{each}"
                for each in dict.fromkeys(mentioned)
                if each != self.directory.bot_user
            ),
        )

    async def _app_post(self, event: Payload) -> Incoming | None:
        channel, ts, user = event["channel"], event["ts"], event.get("user")
        if not (text := await self.text(event)):
            return None
        thread = "" if event.get("thread_ts") == ts else event.get("thread_ts", "")
        return Incoming(
            ts,
            Address(self.directory.account, channel, thread, reply_to=ts),
            f"slack:{event['bot_id']}",
            text,
            time_of(ts),
            Addressee.ROOM,
            room_of(channel),
            Profile(app_posts.name_of(event)),
            quoted=thread,
            opens_thread=not thread,
            is_app=True,
            posted_as=f"slack:{user}" if user else "",
        )

    async def text(self, message: Payload) -> str:
        """Return a message's plain text, with names for ids and without the bot's own mention."""
        raw = app_posts.mrkdwn_of(message) if message.get("bot_id") else self._typed(message)
        unnamed = mrkdwn.unnamed(raw)
        names = await self.directory.names(unnamed, _LOOKUP_SECONDS) if unnamed else {}
        return mrkdwn.to_text(raw, names)

    def _typed(self, message: Payload) -> str:
        us = rf"<@{self.directory.bot_user}(?:\|[^<>]*)?>(?:[:,](?=\s))?"
        lines = [re.sub(us, "", message.get("text") or "").strip()]
        for shared in message.get("attachments") or []:
            if shared.get("is_share"):
                words = shared.get("text") or shared.get("fallback") or ""
                lines.append(forwarded(shared.get("author_name", ""), words))
        return "\n".join(lines).strip()

    async def _revision(self, event: Payload) -> Revised | None:
        before, after = event.get("previous_message") or {}, event.get("message") or {}
        # A deleted message that has replies is changed into a tombstone.
        deleted = event["subtype"] == "message_deleted" or after.get("subtype") == "tombstone"
        message = before if deleted else after
        is_app = self._is_from_an_app(message)
        words = app_posts.mrkdwn_of if is_app else lambda each: each.get("text")
        # Link previews and reply counts change a message too.
        unchanged = not deleted and words(before) == words(after)
        if unchanged or not (is_app or self._is_from_a_person(message)):
            return None
        at = Address(self.directory.account, event["channel"], message.get("thread_ts", ""))
        return Revised(message["ts"], at, None if deleted else await self.text(after), is_app)

    def _is_from_an_app(self, message: Payload) -> bool:
        return (
            bool(message.get("bot_id"))
            and message.get("user") != self.directory.bot_user
            and message.get("subtype") in _APPS_SUBTYPES
        )

    def _is_from_a_person(self, message: Payload) -> bool:
        return (
            not message.get("bot_id")
            and message.get("user") not in (None, self.directory.bot_user, _SLACKBOT)
            and message.get("subtype") in _PEOPLES_SUBTYPES
        )


def room_of(channel: str) -> Room | None:
    """Return the room for a channel id, or None for a direct chat."""
    return None if is_direct(channel) else Room(f"slack:{channel}")


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)
