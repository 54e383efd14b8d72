"""What the index keeps of a line, and how a word becomes a token that only its scope can match."""

import textwrap
import zlib
from collections.abc import Iterable

import regex

from context.search.words import roots, stem, words
from context.storage.scope import Scope

PIECE_CHARS = 1_000
_LEAD = regex.compile(r"(?:[-*+•]\s+)?(?:\d\d:\d\d\s+)?")
_SPEAKER = regex.compile(r"([\p{Lu}\p{Lo}][\w.'’-]{0,30}(?: \p{Lu}[\w.'’-]{0,30}){0,2}): +")
_SPEECH_WORDS = 5
_NUMBERING = regex.compile(r"(?<=^|› )(?:Chapter \d+\.?|\w{1,2}(?:\.\d+)+\.?|\d+\.) ")


def pieces(line: str) -> list[str]:
    """A line, or the parts of a very long one. Rules and blank lines have none."""
    line = line.strip()
    if len(line) > PIECE_CHARS:
        return textwrap.wrap(line, PIECE_CHARS, expand_tabs=False, break_on_hyphens=False)
    return [line] if line.strip("-*_=#`~|: ") else []


def speaker_and_body(line: str) -> tuple[str, str]:
    """Splits `- 09:30 Maya: some words`. A label, as in `Dog: Biscuit`, looks the same."""
    body = _LEAD.sub("", line, count=1)
    found = _SPEAKER.match(body)
    return (found[1], body[found.end() :]) if found else ("", body)


def as_speaker(word: str) -> str:
    return f"@{stem(word)}"


def terms_of(line: str, section: str) -> set[str]:
    speaker, body = speaker_and_body(line)
    return {*passage_terms(body, section), *map(as_speaker, words(speaker))}


def passage_terms(text: str, section: str) -> set[str]:
    found = set(words(f"{text} {section}"))
    return {*map(stem, found), *(root for word in found for root in roots(word))}


def meaning_of(line: str, section: str) -> str:
    """What is embedded. A speaker's name would make all their lines alike; a label is needed."""
    speaker, body = speaker_and_body(line)
    if speaker and len(body.split()) < _SPEECH_WORDS:
        body = f"{speaker}: {body}"
    return f"{_NUMBERING.sub('', section)}: {body}" if section else body


def tokens(scope: Scope, terms: Iterable[str]) -> list[str]:
    """Plain ASCII, so no text is query syntax; and a search reads nobody else's entries."""
    prefix = f"{scope.agent_id:x}g{scope.owner_id:x}g"
    return [f"{prefix}{zlib.crc32(term.encode()):x}" for term in terms]
