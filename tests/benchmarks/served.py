"""`kithbot serve` as a process of its own, on a fake Telegram and a fake model."""

import asyncio
import os
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from tests.fakes.model import KEY, FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.harness import KITHBOT, cli


@asynccontextmanager
async def fakes():
    async with FakeModel().serving() as model, FakeTelegram().serving() as telegram:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(
                telegram.settings,
                KITHBOT_HOME=f"{folder}/home",
                KITHBOT_ACCESS="open",
                KITHBOT_RATE_LIMIT="off",
                KITHBOT_EMBEDDINGS="off",
                KITHBOT_LOG_LEVEL="warning",
                KITHBOT_MODEL="openai/main",
                OPENAI_API_BASE=f"{model.url}/v1",
                OPENAI_API_KEY=KEY,
            )
            yield telegram, model, Path(folder)


@asynccontextmanager
async def serving():
    """It ends as in a crash, with SIGKILL."""
    child = await asyncio.create_subprocess_exec(KITHBOT, "serve")
    try:
        yield
    finally:
        child.kill()
        await child.wait()


async def operate(*arguments, stdin=""):
    outcome = await asyncio.to_thread(cli, *arguments, stdin=stdin)
    assert outcome.status == 0, outcome.err
    return outcome.out
