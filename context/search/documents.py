"""Searches a knowledge base. It shares memory's index, but speakers and dates play no part.

docs/knowledge.md says how the weights were chosen.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from context.search import postings, ranking
from context.search.lookup import Hit, packed, query_words, read
from context.search.matching import CLEARLY_UNRELATED, shared_word_weight
from context.search.postings import Postings
from context.search.vectors import Floats, Ids, Vectors
from context.search.words import WEAK_WORDS, key_words
from context.storage.database import Tx
from context.storage.scope import Scope

_OWN_WORDS, _NEARBY_WORDS, _WEAK = 0.03, 0.1, 0.5
_NEARBY = {-2: 1 / 3, -1: 2 / 3, 0: 1, 1: 2 / 3, 2: 1 / 3}
_SATURATION = 1.2
_SAME_SECTION = 0.1
_BY_MEANING, _PASSAGES_READ = 200, 60
_RELATED = 0.35


async def search(
    tx: Tx, scope: Scope, query: str, vectors: Vectors | None, query_vector: Floats | None
) -> list[Hit]:
    """Return the matching passages, best first.

    Each further passage of one section scores less, to make room for other sections.
    """
    found = await postings.look_up(tx, [scope], query_words(query), [])
    nominees = [ranking.nominees(found)]
    if vectors and query_vector is not None:
        nominees.append(vectors.nearest(query_vector, _BY_MEANING))
    ids = np.unique(np.concatenate(nominees))
    own, nearby = _shares(found, ids)
    cosines: Floats = np.full(len(ids), np.nan)
    if vectors and query_vector is not None:
        cosines = vectors.cosines(query_vector, ids)
    # A passage that is too new to have a vector must not lose by it.
    presumed = np.where(np.isnan(cosines), 0.8 * np.nanmax(cosines, initial=0) * own, cosines)
    scores = presumed + _OWN_WORDS * own + _NEARBY_WORDS * nearby
    relevant = (cosines >= _RELATED) | (
        (shared_word_weight(found, ids, key_words(query)) >= 1) & ~(cosines < 2 * CLEARLY_UNRELATED)
    )
    matches = (own > 0) | (cosines >= 2 * CLEARLY_UNRELATED)
    best = [at for at in np.argsort(-scores, kind="stable") if matches[at]][:_PASSAGES_READ]
    rows = await read(tx, [scope], ids[best].tolist())

    hits, repeats = [], Counter[tuple[str, str]]()
    for at in best:
        if row := rows.get(int(ids[at])):
            score = float(scores[at]) - _SAME_SECTION * repeats[row.path, row.section]
            repeats[row.path, row.section] += bool(row.section)
            place = (scope, row.path, row.number, row.text, None, None)
            hits.append(Hit(*place, score, True, bool(relevant[at]), row.section, row.id))
    return sorted(hits, key=lambda hit: -hit.score)


def _shares(found: Postings, ids: Ids) -> tuple[Floats, Floats]:
    """Return the share of the query that is in each passage, and that is in or around it."""
    own, nearby, total = np.zeros(len(ids)), np.zeros(len(ids)), 1e-9
    for word in (word for word in found.words if word.forms):
        worth = _WEAK if word.text in WEAK_WORDS else 1
        here, around = np.zeros(len(ids)), np.zeros(len(ids))
        for form in word.forms:
            count = sum(w * ranking.among(ids + step, form.ids) for step, w in _NEARBY.items())
            here = np.maximum(here, form.weight * ranking.among(ids, form.ids))
            saturated = count * (1 + _SATURATION) / (count + _SATURATION)
            around = np.maximum(around, form.weight * saturated)
        own += worth * here
        nearby += worth * around
        total += worth * word.forms[0].weight
    return own / total, nearby / total


def fitting(passages: Sequence[Hit], max_chars: int) -> list[Hit]:
    """Choose the best passages that fit, without repeats. If none fits, the best is cut short."""
    chosen: dict[str, Hit] = {}
    room = max_chars
    for hit in passages:
        if hit.text not in chosen and len(hit.text) <= room:
            chosen[hit.text] = hit
            room -= len(hit.text)
    if passages and not chosen and max_chars > 0:
        return [replace(passages[0], text=passages[0].text[:max_chars])]
    return list(chosen.values())


def together(memory: Sequence[Hit], passages: Sequence[Hit], max_chars: int) -> list[Hit]:
    """Merge hits from memory and from documents into one list that fits.

    Their scores cannot be compared, so the relevant ones from each alternate.
    """
    if not passages:
        return packed(memory, max_chars)
    on_topic = any(hit.relevant for hit in passages)
    if on_topic:
        lead = packed([hit for hit in memory if hit.relevant], max_chars // 3)
    else:
        lead = packed([hit for hit in memory if hit.matches], max_chars)
    chosen = fitting(passages, max_chars - _size(lead))
    rest = packed([hit for hit in memory if hit not in lead], max_chars - _size([*lead, *chosen]))
    if not on_topic:
        return [*lead, *chosen, *rest]
    return [hit for pair in zip_longest(chosen, lead) for hit in pair if hit] + rest


def _size(hits: Iterable[Hit]) -> int:
    return sum(len(hit.text) for hit in hits)
