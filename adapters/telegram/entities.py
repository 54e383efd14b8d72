"""Markdown as Telegram's text and entities, which need no escaping."""

from collections.abc import Sequence
from dataclasses import dataclass

from telegram import MessageEntity
from telegram.constants import MessageLimit

from adapters.markdown.splitting import split
from adapters.markdown.styled import Span, Style, parse, web_address

_TYPES = {
    Style.BOLD: MessageEntity.BOLD,
    Style.ITALIC: MessageEntity.ITALIC,
    Style.STRIKE: MessageEntity.STRIKETHROUGH,
    Style.CODE: MessageEntity.CODE,
    Style.BLOCK: MessageEntity.PRE,
}


@dataclass(frozen=True)
class Part:
    text: str
    entities: list[MessageEntity]


def to_parts(markdown: str) -> list[Part]:
    return [_part(runs) for runs in split(parse(markdown), _fits)]


def _units(text: str) -> int:
    """Telegram counts in UTF-16."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _fits(runs: Sequence[Span]) -> bool:
    return (
        sum(_units(run.text) for run in runs) <= MessageLimit.MAX_TEXT_LENGTH
        and sum(len(run.styles) + bool(run.url) for run in runs) <= MessageLimit.MESSAGE_ENTITIES
    )


def _part(runs: Sequence[Span]) -> Part:
    entities = []
    offset = 0
    for run in runs:
        length = _units(run.text)
        if run.url:
            url = web_address(run.url)
            entities.append(MessageEntity(MessageEntity.TEXT_LINK, offset, length, url=url))
        entities += [
            MessageEntity(kind, offset, length, language=run.language or None)
            for style, kind in _TYPES.items()
            if style in run.styles
        ]
        offset += length
    return Part("".join(run.text for run in runs), entities)
