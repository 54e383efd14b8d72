"""The `/metrics` route for Prometheus, which exists only if a token is set."""

import hmac

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from bot.operator.server.health import PARTS, troubles
from bot.runtime.metrics import REGISTRY
from bot.turns.services import Services
from context.chat.turns import TurnKind
from context.operator import backlog


def add_route(services: Services, app: web.Application) -> None:
    token = services.settings.metrics_token.encode()

    async def metrics(request: web.Request) -> web.Response:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(errors="replace"), token)
        if scheme.lower() != "bearer" or not matches:
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        body = generate_latest(REGISTRY) + generate_latest(await _readings(services))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    if token:
        app.router.add_get("/metrics", metrics)


async def _readings(services: Services) -> CollectorRegistry:
    """Gauges of health and backlog. They are read on request, so they cost a turn nothing."""
    registry = CollectorRegistry()

    def report(name: str, meaning: str, label: str, values: dict[str, float]) -> None:
        gauge = Gauge(f"kithbot_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            gauge.labels(key).set(value)

    failing = await troubles(services)
    parts = [*PARTS, *(adapter.platform for adapter in services.platforms)]
    report("healthy", "As /healthz has it.", "part", {p: p not in failing for p in parts})
    if "database" in failing:
        return registry
    async with services.db.read() as tx:
        waiting = await backlog.measure(tx)
    turns = {kind.value: waiting.open_turns.get(kind, (0, tx.now)) for kind in TurnKind}
    ages = {kind: max((tx.now - oldest).total_seconds(), 0) for kind, (_, oldest) in turns.items()}
    report("open_turns", "Queued or running.", "kind", {k: n for k, (n, _) in turns.items()})
    report("oldest_open_turn_seconds", "Since its message was sent.", "kind", ages)
    report("undelivered_messages", "Waiting, or given up.", "state", {**waiting.undelivered})
    report("failing_chores", "Waiting after a failure.", "job", {**waiting.failing_jobs})
    return registry
