"""Turns hits in other rooms into excerpts, which refer to their lines and copy none."""

from collections.abc import Sequence

from bot.features.team.quoting import is_third_party
from bot.turns.prompt.building import AddedContext, Prompt
from bot.turns.run import Run
from context.search import choosing, excerpts
from context.search.excerpts import LABEL_CHARS, LINK_CHARS, Line
from context.search.lookup import Hit, packed
from context.storage.scope import Scope

_LATEST_LINES = 10
_MOST_NAMED = 3
_TAG_CHARS = 80


def cost(hit: Hit | Line) -> int:
    """Count the characters that a line takes, with its room, time and link."""
    return len(hit.text) + LABEL_CHARS + LINK_CHARS


async def recalled(
    run: Run, prompt: Prompt, hits: Sequence[Hit], named: Sequence[Scope], max_chars: int
) -> AddedContext:
    """Choose other rooms' lines for a message.

    A room that it has `named` also gives its newest lines, as a question may share no word with it.
    """
    # A guided model gets little of the prompt, so assume that it has seen nothing.
    is_guided = run.services.gateway.is_guided(run.model)
    earlier = [m for each in prompt.history for m in each.messages if not is_guided]
    shown = set(excerpts.line_ids(each for m in earlier for each in m.excerpts or ()))
    shown_turns = {each.turn.id for each in prompt.exchanges(run)}
    hits = [hit for hit in hits if hit.turn_id not in shown_turns]
    if named:
        new = [hit for hit in choosing.statements(hits) if hit.id not in shown]
        best = packed(new, max_chars // 2, cost)
    else:
        best = choosing.chosen(hits, lambda hit: hit.id in shown, max_chars - _TAG_CHARS, cost)
    ids = [hit.id for hit in best]
    async with run.services.db.read() as tx:
        for room in named[:_MOST_NAMED]:
            newest = await excerpts.latest(tx, room, _LATEST_LINES)
            ids += [line_id for line_id in newest if line_id not in shown]
    return await listing(run, "a few lines recalled from rooms, perhaps useful", ids, max_chars)


async def listing(run: Run, name: str, line_ids: Sequence[int], max_chars: int) -> AddedContext:
    """Refer to as many of these lines as fit, under a name."""
    if not line_ids:
        return AddedContext("")
    workspace, room = run.workspace, max_chars - _TAG_CHARS
    room_ids = {each.id for each in workspace.rooms}
    async with run.services.db.read() as tx:
        loaded = await excerpts.load(tx, workspace.agent.id, room_ids, [*dict.fromkeys(line_ids)])
    kept = []
    for line in loaded:
        if cost(line) <= room:
            kept.append(line)
            room -= cost(line)
    blocks = [excerpts.excerpt(name, kept, links=True)] if kept else []
    return AddedContext("", is_third_party(run, kept), blocks)
