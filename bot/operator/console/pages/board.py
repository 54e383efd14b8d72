"""The live board of tasks and projects, each project's page, and signing out."""

from aiohttp import web

from bot.features.projects import actions
from bot.features.spending.actions import report
from bot.operator.console.pages import settings
from bot.operator.console.pages.entities import Entity
from bot.operator.console.visit import Routes, Visit, found
from context.operator import costs, logins, operations, people, work
from context.people.owners import Kind
from context.projects import projects

routes = Routes()
_TASKS_ON_BOARD = 8
_TASKS_OF_PROJECT = 50


@routes.page("/")
async def board(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        standings = await work.busiest(tx, visit.page_number)
        now = await work.under_way(tx, _TASKS_ON_BOARD)
        today = await work.ended_since(tx, costs.start_of_today(tx), _TASKS_ON_BOARD)
        tasks = [*now.latest, *today.latest]
        shown = [each.project for each in standings.rows] + [task.project for task in tasks]
        names = [*(project.home_id for project in shown), *(t.turn.speaker_id for t in tasks)]
        return visit.show(
            "board.html",
            standings=standings,
            now=now,
            today=today,
            private=await work.private_homes(tx, {project.id for project in shown}),
            names=await people.names(tx, names),
            month=await report(tx),
            requests=await people.waiting(tx),
            handed_over=await operations.awaiting_staff(tx),
            undelivered=await operations.failed_count(tx),
        )


@routes.page("/projects/{id}")
async def project_page(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        entity = await Entity.find(tx, visit.id(), Kind.PROJECT)
        await entity.require_open(tx, visit)
        project = found(entity.project)
        tasks = await work.of_project(tx, project, _TASKS_OF_PROJECT)
        speakers = [task.turn.speaker_id for task in tasks.latest]
        return visit.show(
            "project.html",
            entity=entity,
            standing=(await work.standings(tx, [project]))[0],
            tasks=tasks,
            rooms=await projects.rooms_of(tx, project),
            names=await people.names(tx, [project.agent_id, project.home_id, *speakers]),
            **await settings.of(tx, entity),
        )


@routes.action("/projects/{id}/pause")
async def pause(visit: Visit) -> web.Response:
    paused = visit.typed("paused") == "yes"
    async with visit.db.write() as tx:
        entity = await Entity.find(tx, visit.id(), Kind.PROJECT)
        project, actor = found(entity.project), visit.login.actor
        notice = await actions.set_paused(tx, project, actor, visit.services, paused=paused)
    return visit.done(entity.address, notice)


@routes.action("/logout")
async def sign_out(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        await logins.end(tx, visit.login)
    return visit.done("/login")


settings.add_forms(routes, "/projects/{id}", project_page)
