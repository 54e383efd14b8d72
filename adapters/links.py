"""Builds links to messages, with no request to the platform."""

import re

_SLACK_TS = re.compile(r"[0-9]+\.[0-9]+")
_SLACK_CHAT = re.compile(r"[CDG][A-Z0-9]+")
_SUPERGROUP = re.compile(r"-100([0-9]+)")
_NUMBER = re.compile(r"[0-9]+")


def message_link(platform: str, site: str, chat: str, thread: str, message_id: str) -> str:
    """Return a message's address under `Lookups.site`, or nothing if it has none."""
    build = {"slack": _slack_path, "telegram": _telegram_path}.get(platform)
    path = build(chat, thread, message_id) if build else ""
    return path and f"{site.rstrip('/')}/{path}"


def _slack_path(chat: str, thread: str, message_id: str) -> str:
    if not (_SLACK_CHAT.fullmatch(chat) and _SLACK_TS.fullmatch(message_id)):
        return ""
    path = f"archives/{chat}/p{message_id.replace('.', '')}"
    is_reply = thread != message_id and _SLACK_TS.fullmatch(thread)
    return f"{path}?thread_ts={thread}&cid={chat}" if is_reply else path


def _telegram_path(chat: str, thread: str, message_id: str) -> str:
    """Only a supergroup's messages have links, which open for its members alone."""
    if not ((group := _SUPERGROUP.fullmatch(chat)) and _NUMBER.fullmatch(message_id)):
        return ""
    topic = thread.partition("/")[0]
    within = f"{topic}/" if _NUMBER.fullmatch(topic) else ""
    return f"c/{group[1]}/{within}{message_id}"
