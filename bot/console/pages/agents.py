"""Agents: the list, a new one, and each one's page."""

from aiohttp import web

from bot.console.pages import settings
from bot.console.pages.holders import Holder
from bot.console.visit import Routes, Visit
from context import agents
from context.agents import AgentType
from context.files import paths, store
from context.files.seeding import seed_agent
from context.overview import people
from context.owners import Kind
from context.shelf import Shelf

routes = Routes()


@routes.page("/agents")
async def listing(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        everyone, audiences = await agents.everyone(tx), await people.audiences_by_agent(tx)
    return visit.show("agents.html", agents=everyone, audiences=audiences)


@routes.action("/agents", listing)
async def create(visit: Visit) -> web.Response:
    kind = AgentType.OPEN if visit.typed("type") == AgentType.OPEN else AgentType.PREDEFINED
    async with visit.db.write() as tx:
        key, default = visit.typed("key").strip(), "default" in visit.form
        agent = await agents.create(tx, key, kind, default=default)
        await seed_agent(tx, agent)
        await visit.record(tx, "create", f"agent {agent.key}")
    return visit.done(f"/agents/{agent.id}", f"Created the {agent.type} agent {agent.key}.")


@routes.page("/agents/{id}")
async def agent_page(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        holder = await Holder.find(tx, visit.id(), Kind.AGENT)
        agent = await agents.by_id(tx, holder.id)
        files = await store.load(tx, Shelf(agent.id, agent.id))
        usual = (*(paths.OWN_PERSONA if agent.is_open else paths.SHARED_PERSONA), paths.TOOLS)
        return visit.show(
            "agent.html",
            holder=holder,
            agent=agent,
            files=files,
            unwritten=[path for path in usual if all(file.path != path for file in files)],
            **await settings.of(tx, holder),
        )


settings.add_forms(routes, "/agents/{id}", agent_page)
