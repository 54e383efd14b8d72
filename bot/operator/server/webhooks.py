"""Hands a platform's requests to its adapter, which checks that they are genuine."""

from functools import partial

from aiohttp import web

from adapters.protocol import Adapter
from bot.turns import intake
from bot.turns.services import Services


def add_routes(services: Services, app: web.Application) -> None:
    async def handle(adapter: Adapter, request: web.Request) -> web.Response:
        if adapter not in services.adapters.values():
            return web.Response(status=503)
        headers = {name.lower(): value for name, value in request.headers.items()}
        receive = partial(intake.receive, services)
        answer = await adapter.webhook(headers, await request.read(), receive)
        return web.Response(
            status=answer.status, text=answer.body, content_type=answer.content_type
        )

    for adapter in services.platforms:
        if adapter.webhook_path:
            app.router.add_post(adapter.webhook_path, partial(handle, adapter))
