"""Turns a line into index terms, and a term into a token that only its own scope can match."""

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
    """Split a line into the pieces to index: itself, parts of a long one, or none for a rule."""
    line = line.strip()
    if len(line) > PIECE_CHARS:
        return textwrap.wrap(line, PIECE_CHARS, expand_tabs=False, break_on_hyphens=False)
    return [line] if line.strip("-*_=#`~|: ") else []


def speaker_and_body(line: str) -> tuple[str, str]:
    """Split a line such as `- 09:30 Maya: some words` into its speaker and the rest.

    A label, as in `Dog: Biscuit`, cannot be told from a speaker.
    """
    body = _LEAD.sub("", line, count=1)
    found = _SPEAKER.match(body)
    return (found[1], body[found.end() :]) if found else ("", body)


def as_speaker(word: str) -> str:
    """Return the term for a word when it is part of a speaker's name."""
    return f"@{stem(word)}"


def terms_of(line: str, section: str) -> set[str]:
    """Return the terms of a line of memory or transcript, with its speaker's kept apart."""
    speaker, body = speaker_and_body(line)
    return {*passage_terms(body, section), *map(as_speaker, words(speaker))}


def passage_terms(text: str, section: str) -> set[str]:
    """Return the stems and roots of the words in some text and in its section's title."""
    found = set(words(f"{text} {section}"))
    return {*map(stem, found), *(root for word in found for root in roots(word))}


def meaning_of(line: str, section: str) -> str:
    """Return the text to embed for a line.

    A speaker's name is left out, since it would make all their lines alike. Before a few words it
    is kept, as it is probably a label.
    """
    speaker, body = speaker_and_body(line)
    if speaker and len(body.split()) < _SPEECH_WORDS:
        body = f"{speaker}: {body}"
    return f"{_NUMBERING.sub('', section)}: {body}" if section else body


def tokens(scope: Scope, terms: Iterable[str]) -> list[str]:
    """Hash terms into tokens that start with their scope.

    They are plain ASCII, so no text is read as query syntax, and a search reads nobody else's
    entries.
    """
    return _prefixed(token_prefix(scope), terms)


def room_tokens(agent_id: int, terms: Iterable[str]) -> list[str]:
    """Hash terms into tokens that all of an agent's rooms share. A room's lines have both kinds."""
    return _prefixed(room_prefix(agent_id), terms)


def _prefixed(prefix: str, terms: Iterable[str]) -> list[str]:
    return [f"{prefix}{zlib.crc32(term.encode()):x}" for term in terms]


def room_prefix(agent_id: int) -> str:
    return f"{agent_id:x}h"


def token_prefix(scope: Scope) -> str:
    return f"{scope.agent_id:x}g{scope.owner_id:x}g"
