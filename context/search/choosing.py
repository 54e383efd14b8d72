"""Chooses which of a search's hits to show with a message that did not ask for a search."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from context.search.lookup import Cost, Hit, packed
from context.search.speech import asks

_FEW_LINES, _FEW_CHARS = 5, 1_000
_RUN_LINES = 4
_FROM_RUN = 0.6
_SHORTNESS, _SHORT_CHARS = 1.3, 80
_FAR_BEHIND = 9.0
"""How far below the best score a line is not worth its room, even if there is room."""


def statements(hits: Iterable[Hit]) -> list[Hit]:
    """Keep the hits that can be evidence."""
    return [hit for hit in hits if hit.is_statement]


def is_clear(hits: Iterable[Hit]) -> bool:
    """Whether the message that found these hits is clearly about something remembered."""
    return any(hit.clear for hit in hits)


def chosen(
    hits: Sequence[Hit],
    is_shown: Callable[[Hit], bool],
    max_chars: int,
    cost: Cost,
    file_cost: Cost = lambda _: 0,
) -> list[Hit]:
    """Choose the lines to add to a prompt, best first. `packed` explains the costs.

    A message that is clearly about something remembered gets all that fits. Another, or one whose
    best lines are shown already, gets a few that match by themselves.
    """
    if is_clear(hits) and (lines := filled(hits, is_shown, max_chars, cost, file_cost)):
        return lines
    new = [hit for hit in statements(hits) if hit.relevant and not is_shown(hit)]
    return packed(new[:_FEW_LINES], min(max_chars, _FEW_CHARS), cost, file_cost)


def filled(
    hits: Sequence[Hit],
    is_shown: Callable[[Hit], bool],
    max_chars: int,
    cost: Cost,
    file_cost: Cost = lambda _: 0,
) -> list[Hit]:
    """Fill a budget with the best lines and their neighbours, and return those not yet shown.

    Shown lines take their share of it, so that a prompt does not grow while the subject stays.
    """
    by_id = {hit.id: hit for hit in hits}
    # A list's items have nothing to do with each other, but what people say in a row has.
    usable = [hit for hit in statements(hits) if hit.matches or hit.speaker]
    scored = [replace(hit, score=_score(hit, by_id)) for hit in usable]
    scored.sort(key=lambda hit: -hit.score)
    scored = [hit for hit in scored if hit.score > scored[0].score - _FAR_BEHIND]
    questions = {hit.id: asked for hit in scored if (asked := _question_before(hit, by_id))}

    def with_question(hit: Hit) -> int:
        return cost(hit) + (cost(questions[hit.id]) if hit.id in questions else 0)

    lines = []
    for hit in packed(scored, max_chars, with_question, file_cost):
        if not is_shown(hit):
            asked = questions.get(hit.id)
            lines += [hit, asked] if asked and not is_shown(asked) else [hit]
    return lines


def _score(hit: Hit, by_id: Mapping[int, Hit]) -> float:
    """Score a line as part of the messages that its speaker sent in a row.

    A very short message is marked down, or its low cost would let it crowd out the rest.
    """
    if not hit.speaker:
        return hit.score
    best = hit.score
    for step in (-1, 1):
        for distance in range(1, _RUN_LINES + 1):
            other = by_id.get(hit.id + step * distance)
            if not other or (other.path, other.speaker) != (hit.path, hit.speaker):
                break
            best = max(best, other.score)
    fullness = min((len(hit.text) - len(hit.speaker)) / _SHORT_CHARS, 1)
    return hit.score + _FROM_RUN * (best - hit.score) + _SHORTNESS * math.log(fullness)


def _question_before(hit: Hit, by_id: Mapping[int, Hit]) -> Hit | None:
    """Return the question that a short message answers, even if the bot asked it."""
    before = by_id.get(hit.id - 1)
    if not before or before.is_statement or not asks(before.text) or before.path != hit.path:
        return None
    is_reply = hit.speaker and hit.speaker != before.speaker
    return before if is_reply and len(hit.text) < _SHORT_CHARS else None
