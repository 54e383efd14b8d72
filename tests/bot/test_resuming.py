"""A turn that is resumed waits for its own platform, and for no other."""

import asyncio

from adapters.telegram.adapter import TelegramAdapter
from bot.runtime.engine import Queue
from tests.fakes.wire import never


async def test_a_resumed_turn_keeps_its_photo(telegram, slack, launch, model, monkeypatch):
    bot = await launch(telegram, slack, KITHBOT_MODEL="openai/gpt-4o")
    model.will(lambda _: never())
    await telegram.send_file(1, "cat.png", b"a picture", "image/png", "what is this?")
    await model.until(lambda: model.requests)
    assert "data:image/png" in str(model.last.messages)

    is_up, connect = asyncio.Event(), TelegramAdapter.connect

    async def once_it_is_up(self):
        await is_up.wait()
        return await connect(self)

    monkeypatch.setattr(TelegramAdapter, "connect", once_it_is_up)
    await bot.start(KITHBOT_MODEL="openai/gpt-4o")
    # On Postgres, a killed worker's jobs are handed out like this, whoever has connected.
    ((conversation, attempts),) = bot.sql("SELECT conversation_id, attempts FROM turns")
    await bot.services.engine.enqueue(Queue.TURNS, "answer", conversation)
    assert await bot.ask(2, "hello", on=slack) == "You said: hello"
    assert bot.sql("SELECT state, attempts FROM turns ORDER BY id")[0] == ("open", attempts)

    model.will("A cat.")
    is_up.set()
    assert (await telegram.post_with("A cat.")).text == "A cat."
    assert "data:image/png" in str(model.last.messages)
