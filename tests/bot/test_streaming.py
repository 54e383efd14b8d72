"""Drafts, quick messages and private answers."""

import asyncio

import pytest
import sqlalchemy as sa

from bot.runtime.engine import Queue
from context.chat import turns
from tests.fakes.model import Fault, Halting, call, held_until
from tests.fakes.telegram import error


@pytest.fixture
async def bot(platform, launch, monkeypatch):
    bot = await launch(platform)
    monkeypatch.setattr(bot.services.platforms[0], "draft_pause", lambda _: 0.01)
    return bot


async def drafting(bot, model, rest):
    """Returns, once the first words are showing in a room, what lets the model go on."""
    model.will(Halting("Once upon", then := asyncio.Event(), rest))
    said = await bot.platforms[0].send(1, "a story", room=1)
    await bot.platforms[0].post_with("Once")
    while not bot.sql("SELECT 1 FROM turns WHERE draft_id != ''"):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return then, said


async def test_a_draft_becomes_the_reply(bot, platform, model):
    then, _ = await drafting(bot, model, " a time.")
    then.set()
    await bot.drain()
    assert platform.visible() == ["Once upon a time."]


async def test_a_stream_that_breaks_leaves_one_whole_answer(bot, platform, model):
    then, _ = await drafting(bot, model, None)
    model.will("Long ago.")
    then.set()
    await bot.drain()
    assert platform.visible() == ["Long ago."]


async def test_a_restart_leaves_one_whole_answer(bot, platform, model):
    await drafting(bot, model, " a time.")
    model.will("Long ago.")
    await bot.start()
    await platform.post_with("Long ago.")
    await bot.drain()
    assert platform.visible() == ["Long ago."]
    assert not any(post.streaming and not post.deleted for post in platform.posts)


async def test_a_draft_that_could_not_be_stored_still_becomes_the_reply(
    bot, platform, model, monkeypatch
):
    then = asyncio.Event()

    async def full_disk(*_, **__):
        outage.setattr(turns, "set_state", full_disk)
        then.set()
        raise sa.exc.OperationalError("", None, OSError("disk full"))

    model.will(Halting("Once upon", then, " a time."), "Long ago.")
    with monkeypatch.context() as outage:
        outage.setattr(turns, "update", full_disk)
        await platform.send(1, "a story", room=1)
        await then.wait()
        await bot.services.engine.idle(Queue.TURNS)
    await bot.drain()
    assert platform.visible() == ["Long ago."]


async def test_a_draft_does_not_overtake_a_reply_that_waits_to_be_sent(
    telegram, launch, model, monkeypatch
):
    bot = await launch(telegram)
    telegram.fail("sendMessage", error(429, "Too Many Requests", retry_after=300))
    model.will("First.", Halting("Second", then := asyncio.Event(), "."))
    assert not await bot.ask(1, "one", room=1)
    monkeypatch.setattr(bot.services.platforms[0], "draft_pause", lambda _: 0.01)
    await telegram.send(1, "two", room=1)
    await model.until(lambda: len(model.requests) == 2)
    # Time for a draft, if there were to be one.
    await asyncio.sleep(0.2)
    then.set()
    await bot.drain()
    await bot.pass_time(minutes=6)
    assert telegram.visible() == ["First.", "Second."]


async def test_a_stopped_reply_stays_as_far_as_it_got(bot, platform, model):
    await drafting(bot, model, " a time.")
    await bot.ask(1, "!stop", room=1)
    assert platform.visible() == ["Once upon …", "Stopped."]
    assert not any(post.streaming and not post.deleted for post in platform.posts)


async def test_a_fast_reply_has_no_draft(bot, platform, monkeypatch):
    monkeypatch.setattr(bot.services.platforms[0], "draft_pause", lambda _: 600)
    assert await bot.ask(1, "hi", room=1) == "You said: Alice: hi"
    assert [post.edits for post in platform.posts] == [[]]


async def test_a_streamed_call_is_priced(telegram, launch, model):
    bot = await launch(telegram, KITHBOT_MODEL="openai/gpt-4o")
    model.will(call("remember", text="tea"))
    await bot.ask(1, "hi")
    assert all(request.body["stream"] for request in model.requests)
    assert [cost > 0 for (cost,) in bot.sql("SELECT cost_usd FROM usage")] == [True, True]


async def while_busy(bot, model, *messages, **options):
    platform = bot.platforms[0]
    model.will(held_until(release := asyncio.Event(), "first"))
    await platform.send(1, "slow", **options)
    await model.until(lambda: model.requests)
    for who, text in messages:
        await platform.send(who, text, **options)
    return release


async def test_quick_messages_get_one_answer_and_commands_keep_their_place(bot, platform, model):
    release = await while_busy(bot, model, (1, "a1"), (1, "a2"), (1, "!new"), (1, "a3"))
    release.set()
    await bot.drain()
    assert [text[:12] for text in platform.texts()] == [
        "first",
        "You said: a2",
        "Fresh start.",
        "You said: a3",
    ]
    assert "] a1" in model.seen()[1].everything
    assert not bot.sql("SELECT 1 FROM turns WHERE state = 'open'")


async def test_two_speakers_are_answered_apart(telegram, launch, model):
    bot = await launch(telegram)
    (await while_busy(bot, model, (1, "a1"), (2, "b1"), room=1)).set()
    await bot.drain()
    assert [text[-2:] for text in telegram.texts()[1:]] == ["a1", "b1"]


async def test_a_refused_batch_is_left_out_whole(bot, model):
    release = await while_busy(bot, model, (1, "poison"), (1, "harmless"))
    model.will(Fault(400))
    release.set()
    await bot.drain()
    await bot.ask(1, "again")
    assert "poison" not in model.last.everything


async def test_a_slash_command_is_answered_privately(slack, launch):
    bot = await launch(slack)
    await slack.slash(1, "help", "C1")
    await bot.drain()
    assert [post.only_for for post in slack.posts] == [slack.person(1)]
