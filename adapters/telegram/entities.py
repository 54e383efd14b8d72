"""Converts Markdown to Telegram's text and entities, which need no escaping."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from telegram import MessageEntity, User
from telegram.constants import MessageLimit

from adapters.markdown.splitting import parts_of
from adapters.markdown.styled import Span, Style, web_address

_TYPES = {
    Style.BOLD: MessageEntity.BOLD,
    Style.ITALIC: MessageEntity.ITALIC,
    Style.STRIKE: MessageEntity.STRIKETHROUGH,
    Style.CODE: MessageEntity.CODE,
    Style.BLOCK: MessageEntity.PRE,
}
_USERNAME = re.compile(r"(?<!\w)@(?=\w)", re.ASCII)


@dataclass(frozen=True)
class Part:
    """As much styled text as fits in one Telegram message."""

    text: str
    entities: list[MessageEntity]


def to_parts(markdown: str) -> list[Part]:
    """Convert Markdown to as many messages as Telegram's limits require."""
    return [_part(spans) for spans in parts_of(markdown, _fits, MessageLimit.MAX_TEXT_LENGTH)]


def with_mention(parts: Sequence[Part], user_id: int) -> list[Part]:
    """Make a message's first line a mention of a user, and the only one.

    Telegram would find any @username in plain text, so its sign is swapped for one as long.
    """
    first, *rest = (Part(_USERNAME.sub("＠", part.text), part.entities) for part in parts)
    name = first.text.partition("\n")[0]
    user = User(user_id, name, is_bot=False)
    mention = MessageEntity(MessageEntity.TEXT_MENTION, 0, _units(name), user=user)
    return [Part(first.text, [mention, *first.entities]), *rest]


def _units(text: str) -> int:
    """Measure text in UTF-16 code units, as Telegram does."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _fits(spans: Sequence[Span]) -> bool:
    return (
        sum(_units(span.text) for span in spans) <= MessageLimit.MAX_TEXT_LENGTH
        and sum(len(span.styles) + bool(span.url) for span in spans)
        <= MessageLimit.MESSAGE_ENTITIES
    )


def _part(spans: Sequence[Span]) -> Part:
    entities = []
    offset = 0
    for span in spans:
        length = _units(span.text)
        if span.url:
            url = web_address(span.url)
            entities.append(MessageEntity(MessageEntity.TEXT_LINK, offset, length, url=url))
        entities += [
            MessageEntity(kind, offset, length, language=span.language or None)
            for style, kind in _TYPES.items()
            if style in span.styles
        ]
        offset += length
    return Part("".join(span.text for span in spans), entities)
