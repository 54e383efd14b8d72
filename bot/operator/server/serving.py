"""Starts and stops the HTTP server."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from bot.operator.console import routes as console
from bot.operator.server import health, metrics, webhooks
from bot.operator.server.address import LISTENING_AT, local_url
from bot.turns.services import Services
from context.errors import Refusal
from context.storage import meta
from context.storage.database import OUTAGES, cause

log = logging.getLogger(__name__)


def application(services: Services) -> web.Application:
    """The web application, with the server's own routes and those of the features."""
    app = web.Application()
    own = (health.add_route, metrics.add_route, webhooks.add_routes, console.add_routes)
    for add_routes in (*own, *services.features.routes):
        add_routes(services, app)
    return app


@asynccontextmanager
async def serving(services: Services) -> AsyncIterator[tuple[str, int] | None]:
    """Run the HTTP server, and yield its host and port, or None if it is not listening.

    Chat goes on without the server, unless a platform sends its events by webhook.
    """
    runner = web.AppRunner(application(services), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        listening = await _listen(runner, services.settings.http)
        if not listening and any(adapter.webhook_path for adapter in services.platforms):
            raise Refusal("Webhooks need the HTTP server. Set KITHBOT_HTTP to a free address.")
        if listening:
            await _record_address(services, *listening)
        yield listening
    finally:
        await runner.cleanup()


async def _record_address(services: Services, host: str, port: int) -> None:
    """Store the address for `kithbot console`. An outage just now must not end the process."""
    try:
        async with services.db.write() as tx:
            await meta.put(tx, LISTENING_AT, str(local_url(host, port)))
    except OUTAGES as error:
        log.warning("Cannot record the server's address for `kithbot console`: %s", cause(error))


async def _listen(runner: web.AppRunner, address: tuple[str, int] | None) -> tuple[str, int] | None:
    if address is None:
        return None
    try:
        await web.TCPSite(runner, *address).start()
    except OSError as error:
        log.error(
            "Cannot listen on %s:%d (%s), so there is no console or /healthz. Chat carries on; "
            "set KITHBOT_HTTP to a free address.",
            *address,
            error.strerror,
        )
        return None
    log.info("Listening on %s:%d", address[0], port := runner.addresses[0][1])
    return address[0], port
