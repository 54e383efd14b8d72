"""Formats passages for the model, and reads back from stored messages which it was shown."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bot.turns.prompt.sections import Section
from context.chat.transcript import Message, Role
from context.features.knowledge.documents import name_of
from context.search import index
from context.search.lookup import Hit
from context.search.passages import UNDER
from context.storage import paths
from context.storage.database import Tx
from context.storage.scope import Scope

_LISTING = "knowledge base"
# A block cannot be forged: its content cannot hold these tags, and people's text is not searched.
_BLOCK = re.compile(
    rf'^<data name="({_LISTING}|{paths.KNOWLEDGE}[^"\n]+)">\n(.*?)\n</data>$', re.M | re.S
)
_HEADER = re.compile(rf"^\[({paths.KNOWLEDGE}[^#\n]+)#L(\d+)\] ?(.*)\n", re.M)
_DISTINCTIVE_CHARS = 20


@dataclass(frozen=True)
class Source:
    """A passage of a document that the model was shown. It starts at `line`."""

    path: str
    line: int
    section: str
    text: str

    def covers(self, line: int) -> bool:
        """Whether a line number is in the passage, or at its heading two lines above."""
        return self.line - 2 <= line <= self.line + self.text.count("\n")


def label(path: str, section: str) -> str:
    """Name a passage's file and section, for people to read."""
    return UNDER.join(filter(None, [name_of(path), *section.split(UNDER)[-2:]]))


def entry(hit: Hit) -> str:
    """Format one passage for the model, under its path, line and section."""
    # Indented, a line of a passage cannot pass for the start of another.
    return f"[{hit.path}#L{hit.line}] {hit.section}" + f"\n{hit.text}".replace("\n[", "\n [")


def listing(hits: Iterable[Hit]) -> str:
    """Format passages as one block of data for the model."""
    text = "\n\n".join(map(entry, hits))
    return text and Section(_LISTING, text, is_data=True).render()


def _blocks(messages: Iterable[Message]) -> Iterator[tuple[str, str]]:
    for message in messages:
        yield from _BLOCK.findall(
            message.text if message.role is Role.TOOL else message.added_context
        )


def any_in(messages: Iterable[Message]) -> bool:
    """Whether any of these messages showed the model passages."""
    return any(_blocks(messages))


async def shown_in(tx: Tx, scope: Scope, messages: Iterable[Message]) -> list[Source]:
    """List the passages that these messages showed, whether recalled, searched for or read."""
    found = []
    for name, body in _blocks(messages):
        if name == _LISTING:
            parts = _HEADER.split(body)[1:]
            for path, line, section, text in zip(*(parts[n::4] for n in range(4)), strict=True):
                found.append(Source(path, int(line), section, text.rstrip()))
        else:
            path = html.unescape(name)
            found += [
                Source(path, entry.number, entry.section, entry.text)
                for entry in await index.entries_of(tx, scope, path)
                if _is_quoted(entry.text, body)
            ]
    return found


def _is_quoted(passage: str, body: str) -> bool:
    """Whether `body` has the passage or one of its lines, since a read may cover only part."""
    lines = [line for line in passage.splitlines() if len(line) >= _DISTINCTIVE_CHARS]
    return any(line in body for line in [passage, *lines])
