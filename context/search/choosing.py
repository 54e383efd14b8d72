"""Chooses which of a search's hits to show with a message that did not ask for a search."""

from collections.abc import Callable, Iterable, Sequence

from context.search.lookup import Cost, Hit, packed

_FEW_LINES = 5


def statements(hits: Iterable[Hit]) -> list[Hit]:
    """Keep the hits that can be evidence."""
    return [hit for hit in hits if _states_something(hit)]


def _states_something(hit: Hit) -> bool:
    """Whether a hit is evidence: not the bot's own words, a heading or a bare question."""
    words = hit.words
    only_asks = words.endswith(("?", "？")) and not any(
        stop in words for stop in (". ", "! ", "。")
    )
    return not (hit.is_assistants or only_asks or words.startswith(("# ", "## ", "### ")))


def chosen(
    hits: Sequence[Hit],
    is_shown: Callable[[Hit], bool],
    max_chars: int,
    cost: Cost,
    file_cost: Cost = lambda _: 0,
) -> list[Hit]:
    """Choose the lines to add to a prompt, best first. `packed` explains the costs."""
    new = [hit for hit in hits if hit.relevant and not is_shown(hit)]
    return packed(new[:_FEW_LINES], max_chars, cost, file_cost)
