"""Judges how well lines match a query: well enough to offer unasked, or beyond doubt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from context.search import ranking, small_talk
from context.search.postings import Postings
from context.search.speech import speaker_and_words
from context.search.vectors import Floats, Ids
from context.search.words import WEAK_WORDS

_LINES_READ = 120
_CLEARLY_RELATED, CLEARLY_UNRELATED = 0.45, 0.12
_SAME_SUBJECT, _MOST_OF_IT = 0.55, 0.5
_RARE_SHARE, _RARE_LINES = 0.03, 8


class Match(NamedTuple):
    """How a line matches a query, as far as is known before it is read.

    `weight` is its `shared_word_weight`, and `share` how much of the query's topic it has. Each
    has a counterpart for the line before, which counts if it asks what this one answers.
    """

    id: int
    score: float
    cosine: float = math.nan
    dated: float = 0
    words_before: float = 0
    matching: float = 0
    spoken: float = 0
    weight: float = 0
    weight_before: float = 0
    share: float = 0
    share_before: float = 0


@dataclass(frozen=True)
class Query:
    """A query, with what decides how well a line must match it."""

    text: str
    today: date
    key_words: Sequence[str]
    only_a_date: bool
    asks: bool

    @cached_property
    def is_phrase(self) -> bool:
        return small_talk.is_phrase(self.text)

    @cached_property
    def _pattern(self) -> str:
        return small_talk.pattern(self.text)

    def is_repeated_by(self, line: str) -> bool:
        """Whether a line says the same, apart from its numbers."""
        said = speaker_and_words(line)[1]
        return len(said) < 2 * len(self.text) and small_talk.pattern(said) == self._pattern

    def finds_relevant(self, match: Match, answers: bool) -> bool:
        """Whether a line is worth offering. It `answers` if the line before is a question."""
        weight = match.weight + answers * match.weight_before
        by_words = weight >= 1 and not match.cosine < CLEARLY_UNRELATED
        by_date = match.dated and self.only_a_date
        return bool(by_words or match.cosine >= _CLEARLY_RELATED or by_date)

    def finds_clear(self, match: Match, answers: bool, is_named: bool) -> bool:
        """Whether a line has most of the topic, or is by the person or of the day asked about."""
        if self.asks and (
            (is_named and len(self.key_words) > 1) or (match.dated and self.only_a_date)
        ):
            return True
        if not self.finds_relevant(match, answers):
            return False
        has_topic = match.share + answers * match.share_before >= _MOST_OF_IT
        has_enough = self.asks or match.weight > 1
        return has_enough and (has_topic or is_named or match.cosine >= _SAME_SUBJECT)


def best_matches(
    found: Postings, candidates: ranking.Candidates, meaningful: Sequence[str]
) -> list[Match]:
    ids = candidates.ids[:_LINES_READ]
    matched = np.zeros(len(ids))
    for word in found.words:
        matched += sum(ranking.among(ids, form.ids) for form in word.forms)
    both = np.concatenate([ids, ids - 1])
    columns = (
        ids,
        candidates.scores,
        candidates.cosines,
        candidates.in_period,
        candidates.words_before,
        matched,
        ranking.among(ids, found.spoken),
        *shared_word_weight(found, both, meaningful).reshape(2, -1),
        *_topic_share(found, both).reshape(2, -1),
    )
    # As lists, since numpy is slow to hand out one number at a time.
    listed = zip(*(column[:_LINES_READ].tolist() for column in columns), strict=True)
    return list(map(Match._make, listed))


def _topic_share(found: Postings, ids: Ids) -> Floats:
    """Return the share of the query's topic words that each line has, by count or by rarity."""
    topic = [word for word in found.words if small_talk.topics(word.text)]
    if not topic:
        return np.zeros(len(ids))
    has = np.zeros((len(topic), len(ids)))
    for row, word in zip(has, topic, strict=True):
        for form in word.forms if word.line_count else ():
            np.maximum(row, ranking.among(ids, form.ids), out=row)
    rarity = np.log([2 + found.total / max(word.line_count, 1) for word in topic])
    shares: Floats = np.maximum(has.sum(axis=0) / len(topic), rarity @ has / rarity.sum())
    return shares


def shared_word_weight(found: Postings, ids: Ids, meaningful: Sequence[str]) -> Floats:
    """Score each line: 1 for each rare word that it shares with the query, 0.5 if common."""
    total = np.zeros(len(ids))
    for word in found.words:
        if word.line_count and word.text in meaningful and word.text not in WEAK_WORDS:
            rare = word.line_count <= max(_RARE_LINES, _RARE_SHARE * found.total)
            exact = [form for form in word.forms if form.weight == word.forms[0].weight]
            has = np.max([ranking.among(ids, form.ids) for form in exact], axis=0)
            total += has * (1 if rare or len(meaningful) <= 2 else 0.5)
    return total
