"""The pages for people and rooms, with their forms for access, notes, export and erasure."""

import asyncio
import re
from collections.abc import Container, Sequence

from aiohttp import web

from bot.features.access import actions as access
from bot.features.memory import actions as memory
from bot.features.memory.commands import zipped
from bot.features.removal import actions as removal
from bot.features.spending import actions as spending
from bot.features.support import actions as support
from bot.operator.console.pages import settings
from bot.operator.console.pages.entities import Entity, agent_with
from bot.operator.console.privacy import memory_of
from bot.operator.console.spreadsheet import as_csv
from bot.operator.console.visit import Routes, Visit, download, found, whole_number
from bot.turns.agent_choice import access_of
from context.errors import Refusal
from context.features.removal import erasure, mentions
from context.features.removal.mentions import Mention
from context.features.support import operator_notes
from context.operator import operations, people, work
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner
from context.storage.database import Tx
from context.workspace.workspace import Workspace

routes = Routes()
_LOCAL_ADDRESS = re.compile(r"(/\w[\w/]*)(\?[!-~]*)?", re.ASCII)
_LATEST_TURNS = 5
_SHOWN_MENTIONS = 200
_MOST_NAMES = 10


def _filters(visit: Visit) -> tuple[str, str, str]:
    kind = visit.asked("kind", "", Kind.PERSON, Kind.ROOM)
    return visit.asked("q"), kind, visit.asked("access", "", *Access)


async def _owner(tx: Tx, visit: Visit, *kinds: Kind) -> Owner:
    return found((await Entity.find(tx, visit.id(), *kinds)).owner)


def _back(visit: Visit, otherwise: str) -> str:
    """The address that the form asked to return to, if that is in the console."""
    return asked if _LOCAL_ADDRESS.fullmatch(asked := visit.typed("back")) else otherwise


@routes.page("/people")
async def listing(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        page = await people.listed(tx, visit.page_number, *_filters(visit))
        requests, open_to_all = await people.waiting(tx), await _open_to_all(tx, visit)
    return visit.show("people.html", page=page, requests=requests, open_to_all=open_to_all)


async def _open_to_all(tx: Tx, visit: Visit) -> list[str]:
    """The keys of the agents that anyone may use without approval."""
    known = await agents.everyone(tx)
    return [each.key for each in known if access_of(visit.services.settings, each) == "open"]


@routes.page("/people.csv")
async def listing_csv(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        rows = await people.all_matching(tx, *_filters(visit))
    cells = ((row.handle, row.kind, row.name, row.access, row.seen_at) for row in rows)
    header = ("id", "kind", "name", "access", "last_seen")
    return await asyncio.to_thread(as_csv, "people", header, cells)


@routes.action("/people", listing)
async def approve_new(visit: Visit) -> web.Response:
    """Approve someone by a typed ID or pairing code. They need not have written yet."""
    async with visit.db.write() as tx:
        owner = await access.look_up(tx, visit.typed("who"))
        notice = await access.approve(tx, visit.services.settings, owner, visit.login.actor)
    return visit.done(f"/people/{owner.id}", notice)


@routes.page("/people/{id}")
async def person_page(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        entity = await Entity.find(tx, visit.id(), Kind.PERSON, Kind.ROOM)
        owner, config = found(entity.owner), visit.services.settings
        turns = await operations.turns_listed(tx, 1, owner.id, size=_LATEST_TURNS)
        counts = await people.files_by_agent(tx, owner.id)
        named = [*counts, owner.id, owner.agent_id, *(turn.speaker_id for turn in turns.rows)]
        return visit.show(
            "person.html",
            entity=entity,
            owner=owner,
            accounts=await owners.handles_of(tx, owner),
            is_closed=entity.private_to and not await memory_of(owner).is_open(tx, visit),
            file_counts=counts,
            open_to_all=await _open_to_all(tx, visit),
            notes=await _notes(tx, owner, counts),
            projects=await work.projects_at(tx, owner.id),
            turns=turns,
            names=await people.names(tx, named),
            month=await spending.report(tx, owner_id=owner.id),
            capped=await spending.towards_cap(tx, config, owner.id),
            default_cap=config.cap_person if entity.private_to else config.cap_project,
            what_remains=erasure.what_remains(owner),
            **await settings.of(tx, entity),
        )


async def _notes(tx: Tx, owner: Owner, met: Container[int]) -> list[tuple[Agent, str]]:
    """The notes to show for a person, by agent.

    Each agent that they talk to or have met is listed even if it has no note yet.
    """
    if owner.kind is not Kind.PERSON:
        return []
    return [
        (agent, note)
        for agent in await agents.everyone(tx)
        if (note := operator_notes.of(agent, owner))
        or agent.id in met
        or (agent.id == owner.agent_id if owner.agent_id else agent.is_default)
    ]


async def _agent(tx: Tx, visit: Visit) -> Agent:
    return await agent_with(tx, found(whole_number(visit.typed("agent"))))


@routes.action("/people/{id}/note", person_page)
async def set_note(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        person, agent = await _owner(tx, visit), await _agent(tx, visit)
        text = visit.typed(f"note-{agent.id}")
        note, notice = await support.set_note(tx, agent, person, text, visit.login.actor)
    said = "Saved the note." if note else "Removed the note."
    return visit.done(f"/people/{person.id}", f"{said} {notice}".strip())


@routes.action("/people/{id}/access", person_page)
async def set_access(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        owner = await _owner(tx, visit)
        if visit.typed("access") == Access.APPROVED:
            notice = await access.approve(tx, visit.services.settings, owner, visit.login.actor)
        else:
            notice = await access.block(tx, owner, visit.login.actor)
    return visit.done(_back(visit, f"/people/{owner.id}"), notice)


@routes.action("/people/{id}/open")
async def open_memory(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        person = await _owner(tx, visit, Kind.PERSON)
        await memory_of(person).open(tx, visit)
    return visit.done(_back(visit, f"/people/{person.id}"))


@routes.action("/people/{id}/export", person_page)
async def export(visit: Visit) -> web.Response:
    async def open_workspace(tx: Tx) -> Workspace:
        return await Workspace.open(tx, await _agent(tx, visit), await _owner(tx, visit))

    workspace, files = await memory.export(visit.db, open_workspace, visit.login.actor)
    name = f"{workspace.owner.handle.replace(':', '-')}-{workspace.agent.key}.zip"
    return download(name, await asyncio.to_thread(zipped, files), "application/zip")


@routes.action("/people/{id}/erase", person_page)
async def erase(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        owner = await _owner(tx, visit, Kind.PERSON, Kind.ROOM)
    if visit.typed("confirm").strip() != owner.handle:
        raise Refusal(f"Nothing was erased. To confirm, type {owner.handle} exactly.")
    outcome = await removal.erase(visit.db, owner.kind, owner.handle, visit.login.actor)
    if outcome.mentions:
        return _mentions_page(visit, owner, outcome.names, outcome.mentions, outcome.notice)
    return visit.done(f"/people/{owner.id}", outcome.notice)


@routes.action("/people/{id}/mentions", person_page)
async def find_mentions(visit: Visit) -> web.Response:
    """List or remove the lines with a name. It is posted, so that no address or log has it."""
    async with visit.db.read() as tx:
        person = await _owner(tx, visit, Kind.PERSON)
    if not 0 < len(names := visit.typed("names").split()) <= _MOST_NAMES:
        raise Refusal(f"Type 1 to {_MOST_NAMES} names to look for.")
    lines = await mentions.find(visit.db, names)
    if lines and visit.typed("remove"):
        notice = await removal.remove_mentions(visit.db, lines, visit.login.actor)
        return visit.done(f"/people/{person.id}", notice)
    return _mentions_page(visit, person, names, lines)


def _mentions_page(
    visit: Visit, person: Owner, names: Sequence[str], lines: Sequence[Mention], said: str = ""
) -> web.Response:
    return visit.show(
        "mentions.html", owner=person, words=names, mentions=lines, shown=_SHOWN_MENTIONS, said=said
    )


settings.add_forms(routes, "/people/{id}", person_page)
