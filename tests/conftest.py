import asyncio
import gc
import os
import shutil
import socket
from importlib import import_module

import pytest
from hypothesis import settings

from bot.app import running
from bot.settings import Settings
from context.clock import Clock
from context.startup import open_database
from tests.fakes.model import KEY, FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.harness import Bot, MovableClock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_SETTINGS = ("KITHBOT_", "SLACK_", "TELEGRAM_", "OPENAI_")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No real settings, no real data, and no host but this one."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    for name in list(os.environ):
        if name.startswith(_SETTINGS) or name.upper().endswith(("_PROXY", "_API_KEY")):
            del os.environ[name]
    os.environ.update(
        KITHBOT_HOME=str(tmp_path / "home"),
        KITHBOT_ACCESS="open",
        KITHBOT_RATE_LIMIT="off",
        KITHBOT_TIMEZONE="UTC",
        KITHBOT_EMBEDDINGS="off",
        KITHBOT_HTTP="127.0.0.1:0",
    )
    monkeypatch.chdir(tmp_path)
    outside, resolve = [], socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            outside.append(host)
            raise socket.gaierror(f"a test looked up {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not outside


@pytest.fixture(scope="session")
def used_home(tmp_path_factory):
    """A data folder that has been started once, which saves each test from migrating."""
    home = tmp_path_factory.mktemp("used")

    async def start_once():
        async with running(
            Settings.parse({"KITHBOT_HOME": str(home), "KITHBOT_EMBEDDINGS": "off"}),
            "serve",
            Clock(),
        ):
            pass

    asyncio.run(start_once())
    import_module("bot.model.provider")
    gc.freeze()
    return home


@pytest.fixture
def home(used_home, tmp_path):
    return shutil.copytree(used_home, tmp_path / "home")


@pytest.fixture
async def db(home):
    async with open_database(home / "kithbot.db", MovableClock()) as database:
        yield database


@pytest.fixture
async def model():
    async with FakeModel().serving() as fake:
        os.environ.update(
            KITHBOT_MODEL="openai/main", OPENAI_API_BASE=f"{fake.url}/v1", OPENAI_API_KEY=KEY
        )
        yield fake
    assert not fake.rejected


@pytest.fixture
async def telegram():
    async with FakeTelegram().serving() as fake:
        yield fake


@pytest.fixture
async def slack():
    async with FakeSlack().serving() as fake:
        yield fake


@pytest.fixture(params=["telegram", "slack"])
async def platform(request):
    async with {"telegram": FakeTelegram, "slack": FakeSlack}[request.param]().serving() as fake:
        yield fake


@pytest.fixture
async def launch(home, model):
    """Starts the bot on some platforms, with some settings."""
    bots = []

    async def start(*platforms, adapter_options=None, **variables):
        bots.append(bot := Bot(platforms))
        bot.adapter_options = adapter_options or {}
        return await bot.start(**variables)

    yield start
    for bot in bots:
        await bot.stop()


@pytest.fixture
async def bot(telegram, launch):
    return await launch(telegram)
