"""Reads the words of an app's post, most of which are usually in its blocks or attachments."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from adapters.slack.directory import Payload

_MARKUP = re.compile(r"[\W_]+")
_INLINE = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
_CHILDREN = ("title", "text", "fields", "elements", "description", "accessory")


def name_of(message: Payload) -> str:
    """Return the name under which Slack shows an app's post."""
    return str(message.get("username") or (message.get("bot_profile") or {}).get("name") or "")


def mrkdwn_of(message: Payload) -> str:
    """Return all that a post says, as mrkdwn."""
    attachments = map(_attachment, message.get("attachments") or ())
    files = (f"[attached: {each.get('name') or 'a file'}]" for each in message.get("files") or ())
    body = _joined([*_parts(message.get("blocks")), *attachments, *files])
    text = message.get("text") or ""
    # Beside blocks, `text` is for notifications, and often repeats them.
    is_repeated = body and _MARKUP.sub("", text) in _MARKUP.sub("", body)
    return body if is_repeated else _joined([text, body])


def _attachment(attachment: Payload) -> str:
    title = _link(attachment.get("title_link"), attachment.get("title"))
    fields = (
        _joined([each.get("title"), each.get("value")], ": ")
        for each in attachment.get("fields") or ()
    )
    main = _joined([title, attachment.get("text"), *fields, *_parts(attachment.get("blocks"))])
    above = attachment.get("pretext"), attachment.get("author_name")
    return _joined([*above, main or attachment.get("fallback"), attachment.get("footer")])


def _parts(node: Any) -> Iterator[str]:
    """Yield the lines of some blocks. Of the controls, only a link says anything."""
    match node:
        case str():
            yield node
        case list():
            for each in node:
                yield from _parts(each)
        case {"type": "plain_text" | "raw_text", "text": str(text)}:
            yield text
        case {"type": "button"}:
            if node.get("url"):
                yield _link(node["url"], _joined(_parts(node.get("text"))))
        case {"type": "table", "rows": list(rows)}:
            yield from (_joined(_parts(row), " | ") for row in rows)
        case {"type": kind, "elements": list(elements)} if kind in _INLINE:
            yield "".join(map(_inline, elements))
        case dict():
            yield from _parts([node.get(name) for name in _CHILDREN])


def _inline(element: Payload) -> str:
    match element:
        case {"type": "link", "url": url}:
            return _link(url, html.escape(element.get("text") or "", quote=False))
        case {"type": "user", "user_id": user}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": channel}:
            return f"<#{channel}>"
        case {"type": "broadcast", "range": who}:
            return f"<!{who}>"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
    return html.escape(element.get("text") or element.get("fallback") or "", quote=False)


def _link(url: str | None, label: str | None) -> str:
    return f"<{url}|{label}>" if url and label else url or label or ""


def _joined(parts: Iterable[object], separator: str = "\n") -> str:
    return separator.join(filter(None, (str(part).strip() for part in parts if part is not None)))
