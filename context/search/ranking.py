"""Scores lines for a query. Neighbours count, since a fact is often near the words that find it.

The weights are log-odds, rounded from a fit to LoCoMo questions. docs/memory.md has the method.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from context.search.keywords import POSITION_BITS
from context.search.postings import Postings, Word
from context.search.terms import speaker_and_body
from context.search.vectors import Floats, Ids, Vectors

_OWN, _CLOSE, _AROUND, _SAME_SOURCE = 1.0, 3.5, 2.3, 0.7
SPEAKER, _DURING, _SOON_AFTER = 2.6, 2.6, 2.6
_MEANING, _MEANING_BEFORE, _MEANING_AROUND = 4.5, 1.5, 5.5
_WORDS_BESIDE_MEANING = 0.75
_ANSWER, _SAYS_WHEN, _SPECIFIC, _FIRST_PERSON, _ASKS = 1.5, 2.3, 0.9, 0.5, -0.7
_NEWEST = 0.2

# What a word is worth to a line, by how many lines earlier or later it stands.
_FROM_EARLIER = np.array([1, 0.7, 0.5, 0])
_FROM_LATER = np.array([1, 0.5, 0.3, 0])
_AROUND_LINES = 5
_MEANING_LINES = 3
_BY_WORDS, _BY_MEANING = 200, 150
_NEAR_ENOUGH = 0.15

_ASKS_WHEN = re.compile(r"^when\b|\bhow long\b|\b(what|which) (year|month|day|date)\b", re.I)
_TIME = re.compile(
    r"\b(yesterday|today|tomorrow|tonight|ago|last|next|recently|since|week(end)?s?|months?"
    r"|years?|(mon|tues|wednes|thurs|fri|satur|sun)day|\d{4})\b",
    re.IGNORECASE,
)
_NAME_OR_NUMBER = re.compile(r"(?<![Hh]ey)(?<![Hh]i)(?<![Tt]hanks)(?<=[a-z]) [A-Z][a-z]|[\"“]|\d")
_ABOUT_SELF = re.compile(r"\b(i|my|me|we|our)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Candidates:
    """Line ids and their scores before their text is read. The other arrays say what matched."""

    ids: Ids
    scores: Floats
    words_before: Floats
    cosines: Floats
    in_period: Floats


def among(ids: Ids, ordered: Ids) -> Floats:
    """Return 1 for each id that is in the sorted array `ordered`, and 0 for the others."""
    if not len(ordered):
        return np.zeros(len(ids))
    found: Floats = 1.0 * (ordered.take(ordered.searchsorted(ids), mode="clip") == ids)
    return found


def nominees(postings: Postings) -> Ids:
    """Return the ids of the lines that match best by themselves, and of their neighbours."""
    lists = [(form.ids, form.weight) for word in postings.words for form in word.forms]
    lists += [
        (postings.spoken, SPEAKER),
        (postings.during, _DURING),
        (postings.soon_after, _SOON_AFTER),
    ]
    everything = np.concatenate([ids for ids, _ in lists])
    best = everything if len(everything) <= _BY_WORDS else _best(everything, lists)
    return (best[:, None] + np.arange(-2, 3)).ravel()


def _best(everything: Ids, lists: Sequence[tuple[Ids, float]]) -> Ids:
    """Return the ids with the most weight in all these lists, which `everything` joins."""
    weights = np.concatenate([np.full(len(ids), weight) for ids, weight in lists])
    order = np.argsort(everything, kind="stable")
    everything = everything[order]
    starts = np.flatnonzero(np.diff(everything, prepend=-1))
    # The small slope breaks ties in favour of the later line.
    sums = np.add.reduceat(weights[order], starts) + np.linspace(0, 1e-3, len(starts))
    best: Ids = everything[
        starts[np.argpartition(-sums, min(_BY_WORDS, len(sums) - 1))[:_BY_WORDS]]
    ]
    return best


def _closeness(word: Word, ids: Ids) -> Floats:
    """Weigh a word for each line, in five rows.

    The rows are for the word being in the line, in the one before, within two lines, within five,
    and anywhere in the same file or conversation.
    """
    found = np.zeros((5, len(ids)))
    for form in word.forms:
        edged = np.concatenate([[0], form.ids, [2**62]])
        following = np.searchsorted(edged, ids)
        later, earlier = edged[following], edged[following - 1]
        ahead, behind = later - ids, ids - earlier
        source = ids >> POSITION_BITS
        nearness = [
            ahead == 0,
            behind == 1,
            np.maximum(
                _FROM_LATER.take(ahead, mode="clip"), _FROM_EARLIER.take(behind, mode="clip")
            ),
            np.minimum(ahead, behind) <= _AROUND_LINES,
            (later >> POSITION_BITS == source) | (earlier >> POSITION_BITS == source),
        ]
        found = np.maximum(found, form.weight * np.array(nearness, dtype=float))
    return found


def _meaning(ids: Ids, scopes: Sequence[Vectors], query: Floats) -> tuple[Floats, Floats]:
    """Return each line's cosine with the query, and a score from its own and its neighbours'."""
    around = ids[:, None] + np.arange(-_MEANING_LINES, _MEANING_LINES + 1)
    distinct, where = np.unique(around, return_inverse=True)
    known = np.fmax.reduce([scope.cosines(query, distinct) for scope in scopes])
    cosines = known[where].reshape(around.shape)
    own, before = cosines[:, _MEANING_LINES], cosines[:, _MEANING_LINES - 1]
    # A line that is too new to have a vector must not lose by it.
    presumed = np.nan_to_num(own, nan=0.8 * np.nanmax(known, initial=0))
    best = np.fmax(np.fmax.reduce(cosines, axis=1), presumed)
    earlier = np.where(np.isnan(before), presumed / 2, before)
    return own, _MEANING * presumed + _MEANING_BEFORE * earlier + _MEANING_AROUND * best


def shortlist(postings: Postings, scopes: Sequence[Vectors], query: Floats | None) -> Candidates:
    """Score the lines that match by words or meaning, best first.

    Some ids may be past the end of a file, and so have no line.
    """
    by_words = nominees(postings)
    by_meaning = [] if query is None else [scope.nearest(query, _BY_MEANING) for scope in scopes]
    ids = np.unique(np.concatenate([by_words, *by_meaning]))
    own, before, close, around, source = sum(
        (_closeness(word, ids) for word in postings.words), np.zeros((5, len(ids)))
    )

    def share(values: Floats, of: Floats) -> Floats:
        return values / np.max(of, initial=1e-9)

    scores = _OWN * share(own, close) + _CLOSE * share(close, close)
    scores += _AROUND * share(around, around) + _SAME_SOURCE * share(source, source)
    cosines: Floats = np.full(len(ids), np.nan)
    if query is not None and by_meaning:
        cosines, from_meaning = _meaning(ids, scopes, query)
        scores = _WORDS_BESIDE_MEANING * scores + from_meaning
    in_period = among(ids, postings.during)
    scores += SPEAKER * among(ids, postings.spoken) + _DURING * in_period
    scores += _SOON_AFTER * among(ids, postings.soon_after)
    order = np.argsort(-scores, kind="stable")
    order = order[((close > 0) | (cosines >= _NEAR_ENOUGH) | (in_period > 0))[order]]
    parts = (scores, share(before, close), cosines, in_period)
    return Candidates(ids[order], *(part[order] for part in parts))


def from_wording(query: str, line: str, answers: float, age_days: int) -> float:
    """Compute what a line's text and age add to its score.

    `answers` is how well a question on the line before matched the query.
    """
    body = speaker_and_body(line)[1]
    return (
        _ANSWER * answers
        + _SAYS_WHEN * bool(_ASKS_WHEN.search(query) and _TIME.search(body))
        + _SPECIFIC * bool(_NAME_OR_NUMBER.search(body))
        + _FIRST_PERSON * bool(_ABOUT_SELF.search(body))
        + _ASKS * body.endswith(("?", "？"))
        + _NEWEST / (1 + max(age_days, 0) / 100)
    )
