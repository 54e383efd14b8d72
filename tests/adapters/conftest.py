"""Adapters on the fake platforms, with no bot behind them."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from adapters import reconnecting
from adapters.messages import Address, Draft, Incoming, Outgoing
from adapters.slack.adapter import SlackAdapter
from adapters.telegram.adapter import TelegramAdapter
from tests.fakes.slack import SIGNING_SECRET
from tests.fakes.wire import Fake


class Rig(Fake):
    """Stands in for the bot: it keeps an adapter's events, and serves its webhook."""

    def __init__(self, platform, by_webhook, options):
        super().__init__()
        self.platform, self.events, self.failures = platform, [], []
        self.listening = None
        if platform.name == "slack":
            platform.app_token = "" if by_webhook else platform.app_token
            options = {"signing_secret": SIGNING_SECRET} | options
            self.adapter = SlackAdapter(*platform.settings.values(), **options)
        else:
            options = {"webhook_url": "https://bot.example" if by_webhook else None} | options
            self.adapter = TelegramAdapter(*platform.settings.values(), **options)
        if by_webhook:
            self.app.router.add_post(self.adapter.webhook_path, self._webhook)

    async def receive(self, event):
        if self.failures and isinstance(event, Incoming):
            failure = self.failures.pop(0)
            self.changed()
            raise failure
        self.events.append(event)
        self.changed()

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def said(self):
        return self.of(Incoming)

    def listen(self):
        self.listening = asyncio.create_task(self.adapter.listen(self.receive))

    async def stop_listening(self):
        if self.listening:
            self.listening.cancel()
            await asyncio.gather(self.listening, return_exceptions=True)

    def direct(self, who=1):
        return Address(self.account, self.platform.direct_chat(who))

    def thread(self, thread="55.0"):
        """In Telegram, a topic."""
        thread = thread if self.platform.name == "slack" else thread.partition(".")[0]
        return Address(self.account, self.platform.room_chat(1), thread)

    async def send(self, to, markdown, **more):
        return [sent async for sent in self.adapter.send(to, Outgoing("key", markdown, **more))]

    async def draft(self, to, *versions, draft_id=""):
        for markdown in versions:
            draft = Draft(7, self.platform.person(1), markdown, draft_id)
            draft_id = await self.adapter.draft(to, draft)
        return draft_id

    async def trouble(self):
        """Wait for the connection to be failing, and say why."""
        await self.health_is(lambda health: health.failing_since)
        return self.adapter.health.trouble

    async def healthy(self):
        await self.health_is(lambda health: health.heard_at and not health.failing_since)

    async def health_is(self, check):
        async with asyncio.timeout(60):
            while not check(self.adapter.health):  # noqa: ASYNC110
                await asyncio.sleep(0.005)

    async def _webhook(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        answer = await self.adapter.webhook(headers, await request.read(), self.receive)
        return web.Response(
            status=answer.status, text=answer.body, content_type=answer.content_type
        )


@pytest.fixture
async def start(monkeypatch):
    """Connects an adapter to a platform whose rate limits apply."""
    monkeypatch.setattr(reconnecting, "FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(reconnecting, "LONGEST_PAUSE_SECONDS", 0.2)
    async with AsyncExitStack() as stack:

        async def connect(platform, *, by_webhook=False, listen=True, **options):
            platform.rates_apply = True
            rig = Rig(platform, by_webhook, options)
            stack.push_async_callback(rig.adapter.close)
            stack.push_async_callback(rig.stop_listening)
            if by_webhook:
                platform.bot_url = (await stack.enter_async_context(rig.serving())).url
            rig.account = await rig.adapter.connect()
            if listen:
                rig.listen()
            return rig

        yield connect


@pytest.fixture(params=["fetching", "by webhook"])
async def listener(request, platform, start):
    return await start(platform, by_webhook=request.param == "by webhook")


@pytest.fixture
async def worker(platform, start):
    """Connected and never listening, like every worker but one."""
    return await start(platform, listen=False)
