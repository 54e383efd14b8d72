"""A chat that blocks the bot gets no unprompted messages. The owner's other chats still do."""

import re
from datetime import timedelta

import pytest

from context.people import owners
from tests.bot.test_linking import link
from tests.fakes.model import call
from tests.fakes.team import posts_with


@pytest.fixture
async def bot(launch, telegram, slack):
    linked = await launch(telegram, slack)
    await link(linked)
    return linked


async def remind(bot, model, text):
    model.will(call("remind", text=text, at=(bot.clock.now() + timedelta(hours=1)).isoformat()))
    await bot.ask(1, "remind me")


def attempts(telegram, text):
    return [each for each in telegram.called("sendMessage") if text in each["text"]]


async def test_a_reminder_goes_to_the_chat_that_is_left(bot, telegram, slack, model):
    await remind(bot, model, "feed Mog")
    await telegram.block(1)
    await bot.pass_time(minutes=61)
    assert not attempts(telegram, "⏰ feed Mog")
    assert len(posts_with(slack, "⏰ feed Mog")) == 1


async def test_a_refused_message_counts_as_a_block(bot, telegram, slack, model):
    await remind(bot, model, "feed Mog")
    await bot.pass_time(minutes=30)
    await remind(bot, model, "walk Rex")
    telegram.closed.add(telegram.direct_chat(1))
    await bot.pass_time(minutes=31)
    await bot.pass_time(minutes=30)
    assert not attempts(telegram, "⏰ walk Rex")
    assert len(posts_with(slack, "⏰ walk Rex")) == 1


async def test_writing_in_another_chat_does_not_lift_a_block(bot, telegram, slack, model):
    await remind(bot, model, "feed Mog")
    await telegram.block(1)
    await bot.ask(2, "still here", on=slack)
    await bot.pass_time(minutes=61)
    assert not attempts(telegram, "⏰ feed Mog")


async def test_writing_in_the_chat_again_lifts_it(bot, telegram, slack, model):
    await remind(bot, model, "feed Mog")
    await telegram.block(1)
    telegram.closed.clear()
    await bot.ask(1, "I am back")
    await bot.pass_time(minutes=61)
    assert len(posts_with(telegram, "⏰ feed Mog")) == 1
    assert not posts_with(slack, "⏰ feed Mog")


async def test_a_check_reports_to_the_chat_that_is_left(bot, telegram, slack, model):
    plan = "Quiet hours: none\n- Look at the weather (every 1h)\n"
    await bot.cli("file", "put", "HEARTBEAT.md", "--user", "telegram:1", stdin=plan)
    await telegram.block(1)
    model.will(call("notify", text="A storm is coming"), purpose="check")
    for _ in range(3):
        await bot.pass_time(minutes=31)
    assert not attempts(telegram, "A storm is coming")
    assert len(posts_with(slack, "A storm is coming")) == 1


async def test_a_block_does_not_outlast_unlinking(bot, telegram, slack, model):
    await telegram.block(1)
    await bot.cli("user", "unlink", "telegram:1")
    telegram.closed.clear()
    code = re.search(r"!link \S+", await bot.ask(2, "!link", on=slack))[0]
    await bot.ask(1, code)
    assert "are linked" in await bot.ask(2, "!yes", on=slack)
    async with bot.services.db.read() as tx:
        person = await owners.find(tx, owners.Kind.PERSON, "slack:U2")
    assert person.state.linked == ("telegram:1",)
    assert not person.state.unreachable_chats
