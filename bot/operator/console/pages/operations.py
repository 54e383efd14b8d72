"""The pages for connections, queues, failed deliveries, hand-overs and the audit log."""

import asyncio
from functools import partial

from aiohttp import web

from bot.operator.console.spreadsheet import as_csv
from bot.operator.console.visit import Routes, Visit
from context.chat import outbox
from context.features.support import handovers
from context.operator import audit, operations, people

routes = Routes()


@routes.page("/operations")
async def operations_page(visit: Visit) -> web.Response:
    accounts = {id(adapter): account for account, adapter in visit.services.adapters.items()}
    async with visit.db.read() as tx:
        failed = await operations.failed(tx, visit.page_number)
        return visit.show(
            "operations.html",
            connections=[(each, accounts.get(id(each))) for each in visit.services.platforms],
            served=visit.services.served,
            elsewhere=sorted(set(visit.services.worker.accounts) - set(accounts.values())),
            handovers=await handovers.listing(tx, closed=bool(visit.asked("closed")), limit=50),
            queues=await operations.queues(tx),
            failed=failed,
            names=await people.names(tx, [outgoing.owner_id for outgoing in failed.rows]),
        )


@routes.action("/deliveries/{id}/retry", operations_page)
async def retry(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        place = await outbox.retry(tx, visit.id())
        tx.after_commit.append(partial(visit.services.delivery.wake, place))
        await visit.record(tx, "retried", f"delivery {visit.id()}")
    return visit.done("/operations", "It is being sent again.")


@routes.action("/deliveries/{id}/discard", operations_page)
async def discard(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        await outbox.discard(tx, visit.id())
        await visit.record(tx, "discarded", f"delivery {visit.id()}")
    return visit.done("/operations", "Discarded.")


@routes.page("/audit")
async def audit_log(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        page = await audit.listed(tx, visit.page_number, visit.asked("q"))
    return visit.show("audit.html", page=page)


@routes.page("/audit.csv")
async def audit_csv(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        entries = await audit.all_matching(tx, visit.asked("q"))
    rows = ((each.created_at, each.actor, each.action, each.subject) for each in entries)
    return await asyncio.to_thread(as_csv, "audit", ("when", "who", "action", "subject"), rows)
