"""Gives the model search results: with each message, and through the `memory_search` tool."""

from collections.abc import Iterable

from bot.features.knowledge import sources
from bot.features.search.finder import finder_of
from bot.turns.prompt.building import Prompt
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.chat import quotations
from context.search.documents import fitting, together
from context.search.lookup import Hit, packed

_PATIENCE_SECONDS = 0.4
_RECALLED_LINES = 5
_RECALLED_CHARS = 1_000
_PASSAGES = 5
_PASSAGES_CHARS = 3_500
_MOST_RESULTS = 30
_RESULT_CHARS = 6_000


async def recalled(run: Run, prompt: Prompt) -> str:
    """Return, as added context, the best lines and passages that are not in the prompt yet."""
    if run.workspace.unprompted:
        return ""
    finder, capacity = finder_of(run.services), run.services.gateway.capacity
    found = await finder.find_all(
        run.workspace, prompt.steps[0].text, _PATIENCE_SECONDS, only_relevant=True
    )
    hits = [hit for hit in _earlier(run, found.memory) if _states_something(hit)]
    # Once the message is on the documents' subject, a weaker match may hold the answer.
    best = found.passages[:_PASSAGES]
    passages = best if any(hit.relevant for hit in best) else []
    if not hits and not passages:
        return ""
    # A guided model gets little of the prompt, so assume that it has seen nothing.
    shown = "" if run.services.gateway.is_guided(run.model) else prompt.text(capacity)
    lines = [hit for hit in hits if hit.words not in shown][:_RECALLED_LINES]
    passages = [hit for hit in passages if sources.entry(hit) not in shown]
    return _joined(
        _listing(quotations.RECALLED, packed(lines, _RECALLED_CHARS)),
        sources.listing(fitting(passages, min(_PASSAGES_CHARS, capacity // 5))),
    )


@tool(background=True)
async def memory_search(run: Run, query: str, maxResults: int = 8) -> Result:  # noqa: N803
    """Search memory, notes and past conversations."""
    found = await finder_of(run.services).find_all(run.workspace, query)
    count = min(max(maxResults, 1), _MOST_RESULTS)
    memory = _earlier(run, found.memory)[:count]
    best = together(memory, found.passages[:count], _RESULT_CHARS)[:count]
    lines = _listing("search results", [hit for hit in best if not hit.is_passage])
    passages = sources.listing([hit for hit in best if hit.is_passage])
    return Result(_joined(lines, passages) or "Nothing was found.")


def _joined(*listings: str) -> str:
    return "\n\n".join(filter(None, listings))


def _earlier(run: Run, hits: Iterable[Hit]) -> list[Hit]:
    """Keep the hits from before this turn, whose own message would otherwise match best."""
    return [hit for hit in hits if (hit.turn_id or 0) < run.turn.id]


def _states_something(hit: Hit) -> bool:
    """Whether a hit is evidence: not the bot's own words, a heading or a bare question."""
    words = hit.words
    only_asks = words.endswith(("?", "？")) and not any(
        stop in words for stop in (". ", "! ", "。")
    )
    return not (hit.is_assistants or only_asks or words.startswith(("# ", "## ", "### ")))


def _listing(name: str, hits: Iterable[Hit]) -> str:
    """Render hits as a block of data, each with its path and line number.

    No date is added: a dated file's path gives it, and otherwise the line does, if known.
    """
    lines = "\n".join(f"[{hit.path}#L{hit.line}] {hit.text}" for hit in hits)
    return Section(name, lines, is_data=True).render() if lines else ""
