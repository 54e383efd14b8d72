"""Wires the parts together, and starts and stops them in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from adapters.errors import BadCredentials, PlatformError
from adapters.protocol import Adapter
from bot import intake
from bot.alerts import Alerts
from bot.delivery import Delivery
from bot.engine import Engine
from bot.features import FEATURES
from bot.model.gateway import Gateway
from bot.outside.mcp.hub import Hub
from bot.projects.membership import Memberships
from bot.search.finder import Finder
from bot.search.indexer import keep_embedding
from bot.services import Services
from bot.settings import Settings
from bot.spending.meter import Meter
from bot.sweep import keep_sweeping, sweep
from context import credentials
from context.clock import Clock
from context.errors import Refusal
from context.startup import open_database

log = logging.getLogger(__name__)

GRACE_SECONDS = 6
"""How long running turns get to finish at shutdown. Container runtimes kill after 10."""
_LONGEST_PAUSE_SECONDS = 10


@asynccontextmanager
async def running(
    settings: Settings, station: str, clock: Clock, grace_seconds: float = GRACE_SECONDS
) -> AsyncIterator[Services]:
    """The bot, at work on whatever is stored. `connected` gives it platforms to listen to."""
    path = settings.database_path
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(path, clock))
        adapters: dict[str, Adapter] = {}
        delivery = Delivery(db, adapters)
        alerts = Alerts(settings.admins, adapters, delivery)
        meter = Meter(settings, db, alerts)
        services = Services(
            settings,
            db,
            Gateway(settings, clock, meter),
            Finder(db, settings.embeddings, meter),
            Engine(path.with_name(f"{path.stem}-queue.db"), station),
            delivery,
            alerts,
            adapters,
            FEATURES,
            settings.vault,
            Hub(),
            Memberships(),
        )
        jobs = {job.name: job for job in FEATURES.jobs}

        async def work(name: str, row_id: int) -> None:
            await jobs[name].run(services, row_id)

        stack.push_async_callback(_close_adapters, adapters)
        stack.push_async_callback(services.delivery.stop, grace_seconds / 3)
        stack.push_async_callback(services.mcp.close)
        await services.engine.start(work)
        stack.push_async_callback(services.engine.stop, grace_seconds)
        stack.push_async_callback(_cancel, asyncio.create_task(keep_sweeping(services)))
        if embedder := services.finder.embedder:
            stack.push_async_callback(_cancel, asyncio.create_task(keep_embedding(db, embedder)))
        async with db.write() as tx:
            for prepare in FEATURES.at_start:
                await prepare(services, tx)
        # Or the first message would wait for it.
        credentials.patterns()
        yield services


@asynccontextmanager
async def connected(
    services: Services, adapters: Sequence[Adapter]
) -> AsyncIterator[asyncio.Task[None]]:
    """Listen to platforms. The task ends, with a Refusal, only if none can be used."""

    async def listen_to_all() -> None:
        async def listen(adapter: Adapter) -> str:
            reason = await _listen(services, adapter)
            if len(adapters) > 1:
                log.error("%s", reason)
            return reason

        raise Refusal(" ".join(await asyncio.gather(*map(listen, adapters))))

    services.platforms.extend(adapters)
    listening = asyncio.create_task(listen_to_all())
    try:
        yield listening
    finally:
        await _cancel(listening)
        for adapter in adapters:
            if adapter not in services.adapters.values():
                await adapter.close()


async def _listen(services: Services, adapter: Adapter) -> str:
    """Returns only if the credentials are wrong. One platform's trouble never stops another."""
    pause = 1
    while True:
        try:
            account = await adapter.connect()
            services.adapters[account] = adapter
            log.info("Connected as %s", account)
            await sweep(services)
            await adapter.listen(partial(intake.receive, services))
        except BadCredentials as error:
            return str(error)
        except PlatformError as error:
            log.warning("Cannot connect to %s; trying again: %s", adapter.platform, error)
        except Exception:
            log.exception("The connection to %s broke; trying again", adapter.platform)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


async def _close_adapters(adapters: dict[str, Adapter]) -> None:
    for adapter in adapters.values():
        await adapter.close()


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
