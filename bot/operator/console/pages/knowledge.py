"""The pages for an agent's documents, and for the questions that they did not answer."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from aiohttp import web

from bot.features.knowledge import actions
from bot.operator.console.pages.entities import agent_with
from bot.operator.console.privacy import questions_to
from bot.operator.console.visit import Routes, Visit, whole_number
from bot.runtime.conversion.process import LARGE
from context.errors import Refusal
from context.features.knowledge import converting, documents, gaps
from context.operator.paging import Page
from context.people.agents import Agent

routes = Routes()
T = TypeVar("T")
_PER_PAGE = 50
_OPERATORS = "console"


def _page_of(rows: Sequence[T], number: int) -> Page[T]:
    end = number * _PER_PAGE
    return Page(rows[end - _PER_PAGE : end], number, len(rows) > end)


@routes.page("/agents/{id}/knowledge")
async def listing(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        agent = await agent_with(tx, visit.id())
        known = await documents.listing(tx, agent)
    wanted = visit.asked("q").casefold()
    page = _page_of([each for each in known if wanted in each.name.casefold()], visit.page_number)
    return visit.show("knowledge.html", agent=agent, page=page, suffixes=converting.SUFFIXES)


@routes.action("/agents/{id}/knowledge", listing)
async def upload(visit: Visit) -> web.Response:
    """Add the uploaded files. One that cannot be read does not keep the others out."""
    async with visit.db.read() as tx:
        agent = await agent_with(tx, visit.id())
    if not visit.uploads:
        raise Refusal("Choose at least one file.")
    outcomes, faults = [], []
    for each in visit.uploads:
        try:
            outcomes.append(await _add(visit, agent, each))
        except Refusal as refusal:
            faults.append(str(refusal))
    if faults:
        raise Refusal(" ".join([*faults, *outcomes]))
    return visit.done(f"/agents/{agent.id}/knowledge", " ".join(outcomes))


async def _add(visit: Visit, agent: Agent, upload: web.FileField) -> str:
    name, queue = upload.filename, visit.services.conversions
    async with queue.place(name, _OPERATORS, _OPERATORS):
        data = await asyncio.to_thread(upload.file.read)
        markdown = await queue.convert(name, converting.to_markdown, name, data, limits=LARGE)
    async with visit.db.write() as tx:
        added = await actions.add_document(tx, agent, name, markdown, visit.login.actor)
    return f"{added.action.capitalize()}: {added.name}. {added.notice}".strip()


@routes.action("/agents/{id}/knowledge/remove", listing)
async def remove(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        agent = await agent_with(tx, visit.id())
        names = await actions.remove_documents(
            tx, agent, visit.typed("document"), visit.login.actor
        )
    return visit.done(f"/agents/{agent.id}/knowledge", f"Removed {', '.join(names)}.")


@routes.page("/agents/{id}/gaps")
async def gaps_page(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        agent = await agent_with(tx, visit.id())
        await questions_to(agent).require_open(tx, visit)
        page = _page_of(await gaps.grouped(tx, agent), visit.page_number)
    return visit.show("gaps.html", agent=agent, page=page)


@routes.action("/agents/{id}/gaps/open")
async def open_gaps(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        lock = questions_to(await agent_with(tx, visit.id()))
        await lock.open(tx, visit)
    return visit.done(lock.address)


@routes.action("/agents/{id}/gaps", gaps_page)
async def close_gap(visit: Visit) -> web.Response:
    """Dismiss a gap, with or without an answer."""
    turn_ids = [number for number in map(whole_number, visit.typed("turns").split()) if number]
    notice, actor = "Dismissed.", visit.login.actor
    async with visit.db.write() as tx:
        agent = await agent_with(tx, visit.id())
        if gap := visit.typed("answering"):
            question, answer = visit.typed(f"question-{gap}"), visit.typed(f"answer-{gap}")
            added = await actions.add_answer(tx, agent, question, answer, actor)
            notice = f"Saved to {added.name}. {added.notice}".strip()
        await actions.dismiss_gap(tx, agent, turn_ids[: gaps.MOST_QUESTIONS], actor)
    return visit.done(f"/agents/{agent.id}/gaps", notice)
