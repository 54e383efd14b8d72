"""The `read_room` tool, which gives a room's messages for a period."""

import re
from datetime import timedelta

from bot.features.team.quoting import is_third_party
from bot.features.team.readers import with_readable_rooms
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.clock import period_bound
from context.errors import Refusal
from context.people.rooms import Room
from context.search import excerpts
from context.storage.scope import Scope

_USUAL_PERIOD = timedelta(days=7)
_SMALLEST_PAGE, _LARGEST_PAGE = 12_000, 60_000
_MOST_LINKED = 60
_ROOMS_LISTED = 50
_MENTION = re.compile(r"<#(\w+)(?:\|[^>]*)?>")


@tool(lambda workspace: bool(workspace.rooms), background=True)
async def read_room(
    run: Run, room: str = "", since: str = "", until: str = "", page: int = 1
) -> Result:
    """Read a room's messages in order, with threads: by default this room's last week. Times are
    ISO."""
    run = await with_readable_rooms(run)
    workspace, capacity = run.workspace, run.services.gateway.capacity
    chosen, clock = _room_named(run, room), run.services.db.clock
    zone = workspace.owner.zone(clock)
    # Counted from the request, so that every page is of the same period.
    end = period_bound(until, zone, is_end=True) if until.strip() else run.turn.sent_at
    start = period_bound(since, zone) if since.strip() else end - _USUAL_PERIOD
    if start > end:
        raise Refusal("That period starts after it ends.")
    end += timedelta(seconds=0 if until.strip() else 1)
    page_chars = min(max(capacity // 4, _SMALLEST_PAGE), _LARGEST_PAGE)
    async with run.services.db.read() as tx:
        scope = Scope(workspace.agent.id, chosen.id)
        pages = await excerpts.pages(tx, scope, start, end, page_chars)
        period = " to ".join(f"{each.astimezone(zone):%Y-%m-%d %H:%M}" for each in (start, end))
        if not pages:
            return Result(f"I have no messages of that room from {period}.")
        if not 1 <= page <= len(pages):
            raise Refusal(f"That period has pages 1 to {len(pages)}.")
        shown = await excerpts.load(tx, scope.agent_id, [chosen.id], pages[page - 1])
    links = len(pages) == 1 and len(shown) <= _MOST_LINKED
    block = excerpts.excerpt(f"messages in {chosen.label}", shown, is_period=True, links=links)
    advice = _advice(page, len(pages), fits=len(pages) * page_chars <= capacity * 3 // 4)
    if not links:
        advice += f" Only a period of up to {_MOST_LINKED} lines comes with links."
    return Result(
        f"Page {page} of {len(pages)}, for {period} ({zone}).{advice}",
        is_third_party=is_third_party(run, shown),
        excerpts=[block],
    )


def _advice(page: int, count: int, *, fits: bool) -> str:
    if page == count:
        return ""
    if fits:
        return f" For the rest, repeat this call with each page up to {count}, all at once."
    return (
        f" Repeat this call with page={page + 1}. They will not all fit, and this one may be cut"
        " short later, so first write down what matters in it."
    )


def _room_named(run: Run, name: str) -> Room:
    """Find a readable room by its name or id. A refusal names only rooms that may be read."""
    rooms, mention = run.workspace.rooms, _MENTION.fullmatch(name.strip())
    wanted = (mention[1] if mention else name).strip().removeprefix("#").casefold()
    if wanted:
        found = [room for room in rooms if wanted in room.names]
    else:
        found = [room for room in rooms if room.id == run.conversation.owner_id]
    if len(found) == 1:
        return found[0]
    if found:
        choices = ", ".join(room.handle for room in found)
        raise Refusal(f"Several rooms have that name. Give one of: {choices}.")
    nearest = sorted(rooms, key=lambda room: (wanted not in room.name.casefold(), room.label))
    choices = ", ".join(room.label for room in nearest[:_ROOMS_LISTED]) or "none"
    why = "No room of that name can be read here." if wanted else "Say which room."
    raise Refusal(f"{why} These can: {choices}{', and more' * (len(rooms) > _ROOMS_LISTED)}.")
