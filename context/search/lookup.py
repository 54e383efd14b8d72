"""A search from start to finish, within some shelves."""

import math
from collections.abc import Iterable, Sequence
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
from context.shelf import Shelf
from context.storage.database import Tx
from context.storage.schema import lines

QUERY_CHARS = 2_000
_QUERY_WORDS = 48
_PERIODS = 24
_LINES_READ = 120
_CLEARLY_RELATED, _CLEARLY_UNRELATED = 0.45, 0.12
_RARE_SHARE, _RARE_LINES = 0.03, 8


@dataclass(frozen=True)
class Hit:
    """`matches` if the line itself does; `relevant` if well enough to offer it unasked."""

    shelf: Shelf
    path: str
    line: int
    text: str
    day: date | None
    turn_id: int | None
    score: float
    matches: bool
    relevant: bool

    @property
    def words(self) -> str:
        """The line, without the speaker's name if it is from a transcript."""
        return self.text.partition(": ")[2] if self.turn_id else self.text

    @property
    def is_assistants(self) -> bool:
        return bool(self.turn_id) and self.text.startswith(f"{ASSISTANT}: ")


async def search(
    tx: Tx,
    shelves: Sequence[Shelf],
    query: str,
    today: date,
    vectors: Sequence[Vectors] = (),
    query_vector: Floats | None = None,
) -> list[Hit]:
    """Best first. Without a vector for the query, it goes by keywords alone."""
    query = query[:QUERY_CHARS].strip()
    meaningful = key_words(query)
    wanted = (meaningful or list(dict.fromkeys(words(query))))[:_QUERY_WORDS]
    found = await postings.look_up(tx, shelves, wanted, periods_in(query, today)[-_PERIODS:])
    candidates = ranking.shortlist(found, vectors, query_vector)
    ids = candidates.ids[:_LINES_READ]
    rows = await _read(tx, shelves, [*ids.tolist(), *(ids - 1).tolist()])

    matched = np.zeros(len(ids))
    for word in found.words:
        matched += sum(ranking.among(ids, form.ids) for form in word.forms)
    telling, telling_before = _telling(found, ids, meaningful), _telling(found, ids - 1, meaningful)
    only_a_date = not any(
        word.forms and word.text not in WEAK_WORDS and not is_date_word(word.text)
        for word in found.words
    )
    hits = []
    for at, line_id in enumerate(ids.tolist()):
        if row := rows.get(line_id):
            answers = line_id - 1 in rows and "?" in rows[line_id - 1].text
            age = (today - row.day).days if row.day else 0
            wording = ranking.from_wording(
                query, row.text, answers * candidates.words_before[at], age
            )
            cosine, dated = candidates.cosines[at], bool(candidates.in_period[at])
            by_words = (
                telling[at] + answers * telling_before[at] >= 1 and not cosine < _CLEARLY_UNRELATED
            )
            relevant = bool(by_words or cosine >= _CLEARLY_RELATED or (dated and only_a_date))
            matches = bool(relevant or matched[at] or dated or cosine >= 2 * _CLEARLY_UNRELATED)
            score = float(candidates.scores[at] + wording)
            hits.append(Hit(Shelf(row.agent_id, row.owner_id), *row[3:], score, matches, relevant))
    return sorted(hits, key=lambda hit: -hit.score)


async def _read(
    tx: Tx, shelves: Sequence[Shelf], ids: Sequence[int]
) -> dict[int, sa.Row[int, int, int, str, int, str, date | None, int | None]]:
    query = sa.select(
        *lines.c["id", "agent_id", "owner_id", "path", "number", "text", "day", "turn_id"]
    )
    rows = await tx.all(query.where(tx.among(lines.c.id, ids)))
    return {row.id: row for row in rows if Shelf(row.agent_id, row.owner_id) in shelves}


def _telling(found: Postings, ids: Ids, meaningful: Sequence[str]) -> Floats:
    """1 for each rare word that a line shares with the query, and a half for each common one."""
    total = np.zeros(len(ids))
    for word in found.words:
        if word.line_count and word.text in meaningful and word.text not in WEAK_WORDS:
            rare = word.line_count <= max(_RARE_LINES, _RARE_SHARE * found.total)
            exact = [form for form in word.forms if form.weight == word.forms[0].weight]
            has = np.max([ranking.among(ids, form.ids) for form in exact], axis=0)
            total += has * (1 if rare or len(meaningful) <= 2 else 0.5)
    return total


def packed(hits: Iterable[Hit], max_chars: int) -> list[Hit]:
    """The whole lines that offer most for their length, best first. A repeat is left out."""
    distinct = list({(hit.text, hit.day): hit for hit in reversed(list(hits))}.values())[::-1]
    chosen, room = [], max_chars
    by_value = sorted(distinct[1:], key=lambda hit: math.log(len(hit.text)) - hit.score)
    for hit in [*distinct[:1], *by_value]:
        if len(hit.text) <= room:
            chosen.append(hit)
            room -= len(hit.text)
    if distinct and not chosen and max_chars > 0:
        return [replace(distinct[0], text=distinct[0].text[:max_chars])]
    return sorted(chosen, key=lambda hit: -hit.score)
