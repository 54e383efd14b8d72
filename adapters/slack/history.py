"""Fetches past messages from Slack: a thread's start, what the bot missed, and a channel's past."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from adapters.errors import PlatformError, Rejected
from adapters.lookups import HistoryPage
from adapters.messages import Address, Incoming, Profile
from adapters.protocol import native_id
from adapters.slack.directory import Payload
from adapters.slack.events import Reader, time_of
from adapters.slack.failures import translated
from adapters.slack.paging import Method, all_pages, next_cursor

log = logging.getLogger(__name__)

_MOST_EARLIER = 50
_PAGE = 200
_FAR_AHEAD = "9999999999.000000"
_EVERY_KIND = "im,mpim,private_channel,public_channel"


async def earlier(reader: Reader, to: Address, message_id: str) -> list[Incoming]:
    """Fetch a thread's messages before this one.

    Of a long thread, keep the first and the latest.
    """
    if to.thread in ("", message_id):
        return []
    replies = reader.client.conversations_replies
    thread = await all_pages(replies, "messages", channel=to.chat, ts=to.thread, latest=message_id)
    before = [each for each in _in_order(thread) if float(each["ts"]) < float(message_id)]
    del before[1 : 1 - _MOST_EARLIER]
    said = [found for each in before if (found := await _thread_message(reader, to, each))]
    people = list({each.sender for each in said if not each.profile})
    looked_up = await asyncio.gather(*(_profile(reader, person) for person in people))
    profiles = dict(zip(people, looked_up, strict=True))
    return [replace(each, profile=each.profile or profiles[each.sender]) for each in said]


async def missed(
    reader: Reader, since: datetime, threads: Sequence[Address]
) -> AsyncIterator[Incoming]:
    """Yield the messages sent after `since`, chat by chat.

    Slack cannot list new replies to old threads, so the caller names the threads to read.
    """
    ours = await all_pages(
        reader.client.users_conversations,
        "channels",
        wait_for_limits=True,
        types=_EVERY_KIND,
        exclude_archived=True,
    )
    for chat in dict.fromkeys([*(each.chat for each in threads), *(each["id"] for each in ours)]):
        roots = {each.thread for each in threads if each.chat == chat and each.thread}
        for message in await _since(reader, chat, roots, since):
            if incoming := await _if_readable(reader, message | {"channel": chat}):
                yield incoming


async def page(
    reader: Reader, chat: str, thread: str, since: datetime, position: str
) -> HistoryPage:
    """Fetch one page: of the top level going back in time, or of a thread going forward.

    The position is a message's id, since Slack's cursors expire.
    """
    client, oldest = reader.client, f"{since.timestamp():.6f}"
    with translated():
        if thread:
            answer = await client.conversations_replies(
                channel=chat, ts=thread, oldest=position or oldest, limit=_PAGE
            )
        else:
            # Without `latest`, Slack would begin at `oldest` and page forward.
            answer = await client.conversations_history(
                channel=chat, oldest=oldest, latest=position or _FAR_AHEAD, limit=_PAGE
            )
    found = [each for each in _in_order(answer["messages"]) if each["ts"] not in (thread, position)]
    read = [await _if_readable(reader, each | {"channel": chat}) for each in found]
    has_more = found and (answer.get("has_more") or next_cursor(answer))
    return HistoryPage(
        [each for each in read if each],
        [each["ts"] for each in reversed(found) if each.get("reply_count") and not thread],
        found[-1 if thread else 0]["ts"] if has_more else "",
    )


async def _if_readable(reader: Reader, message: Payload) -> Incoming | None:
    """Parse a message, or log and skip one that would stop every catch-up at the same place."""
    try:
        return await reader.message(message)
    except PlatformError:
        raise
    except Exception:
        log.exception(
            "Skipped %s in slack:%s, which is unreadable", message["ts"], message["channel"]
        )
        return None


async def _since(reader: Reader, chat: str, roots: set[str], since: datetime) -> list[Payload]:
    async def read(method: Method, **which: Any) -> list[Payload]:
        oldest = f"{since.timestamp():.6f}"
        try:
            return await all_pages(method, "messages", True, channel=chat, oldest=oldest, **which)
        except Rejected as error:
            log.warning("Cannot catch up on slack:%s: %s", chat, error)
            return []

    found = await read(reader.client.conversations_history)
    for root in roots | {each["ts"] for each in found if each.get("reply_count")}:
        found += await read(reader.client.conversations_replies, ts=root)
    return [each for each in _in_order(found) if time_of(each["ts"]) > since]


def _in_order(messages: list[Payload]) -> list[Payload]:
    """Sort messages and drop duplicates, since each page of a thread repeats its first message."""
    return sorted({each["ts"]: each for each in messages}.values(), key=lambda m: float(m["ts"]))


async def _thread_message(reader: Reader, to: Address, message: Payload) -> Incoming | None:
    """Read one message of a thread. Other apps' count too: a thread often starts with an alert."""
    said = await reader.message(message | {"channel": to.chat})
    return said and replace(said, address=replace(to, reply_to=said.id), opens_thread=False)


async def _profile(reader: Reader, person: str) -> Profile | None:
    try:
        return await reader.directory.profile(native_id(person))
    except PlatformError:
        return None
