"""People and rooms: access, notes, caps, secrets, export and erasure."""

import asyncio
import re

from aiohttp import web

from bot.access.decisions import decide, look_up
from bot.console.pages import settings
from bot.console.pages.holders import Holder
from bot.console.privacy import Locked
from bot.console.spreadsheet import as_csv
from bot.console.visit import Routes, Visit, download, found, whole_number
from bot.memory.commands import zipped
from bot.spending.meter import share_used
from context import agents, owners, usage
from context.errors import Refusal
from context.files.workspace import Workspace
from context.overview import backlog, people, work
from context.owners import Access, Kind, Owner
from context.removal import erasure
from context.storage.database import Tx
from context.transfer import exporting

routes = Routes()
_LOCAL_ADDRESS = re.compile(r"(/\w[\w/]*)(\?[!-~]*)?", re.ASCII)
_LATEST_TURNS = 5


def _filters(visit: Visit) -> tuple[str, str, str]:
    kind = visit.asked("kind", "", Kind.PERSON, Kind.ROOM)
    return visit.asked("q"), kind, visit.asked("access", "", *Access)


async def _owner(tx: Tx, visit: Visit, *kinds: Kind) -> Owner:
    return found((await Holder.find(tx, visit.id(), *kinds)).owner)


def _back(visit: Visit, otherwise: str) -> str:
    """Where the form asked to return to, if that is in the console."""
    return asked if _LOCAL_ADDRESS.fullmatch(asked := visit.typed("back")) else otherwise


@routes.page("/people")
async def listing(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        page = await people.listed(tx, visit.page_number, *_filters(visit))
        return visit.show("people.html", page=page, knocking=await people.waiting(tx))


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
        holder = await Holder.find(tx, visit.id(), Kind.PERSON, Kind.ROOM)
        owner, config = found(holder.owner), visit.services.settings
        turns = await backlog.turns_listed(tx, 1, owner.id, size=_LATEST_TURNS)
        counts = await people.files_by_agent(tx, owner.id)
        named = [*counts, owner.id, owner.agent_id, *(turn.speaker_id for turn in turns.rows)]
        totals = await usage.totals(tx, [owner.id])
        return visit.show(
            "person.html",
            holder=holder,
            owner=owner,
            accounts=await people.accounts_of(tx, owner.id),
            is_closed=holder.private_to and not await Locked(owner).is_open(tx, visit),
            file_counts=counts,
            projects=await work.projects_at(tx, owner.id),
            turns=turns,
            names=await people.names(tx, named),
            spent={total.period: (total.spent, share_used(config, total)) for total in totals},
            default_cap=config.cap_person if holder.private_to else config.cap_project,
            what_remains=erasure.WHAT_REMAINS,
            **await settings.of(tx, holder),
        )


@routes.action("/people/{id}/access", person_page)
async def set_access(visit: Visit) -> web.Response:
    access = Access.APPROVED if visit.typed("access") == Access.APPROVED else Access.BLOCKED
    async with visit.db.write() as tx:
        owner = await _owner(tx, visit)
        # Someone with linked accounts has a row in the list for each.
        account = await owners.find(tx, owner.kind, visit.typed("handle") or owner.handle)
        if not account or account.id != owner.id:
            raise Refusal("That account is no longer theirs.")
        notice = await _decide(tx, visit, account, access)
    return visit.done(_back(visit, f"/people/{owner.id}"), notice)


async def _decide(tx: Tx, visit: Visit, owner: Owner, access: Access) -> str:
    await visit.record(tx, "approve" if access is Access.APPROVED else "block", owner.handle)
    return await decide(tx, owner, access)


@routes.action("/people/{id}/open")
async def open_memory(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        person = await _owner(tx, visit, Kind.PERSON)
        await Locked(person).open(tx, visit)
    return visit.done(_back(visit, f"/people/{person.id}"))


@routes.action("/people/{id}/export", person_page)
async def export(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        owner = await _owner(tx, visit)
        holder = await Holder.find(tx, found(whole_number(visit.typed("agent"))), Kind.AGENT)
        workspace = await Workspace.open(tx, await agents.by_id(tx, holder.id), owner)
        await visit.record(tx, "export", owner.handle)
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
        await visit.record(tx, "erase", person.handle)
    await visit.db.scrub()
    return visit.done(f"/people/{person.id}", f"Erased {person.handle}. {erasure.WHAT_REMAINS}")


settings.add_forms(routes, "/people/{id}", person_page)
