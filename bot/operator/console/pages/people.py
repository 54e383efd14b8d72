"""People and rooms: access, notes, caps, secrets, export and erasure."""

import asyncio
import re
from collections.abc import Container

from aiohttp import web

from bot.features.access.decisions import decide, look_up
from bot.features.memory.commands import zipped
from bot.model.meter import share_used
from bot.operator.console.pages import settings
from bot.operator.console.pages.entities import Entity, agent_with
from bot.operator.console.privacy import memory_of
from bot.operator.console.spreadsheet import as_csv
from bot.operator.console.visit import Routes, Visit, download, found, whole_number
from bot.turns.agent_choice import access_of
from context.errors import Refusal
from context.features.removal import erasure
from context.features.support import operator_notes
from context.features.transfer import exporting
from context.operator import operations, people, work
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner
from context.spending import usage
from context.storage.database import Tx
from context.workspace.workspace import Workspace

routes = Routes()
_LOCAL_ADDRESS = re.compile(r"(/\w[\w/]*)(\?[!-~]*)?", re.ASCII)
_LATEST_TURNS = 5


def _filters(visit: Visit) -> tuple[str, str, str]:
    kind = visit.asked("kind", "", Kind.PERSON, Kind.ROOM)
    return visit.asked("q"), kind, visit.asked("access", "", *Access)


async def _owner(tx: Tx, visit: Visit, *kinds: Kind) -> Owner:
    return found((await Entity.find(tx, visit.id(), *kinds)).owner)


def _back(visit: Visit, otherwise: str) -> str:
    """Where the form asked to return to, if that is in the console."""
    return asked if _LOCAL_ADDRESS.fullmatch(asked := visit.typed("back")) else otherwise


@routes.page("/people")
async def listing(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        page = await people.listed(tx, visit.page_number, *_filters(visit))
        requests, open_to_all = await people.waiting(tx), await _open_to_all(tx, visit)
    return visit.show("people.html", page=page, requests=requests, open_to_all=open_to_all)


async def _open_to_all(tx: Tx, visit: Visit) -> list[str]:
    """The agents that need no approval, whatever the deployment's own access."""
    known = await agents.everyone(tx)
    return [each.key for each in known if access_of(visit.services.settings, each) == "open"]


@routes.page("/people.csv")
async def listing_csv(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        rows = await people.all_matching(tx, *_filters(visit))
    cells = ((handle, kind, name, access, seen) for _, kind, name, seen, handle, access, _ in rows)
    header = ("id", "kind", "name", "access", "last_seen")
    return await asyncio.to_thread(as_csv, "people", header, cells)


@routes.action("/people", listing)
async def approve_new(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        owner = await look_up(tx, visit.typed("who"))
        notice = await _decide(tx, visit, owner, Access.APPROVED)
    return visit.done(f"/people/{owner.id}", notice)


@routes.page("/people/{id}")
async def person_page(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        entity = await Entity.find(tx, visit.id(), Kind.PERSON, Kind.ROOM)
        owner, config = found(entity.owner), visit.services.settings
        turns = await operations.turns_listed(tx, 1, owner.id, size=_LATEST_TURNS)
        counts = await people.files_by_agent(tx, owner.id)
        named = [*counts, owner.id, owner.agent_id, *(turn.speaker_id for turn in turns.rows)]
        totals = await usage.totals(tx, [owner.id])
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
            spent={total.period: (total.spent, share_used(config, total)) for total in totals},
            default_cap=config.cap_person if entity.private_to else config.cap_project,
            what_remains=erasure.WHAT_REMAINS,
            **await settings.of(tx, entity),
        )


async def _notes(tx: Tx, owner: Owner, met: Container[int]) -> list[tuple[Agent, str]]:
    """One for each agent that a person talks to or has met, and any under other agents."""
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
        note = await operator_notes.put(tx, agent, person, text, visit.login.actor)
    return visit.done(f"/people/{person.id}", "Saved the note." if note else "Removed the note.")


@routes.action("/people/{id}/access", person_page)
async def set_access(visit: Visit) -> web.Response:
    access = Access.APPROVED if visit.typed("access") == Access.APPROVED else Access.BLOCKED
    async with visit.db.write() as tx:
        owner = await _owner(tx, visit)
        notice = await _decide(tx, visit, owner, access)
    return visit.done(_back(visit, f"/people/{owner.id}"), notice)


async def _decide(tx: Tx, visit: Visit, owner: Owner, access: Access) -> str:
    await visit.record(tx, access, owner.handle)
    return await decide(tx, owner, access)


@routes.action("/people/{id}/open")
async def open_memory(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        person = await _owner(tx, visit, Kind.PERSON)
        await memory_of(person).open(tx, visit)
    return visit.done(_back(visit, f"/people/{person.id}"))


@routes.action("/people/{id}/export", person_page)
async def export(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        owner = await _owner(tx, visit)
        workspace = await Workspace.open(tx, await _agent(tx, visit), owner)
        await visit.record(tx, "exported", owner.handle)
    async with visit.db.read() as tx:
        files = await exporting.files_of(tx, workspace)
    name = f"{owner.handle.replace(':', '-')}-{workspace.agent.key}.zip"
    return download(name, await asyncio.to_thread(zipped, files), "application/zip")


@routes.action("/people/{id}/erase", person_page)
async def erase(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        person = await _owner(tx, visit, Kind.PERSON)
        if visit.typed("confirm").strip() != person.handle:
            raise Refusal(f"Nothing was erased. To confirm, type {person.handle} exactly.")
        await erasure.erase(tx, person)
        await visit.record(tx, "erased", person.handle)
    await visit.db.scrub()
    return visit.done(f"/people/{person.id}", f"Erased {person.handle}. {erasure.WHAT_REMAINS}")


settings.add_forms(routes, "/people/{id}", person_page)
