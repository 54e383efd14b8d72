"""Asks the full-text index which lines have each of a query's words, and which fall on its days."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
import sqlalchemy as sa

from context.search.dates import Period
from context.search.terms import as_speaker, tokens
from context.search.vectors import Ids
from context.search.words import roots, stem
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import lines
from context.storage.scope import Scope, given, in_given_scopes, in_scopes

_SQLITE_LOOKUP = Prepared(
    sa.text(
        "SELECT (SELECT group_concat(rowid) FROM line_terms WHERE line_terms MATCH each.value) "
        "FROM json_each(:queries) AS each"
    ).columns(sa.column("ids"))
)
_POSTGRES_LOOKUP = Prepared(
    sa.text(
        "SELECT (SELECT string_agg(id::text, ',') FROM lines WHERE "
        "array_to_tsvector(array_remove(string_to_array(terms, ' '), '')) "
        "@@ each.value::tsquery) "
        "FROM json_array_elements_text(CAST(:queries AS json)) "
        "WITH ORDINALITY AS each(value, place) ORDER BY each.place"
    ).columns(sa.column("ids"))
)
_NO_IDS: Ids = np.zeros(0, dtype=np.int64)
_LOOSE_MATCH = 0.6
_TOLD_WITHIN = timedelta(days=10)
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Form:
    """One form of a query's word: the sorted ids of the lines that have it, and its weight."""

    ids: Ids
    weight: float


@dataclass(frozen=True)
class Word:
    """A word of the query, with its forms. `line_count` is how many lines have its exact forms."""

    text: str
    forms: Sequence[Form]
    line_count: int


@dataclass(frozen=True)
class Postings:
    """What the index holds for a query. `total` is the number of lines in the searched scopes.

    `spoken` has the lines whose speaker the query names, and `during` those in the periods that it
    names. `soon_after` adds the days on which a period's events may have been mentioned.
    """

    total: int
    words: Sequence[Word]
    spoken: Ids
    during: Ids
    soon_after: Ids


def as_ids(listed: str | None) -> Ids:
    """Read a list of ids that the database has joined with commas, and sort it."""
    if not listed:
        return _NO_IDS
    return np.sort(np.fromstring(listed, dtype=np.int64, sep=","), kind="stable")


@cache
def _line_count(scope_count: int) -> Prepared:
    return Prepared(sa.select(sa.func.count()).where(in_given_scopes(lines, scope_count)))


async def look_up(
    tx: Tx, scopes: Sequence[Scope], words: Sequence[str], periods: Sequence[Period]
) -> Postings:
    """Find the lines with each word and in each period.

    A word's rarity is judged within these scopes, so that nobody else's words shape the ranking.
    """
    total = (await tx.all(_line_count(len(scopes)), given(scopes)))[0][0]
    wanted = terms_for(words)
    lookup, either = (_POSTGRES_LOOKUP, " | ") if tx.is_postgres else (_SQLITE_LOOKUP, " OR ")
    queries = [either.join(each) for each in zip(*(tokens(s, wanted) for s in scopes), strict=True)]
    rows = await tx.all(lookup, {"queries": json.dumps(queries)})
    found = {term: as_ids(row[0]) for term, row in zip(wanted, rows, strict=True)}
    dated = [await _on_days(tx, scopes, each) for each in (periods, widened(periods))]
    return weighed(total, words, found, *dated)


def terms_for(words: Sequence[str]) -> list[str]:
    """List the terms to look up for a query's words."""
    return [term for word in words for term in (stem(word), as_speaker(word), *roots(word))]


def widened(periods: Sequence[Period]) -> list[Period]:
    """Add to each period the days on which its events may have been mentioned."""
    return [Period(_moved(p.first, -_DAY), _moved(p.last, _TOLD_WITHIN)) for p in periods]


def weighed(
    total: int, words: Sequence[str], found: Mapping[str, Ids], during: Ids, soon_after: Ids
) -> Postings:
    """Weigh each word by its rarity, given the lines that were found for each term."""

    def rarity(line_count: int) -> float:
        return math.log(1 + (max(total - line_count, 0) + 0.5) / (line_count + 0.5))

    def described(word: str) -> Word:
        exact = [found[stem(word)], found[as_speaker(word)]]
        line_count = sum(map(len, exact))
        forms = [Form(ids, rarity(line_count)) for ids in exact]
        for ids in (found[root] for root in roots(word)):
            if len(ids) > len(exact[0]) or len(roots(word)) > 1 or not len(exact[0]):
                share = _LOOSE_MATCH / len(roots(word))
                forms.append(Form(ids, share * rarity(max(len(ids), line_count))))
        return Word(word, [form for form in forms if len(form.ids)], line_count)

    spoken = np.concatenate([_NO_IDS, *(found[as_speaker(word)] for word in words)])
    described_words = [described(word) for word in words]
    return Postings(total, described_words, np.sort(spoken, kind="stable"), during, soon_after)


def _moved(day: date, by: timedelta) -> date:
    return date.fromordinal(min(max(day.toordinal() + by.days, 1), date.max.toordinal()))


async def _on_days(tx: Tx, scopes: Sequence[Scope], periods: Sequence[Period]) -> Ids:
    if not periods:
        return _NO_IDS
    # Spelled out for each scope and period, so that each is one range of the index.
    ranges = (
        in_scopes(lines, scope) & lines.c.day.between(period.first, period.last)
        for scope in scopes
        for period in periods
    )
    listed = sa.select(sa.func.aggregate_strings(sa.cast(lines.c.id, sa.Text), ","))
    return as_ids((await tx.all(listed.where(sa.or_(*ranges))))[0][0])
