"""Runs a search of memory and transcripts within some scopes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import sqlalchemy as sa

from context.search import postings, ranking
from context.search.dates import is_date_word, periods_in
from context.search.index import ASSISTANT
from context.search.postings import Postings
from context.search.vectors import Floats, Ids, Vectors
from context.search.words import WEAK_WORDS, key_words, words
from context.storage import paths
from context.storage.database import Row, Tx
from context.storage.prepared import Prepared
from context.storage.schema import lines
from context.storage.scope import Scope

_QUERY_WORDS = 48
_PERIODS = 24
_LINES_READ = 120
_CLEARLY_RELATED, CLEARLY_UNRELATED = 0.45, 0.12
_RARE_SHARE, _RARE_LINES = 0.03, 8
_LINES = Prepared(
    sa.select(
        *lines.c[
            "id", "agent_id", "owner_id", "path", "number", "text", "day", "turn_id", "section"
        ]
    ).where(lines.c.id.in_(sa.bindparam("ids")))
)


@dataclass(frozen=True)
class Hit:
    """A line or passage that a search found.

    `matches` is whether it matches by itself, and not only through its neighbours. `relevant` is
    whether it matches well enough to be offered unasked. Only a passage of a document has a
    `section`. `id` is its line's in the index.
    """

    scope: Scope
    path: str
    line: int
    text: str
    day: date | None
    turn_id: int | None
    score: float
    matches: bool
    relevant: bool
    section: str = ""
    id: int = 0

    @property
    def words(self) -> str:
        """The line's text, without the speaker's name if it is from a transcript."""
        return self.text.partition(": ")[2] if self.turn_id else self.text

    @property
    def is_passage(self) -> bool:
        return paths.is_knowledge(self.path)

    @property
    def is_assistants(self) -> bool:
        return bool(self.turn_id) and self.text.startswith(f"{ASSISTANT}: ")


async def search(
    tx: Tx,
    scopes: Sequence[Scope],
    query: str,
    today: date,
    vectors: Sequence[Vectors] = (),
    query_vector: Floats | None = None,
    *,
    only_relevant: bool = False,
) -> list[Hit]:
    """Return the lines that fit a query, best first.

    With no `query_vector`, only keywords count. `only_relevant` leaves out the other hits, and
    spares reading most of them.
    """
    meaningful = key_words(query)
    periods = periods_in(query, today)[-_PERIODS:]
    found = await postings.look_up(tx, scopes, query_words(query), periods)
    candidates = ranking.shortlist(found, vectors, query_vector)
    ids = candidates.ids[:_LINES_READ]

    matched = np.zeros(len(ids))
    for word in found.words:
        matched += sum(ranking.among(ids, form.ids) for form in word.forms)
    both = shared_word_weight(found, np.concatenate([ids, ids - 1]), meaningful)
    shared, shared_before = both[: len(ids)], both[len(ids) :]
    only_a_date = not any(
        word.forms and word.text not in WEAK_WORDS and not is_date_word(word.text)
        for word in found.words
    )
    columns = (
        ids,
        candidates.scores,
        candidates.cosines,
        candidates.in_period,
        candidates.words_before,
        matched,
        shared,
        shared_before,
    )

    def is_relevant(weight: float, cosine: float, dated: float) -> bool:
        by_words = weight >= 1 and not cosine < CLEARLY_UNRELATED
        return bool(by_words or cosine >= _CLEARLY_RELATED or (dated and only_a_date))

    # As lists, since numpy is slow to hand out one number at a time.
    listed = list(zip(*(column[:_LINES_READ].tolist() for column in columns), strict=True))
    if only_relevant:
        # Until the line before is read, suppose that it asks what this one answers.
        listed = [
            (line_id, score, cosine, dated, *rest, weight, before)
            for line_id, score, cosine, dated, *rest, weight, before in listed
            if is_relevant(weight + before, cosine, dated)
        ]
    rows = await read(tx, scopes, list({each[0] - back for each in listed for back in (0, 1)}))
    hits = []
    for line_id, score, cosine, dated, words_before, matching, weight, weight_before in listed:
        if row := rows.get(line_id):
            _, agent_id, owner_id, path, number, text, day, turn_id, _ = row
            answers = line_id - 1 in rows and "?" in rows[line_id - 1].text
            age = (today - day).days if day else 0
            score += ranking.from_wording(query, text, answers * words_before, age)
            relevant = is_relevant(weight + answers * weight_before, cosine, dated)
            matches = bool(relevant or matching or dated or cosine >= 2 * CLEARLY_UNRELATED)
            place = (Scope(agent_id, owner_id), path, number, text, day, turn_id)
            if relevant or not only_relevant:
                hits.append(Hit(*place, score, matches, relevant, id=line_id))
    return sorted(hits, key=lambda hit: -hit.score)


def query_words(query: str) -> list[str]:
    """Choose the words to look up: a query's key words or, if it has none, all its words."""
    return (key_words(query) or list(dict.fromkeys(words(query))))[:_QUERY_WORDS]


async def read(tx: Tx, scopes: Sequence[Scope], ids: Sequence[int]) -> dict[int, Row]:
    """Load index lines by id, dropping any that are outside these scopes."""
    rows = await tx.all(_LINES, {"ids": list(ids)}) if len(ids) else []
    allowed = {(scope.agent_id, scope.owner_id) for scope in scopes}
    return {row[0]: row for row in rows if row[1:3] in allowed}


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


Cost = Callable[[Hit], int]
"""How many characters it takes to show something of a hit."""


def packed(
    hits: Iterable[Hit],
    max_chars: int,
    cost: Cost = lambda hit: len(hit.text),
    file_cost: Cost = lambda _: 0,
) -> list[Hit]:
    """Choose the lines that offer most for their cost and fit, best first, without repeats.

    `file_cost` is paid once for each file, on top of its lines' `cost`. If no line fits, the best
    is cut short.
    """
    distinct = list({(hit.text, hit.day): hit for hit in reversed(list(hits))}.values())[::-1]
    chosen, files, room = [], set(), max_chars
    by_value = sorted(distinct[1:], key=lambda hit: math.log(cost(hit)) - hit.score)
    for hit in [*distinct[:1], *by_value]:
        price = cost(hit) + (0 if (hit.scope, hit.path) in files else file_cost(hit))
        if price <= room:
            chosen.append(hit)
            files.add((hit.scope, hit.path))
            room -= price
    if distinct and not chosen:
        best = distinct[0]
        excess = cost(best) + file_cost(best) - max_chars
        return [replace(best, text=best.text[:-excess])] if excess < len(best.text) else []
    return sorted(chosen, key=lambda hit: -hit.score)
