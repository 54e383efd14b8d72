"""The `/healthz` route. It needs no login, so it only names the failing parts; the log says why."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

from aiohttp import web

from bot.turns.services import Services
from context.chat import retries

log = logging.getLogger(__name__)

_FAILING_AFTER = timedelta(seconds=15)
_DATABASE_SECONDS = 5
_STUCK_AFTER = timedelta(minutes=2)


async def troubles(services: Services) -> dict[str, str]:
    """Each part that has a lasting fault, with the likely cause."""
    found = {
        adapter.platform: adapter.health.trouble
        for adapter in services.platforms
        if (since := adapter.health.failing_since) and datetime.now(UTC) - since > _FAILING_AFTER
    }
    try:
        async with asyncio.timeout(_DATABASE_SECONDS), services.db.read() as tx:
            waiting = await retries.ready_on(tx, list(services.adapters))
    except Exception as error:
        return found | {"database": f"it does not answer ({type(error).__name__})"}
    if waiting and services.engine.stalled_for > _STUCK_AFTER:
        found["queue"] = "messages are waiting, and no job has started for minutes"
    return found


def add_route(services: Services, app: web.Application) -> None:
    logged: set[tuple[str, str]] = set()

    async def healthz(_: web.Request) -> web.Response:
        found = await troubles(services)
        for part, cause in found.items() - logged:
            log.error("Unhealthy: %s: %s", part, cause)
        logged.clear()
        logged.update(found.items())
        body = {"status": "failing" if found else "ok", "failing": sorted(found)}
        return web.json_response(body, status=503 if found else 200)

    app.router.add_get("/healthz", healthz)
