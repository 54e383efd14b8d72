"""Turns Slack's payloads into our messages."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from adapters.messages import Address, Addressee, Incoming, Room, with_unread_attachment
from adapters.slack.mrkdwn import to_text

Payload = dict[str, Any]

_PEOPLES_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_SLACKBOT = "USLACKBOT"


@dataclass(frozen=True)
class Reader:
    """Reads events as one bot user sees them."""

    bot_user: str

    @property
    def account(self) -> str:
        return f"slack:{self.bot_user}"

    def message(self, event: Payload) -> Incoming | None:
        """A `message` and its twin `app_mention` give the same result."""
        sender = event.get("user")
        if event.get("bot_id") or sender in (None, self.bot_user, _SLACKBOT):
            return None
        if event.get("subtype") not in _PEOPLES_SUBTYPES:
            return None
        channel, ts, thread = event["channel"], event["ts"], event.get("thread_ts", "")
        raw = event.get("text") or ""
        mentioned = _MENTION.findall(raw)
        room = None if event.get("channel_type") == "im" else _room(channel)
        text = to_text(re.sub(rf"<@{self.bot_user}(?:\|[^<>]*)?>(?:[:,](?=\s))?", "", raw)).strip()
        for shared in event.get("attachments") or []:
            if shared.get("is_share"):
                words = to_text(shared.get("text") or shared.get("fallback") or "")
                text = f"{text}\n[forwarded] {words}".strip()
        if self.bot_user in mentioned:
            text = text or "👋"
        for file in event.get("files") or []:
            text = with_unread_attachment(text, file.get("name") or "a file")

        if room is None or self.bot_user in mentioned:
            addressee = Addressee.BOT
        elif mentioned:
            addressee = Addressee.OTHERS
        else:
            addressee = Addressee.THREAD if thread else Addressee.ROOM
        quoted = thread
        if room and (addressee is Addressee.BOT or text.startswith("!")):
            thread = thread or ts
        address = Address(self.account, channel, thread, reply_to=ts if room else "")
        return Incoming(
            ts,
            address,
            f"slack:{sender}",
            text,
            _time(ts),
            addressee,
            room,
            quoted=quoted,
            opens_thread=not thread,
        )

    def command(self, command: Payload, channel: str) -> Incoming:
        text = to_text(command.get("text") or "").strip().lstrip("/!") or "help"
        return Incoming(
            command["trigger_id"],
            Address(self.account, channel),
            f"slack:{command['user_id']}",
            f"/{text}",
            datetime.now(UTC),
            room=_room(channel),
        )

    def press(self, body: Payload) -> Incoming:
        action, channel = body["actions"][0], body["channel"]["id"]
        thread = body.get("message", {}).get("thread_ts", "")
        return Incoming(
            f"press-{action['action_ts']}",
            Address(self.account, channel, thread),
            f"slack:{body['user']['id']}",
            action["value"],
            _time(action["action_ts"]),
            room=_room(channel),
        )


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def _room(channel: str) -> Room | None:
    return None if is_direct(channel) else Room(f"slack:{channel}")


def _time(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)
