"""Divides a document into passages, since one line of prose says too little by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from context.search.terms import pieces
from context.text import Heading, headings, lines_of

PASSAGE_CHARS = 700
UNDER = " › "
_TITLES = 3


@dataclass(frozen=True)
class Entry:
    """A unit of the index: text that starts on line `number`, counted from 1."""

    number: int
    text: str
    section: str = ""


def passages(document: str) -> list[Entry]:
    """Divide a document into passages, none of which crosses a heading.

    A passage's section is its heading, preceded by the nearest headings above that one.
    """
    rows = lines_of(document)
    found: list[Entry] = []
    trail: list[Heading] = []
    start = 0
    for heading in [*headings(rows), Heading(len(rows), 0, "")]:
        section = UNDER.join(each.title for each in trail[-_TITLES:])
        body = [Entry(*part, section) for part in _packed(rows, range(start, heading.index))]
        if not body and trail and heading.level <= trail[-1].level:
            # With nothing under it, a heading is all that its section says.
            body = [Entry(start, trail[-1].title, section)] if trail[-1].title else []
        found += body
        trail = [*(each for each in trail if each.level < heading.level), heading]
        start = heading.index + 1
    return found


def _packed(rows: Sequence[str], indexes: range) -> Iterator[tuple[int, str]]:
    """Yield passages with their line numbers: as many whole paragraphs as fit, else whole lines."""
    first, text = 0, ""
    for index in indexes:
        row = rows[index]
        if text and len(text) + _room_needed(rows, index, indexes.stop) > PASSAGE_CHARS:
            yield first, text.strip()
            text = ""
        parts = pieces(row)
        if len(parts) > 1:
            yield from ((index + 1, part) for part in parts)
        elif text or parts:
            first, text = first if text else index + 1, text + row
    if text:
        yield first, text.strip()


def _room_needed(rows: Sequence[str], index: int, stop: int) -> int:
    """Return a line's length or, if it starts a paragraph that fits in a passage, all of that."""
    size = 0
    for at in range(index, stop) if not rows[index - 1].strip() else ():
        if not rows[at].strip() or size > PASSAGE_CHARS:
            break
        size += len(rows[at])
    return size if 0 < size <= PASSAGE_CHARS else len(rows[index])
