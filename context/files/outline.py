"""Builds MEMORY-INDEX.md, an outline of MEMORY.md.

It is computed on each read, so that its line references are always right.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import regex

from context.search.words import STOP_WORDS, WEAK_WORDS
from context.storage import paths
from context.text import excerpt, headings, lines_of

TINY_CHARS = 2_000
"""The size up to which a prompt shows all of MEMORY.md in place of its outline."""
_SHARE_OF_FILE = 0.28
_LEAST_BYTES = 600
_ENTRY_BYTES = 44
_LONGEST_GIST = 160
_LONG_SECTION_CHARS = 4_000
_PART_CHARS = 1_000
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\p{N}-]{2,19}")


@dataclass(frozen=True)
class _Part:
    """A section, or a piece of a long one: the lines from `start` up to `end`, counted from 0."""

    title: str
    start: int
    end: int


@lru_cache(maxsize=256)
def outline(memory: str, limit: int | None = None) -> str:
    """Outline a memory file, with an entry for each section, in about `limit` bytes at most.

    Neighbouring sections share an entry when there are too many to fit.
    """
    lines = lines_of(memory)
    # The budget is in bytes but is a share of the characters, so it is small by either measure.
    budget = max(int(len(memory) * _SHARE_OF_FILE), _LEAST_BYTES)
    budget = min(budget, limit or budget)
    parts = _parts(lines)
    if not parts:
        return ""
    size = ceil(len(parts) / max(budget // _ENTRY_BYTES, 1))
    groups = [parts[i : i + size] for i in range(0, len(parts), size)]
    counts = [_word_counts(lines[group[0].start : group[-1].end]) for group in groups]
    spread = Counter(word for count in counts for word in count)
    entries = []
    for done, (group, count) in enumerate(zip(groups, counts, strict=True)):
        reference = f"[{paths.MEMORY}#L{group[0].start + 1}-{group[-1].end}]"
        room = budget // (len(groups) - done) - len(f"-  {reference}\n")
        title = "; ".join(dict.fromkeys(part.title for part in group if part.title))
        distinctive = sorted(count, key=lambda word: -_weight(word, count[word], spread[word]))
        entries.append(f"- {_gist(title, distinctive, min(room, _LONGEST_GIST))} {reference}\n")
        budget -= len(entries[-1].encode())
    return "".join(entries)


def _parts(lines: Sequence[str]) -> list[_Part]:
    titles = {0: ""} | {heading.index: heading.title for heading in headings(lines)}
    parts = []
    for (start, title), end in zip(titles.items(), [*list(titles)[1:], len(lines)], strict=True):
        while end > start and not lines[end - 1].strip():
            end -= 1
        # A heading with nothing under it is the file's title, or a group of sections.
        if end - start <= bool(title):
            continue
        whole = title and sum(map(len, lines[start:end])) <= _LONG_SECTION_CHARS
        size = 0
        for index in range(start, end):
            size += len(lines[index])
            if index + 1 == end or (size >= _PART_CHARS and not whole):
                parts.append(_Part(title, start, index + 1))
                start, size = index + 1, 0
    return parts or [_Part("", 0, len(lines))] * any(line.strip() for line in lines)


def _word_counts(lines: Sequence[str]) -> Counter[str]:
    words = _WORD.findall("".join(lines))
    return Counter(w for w in words if w.lower() not in STOP_WORDS and w.lower() not in WEAK_WORDS)


def _weight(word: str, count: int, sections: int) -> float:
    """Score a word for an entry, favouring names and words that few other sections have."""
    return min(count, 3) * (1.5 if word[0].isupper() else 1) / sections


def _gist(title: str, words: Sequence[str], room: int) -> str:
    """Write an entry's text: its title, then as many of the words as fit in `room` bytes."""
    gist = excerpt(title, _LONGEST_GIST).replace("[", "(").replace("]", ")")
    if len(gist.encode()) > room:
        return gist.encode()[: max(room - 3, 0)].decode(errors="ignore") + "…"
    separator = ": " if gist else ""
    for word in words[:_LONGEST_GIST]:
        if word.lower() not in gist.lower() and len(f"{gist}{separator}{word}".encode()) <= room:
            gist, separator = f"{gist}{separator}{word}", ", "
    return gist
