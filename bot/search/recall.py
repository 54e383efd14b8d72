"""What the model gets from search: unasked with each message, and through its tool."""

from collections.abc import Iterable

from bot.turns.prompt import Prompt
from bot.turns.run import Run
from bot.turns.sections import Section
from bot.turns.tools import Result, tool
from context.search.lookup import Hit, packed

_PATIENCE_SECONDS = 0.4
_RECALLED_LINES = 5
_RECALLED_CHARS = 1_000
_MOST_RESULTS = 30
_RESULT_CHARS = 6_000


async def recalled(run: Run, prompt: Prompt) -> str:
    """The best few lines that the prompt does not hold already."""
    if run.workspace.unprompted and prompt.steps[0].is_outside:
        return ""
    hits = await run.services.finder.find(run.workspace, prompt.steps[0].text, _PATIENCE_SECONDS)
    hits = [hit for hit in _earlier(run, hits) if hit.relevant and _states_something(hit)]
    if not hits:
        return ""
    shown = prompt.text(run.services.gateway.capacity)
    fresh = [hit for hit in hits if hit.words not in shown][:_RECALLED_LINES]
    return _listing("recalled from memory, perhaps useful", packed(fresh, _RECALLED_CHARS))


@tool()
async def memory_search(run: Run, query: str, maxResults: int = 8) -> Result:  # noqa: N803
    """Search memory, notes and past conversations."""
    hits = _earlier(run, await run.services.finder.find(run.workspace, query))
    best = packed(hits[: min(max(maxResults, 1), _MOST_RESULTS)], _RESULT_CHARS)
    return Result(_listing("search results", best) or "Nothing was found.")


def _earlier(run: Run, hits: Iterable[Hit]) -> list[Hit]:
    """The message being answered is in the index too, and would match itself best."""
    return [hit for hit in hits if (hit.turn_id or 0) < run.turn.id]


def _states_something(hit: Hit) -> bool:
    """The bot's own words are no evidence, and neither is a heading or a bare question."""
    words = hit.words
    only_asks = words.endswith(("?", "？")) and not any(
        stop in words for stop in (". ", "! ", "。")
    )
    return not (hit.is_assistants or only_asks or words.startswith(("# ", "## ", "### ")))


def _listing(name: str, hits: Iterable[Hit]) -> str:
    """A dated file's path gives the line's date; otherwise the date is in the line, if known."""
    lines = "\n".join(f"[{hit.path}#L{hit.line}] {hit.text}" for hit in hits)
    return Section(name, lines, is_data=True).render() if lines else ""
