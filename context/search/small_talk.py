"""Tells small talk by its length and by how the audience has used its words, in any language."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import regex

from context.search.speech import asks, speaker_and_words
from context.search.words import WEAK_WORDS, is_unspaced, key_words, stem, stems, words

_SLIGHT_WORDS, _PHRASE_WORDS, _SHORT_WORDS = 2, 3, 6
_TIMES_ASKED = 3
_IDLE_SHARE = 0.3
_WEAK_STEMS = frozenset(map(stem, WEAK_WORDS))
_NAME = regex.compile(r"(?<=\p{Ll} )\p{Lu}\w+")
_CLAUSE_END = regex.compile(r"[\p{P}--['’\-]]+", regex.VERSION1)


def is_phrase(text: str) -> bool:
    """Whether some text is no longer than a greeting."""
    return _length(text) <= _PHRASE_WORDS


def topics(text: str) -> set[str]:
    """Return the stems that say what some text is about."""
    return stems(text) - _WEAK_STEMS


def is_slight(message: str, *, names_a_day: bool) -> bool:
    """Whether a message says too little to be about anything, as "lol" and "how are you?" do."""
    if asks(message):
        return not key_words(message)
    has_subject = names_a_day or topics(message) or not _is_short(message)
    return _length(message) <= _SLIGHT_WORDS or not has_subject


def pattern(text: str) -> tuple[str, ...]:
    """Return what two texts have in common if one repeats the other, apart from its numbers."""
    return (*("0" if word.isdigit() else word for word in words(text)), "?" * asks(text))


def is_stock_phrase(message: str, lines: Iterable[str]) -> bool:
    """Whether a short message is one of those that people say to each other all the time.

    `lines` are the ones that it matches.
    """
    if not _is_short(message):
        return False
    clauses = list(_clauses(lines))
    return _is_often_asked(message, clauses) if asks(message) else _is_idle(message, clauses)


def is_vague(message: str) -> bool:
    """Whether a short message is a question with no topic word, or a remark with only one."""
    return _is_short(message) and len(topics(message)) <= (0 if asks(message) else 1)


def has_as_name(message: str, line: str) -> bool:
    """Whether a line has a message's topic word as a name: with a capital, inside a sentence."""
    return not topics(message).isdisjoint(stems(" ".join(_NAME.findall(line))))


def _is_often_asked(question: str, clauses: Sequence[tuple[str, str]]) -> bool:
    wanted = words(question)
    askers = [speaker for speaker, clause in clauses if words(clause) == wanted]
    if not topics(question):
        return len(set(askers)) > 1
    return is_phrase(question) and len(set(askers)) > 1 and len(askers) >= _TIMES_ASKED


def _is_idle(message: str, clauses: Sequence[tuple[str, str]]) -> bool:
    """Whether each of a message's topic words is often said with no other, by several speakers."""
    wanted = topics(message)
    uses, alone = defaultdict[str, int](int), defaultdict[str, list[str]](list)
    for speaker, clause in clauses:
        said = topics(clause)
        for word in said & wanted:
            uses[word] += 1
            alone[word] += [speaker] * (said <= wanted)
    return bool(wanted) and all(
        len(set(alone[word])) > 1 and len(alone[word]) >= _IDLE_SHARE * uses[word]
        for word in wanted
    )


def _clauses(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each clause of the lines that are speech, with its speaker."""
    for speaker, said in map(speaker_and_words, lines):
        if speaker:
            yield from ((speaker, clause) for clause in _CLAUSE_END.split(said))


def _is_short(text: str) -> bool:
    """Whether some text has only a few words."""
    return _length(text) <= _SHORT_WORDS


def _length(text: str) -> float:
    """Count words. In a script without spaces, a word is taken to be two characters."""
    return sum(0.5 if is_unspaced(word) else 1 for word in words(text))
