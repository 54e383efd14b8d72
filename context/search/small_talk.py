"""Tells small talk by its length and by how the audience has used its words, in any language."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from context.search.speech import asks, speaker_and_words
from context.search.words import WEAK_WORDS, is_unspaced, key_words, stem, stems, words

_SLIGHT_WORDS, _PHRASE_WORDS, _SHORT_WORDS = 2, 3, 6
_TIMES_ASKED = 3
_IDLE_SHARE = 0.3
_WEAK_STEMS = frozenset(map(stem, WEAK_WORDS))
_NUMBER = re.compile(r"\d+")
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


def pattern(text: str) -> str:
    """Return what two texts have in common if one repeats the other, apart from its numbers."""
    return _NUMBER.sub("0", text).casefold().strip(" .!")


def is_stock_phrase(message: str, lines: Iterable[str]) -> bool:
    """Whether a short message is one of those that people say to each other all the time.

    `lines` are the ones that it matches.
    """
    if not _is_short(message):
        return False
    return (_is_often_asked if asks(message) else _is_idle)(message, _clauses(lines))


def is_vague(message: str) -> bool:
    """Whether a short message is a question with no topic word, or a remark with only one."""
    return _is_short(message) and len(topics(message)) <= (0 if asks(message) else 1)


def has_as_name(message: str, line: str) -> bool:
    """Whether a line has a message's topic word as a name: with a capital, inside a sentence."""
    return not topics(message).isdisjoint(stems(" ".join(_NAME.findall(line))))


def _is_often_asked(question: str, clauses: Iterable[tuple[str, str]]) -> bool:
    """Whether several people have asked a question. One with a topic must be brief and frequent."""
    has_topic, wanted = bool(topics(question)), words(question)
    if has_topic and not is_phrase(question):
        return False
    askers = [speaker for speaker, clause in clauses if words(clause) == wanted]
    return len(set(askers)) > 1 and (not has_topic or len(askers) >= _TIMES_ASKED)


def _is_idle(message: str, clauses: Iterable[tuple[str, str]]) -> bool:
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
    """Yield each clause of the lines that are speech with its speaker, if there are several."""
    spoken = [each for each in map(speaker_and_words, lines) if each[0]]
    if len({speaker for speaker, _ in spoken}) > 1:
        for speaker, said in spoken:
            yield from ((speaker, clause) for clause in _CLAUSE_END.split(said))


def _is_short(text: str) -> bool:
    """Whether some text has only a few words."""
    return _length(text) <= _SHORT_WORDS


def _length(text: str) -> float:
    """Count words. In a script without spaces, a word is taken to be two characters."""
    return sum(0.5 if is_unspaced(word) else 1 for word in words(text))
