"""A wrong clock does harm only while it is wrong."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from bot.features.timekeeping import watching
from context.clock import Clock
from tests.bot.test_linking import code_for
from tests.fakes.days import MONDAY, put
from tests.fakes.model import call
from tests.fakes.telegram import error

YEAR = timedelta(days=365)


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(watching, "_SECONDS_APART", 0.01)


async def set_clock(bot, step):
    """Move the bot's clock, and wait until it has noticed."""
    bot.clock.ahead += step
    wanted = f"{bot.clock.now():%Y}"
    async with asyncio.timeout(30):
        while not bot.sql("SELECT 1 FROM meta WHERE key = 'clock' AND value LIKE ?", f"{wanted}%"):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@asynccontextmanager
async def wrong_by(bot, step):
    await set_clock(bot, step)
    yield
    await set_clock(bot, -step)


@pytest.mark.parametrize("years", [-1, 1])
async def test_lines_after_a_wrong_date_have_the_right_one(bot, years):
    await bot.ask(1, "before")
    bot.clock.ahead += years * YEAR
    await bot.ask(1, "during")
    bot.clock.ahead -= years * YEAR
    await bot.ask(1, "after")
    rows = bot.sql("SELECT text, path, number FROM lines WHERE turn_id IS NOT NULL ORDER BY id")
    places = {text: (path, number) for text, path, number in rows}
    assert f"{bot.clock.now():%Y-%m-%d}" in places["Alice: after"][0]
    assert len(set(places.values())) == len(places) == 6


@pytest.mark.parametrize("minutes", [-20, 20])
@pytest.mark.parametrize("jumps", [False, True])
async def test_a_prompt_yes_counts_whatever_our_clock_says(bot, telegram, minutes, jumps):
    telegram.clock = Clock()
    await bot.ask(1, "/remember I keep bees")
    bot.clock.ahead = timedelta(minutes=0 if jumps else minutes)
    await bot.ask(1, "/forget bees")
    bot.clock.ahead = timedelta(minutes=minutes)
    assert "Forgotten" in await bot.ask(1, "yes")


@pytest.mark.parametrize("how", ["button", "slash command"])
async def test_a_late_yes_lapses_though_our_clock_is_slow(slack, launch, how):
    """Neither is a dated message, and our time for it would be just after the question's."""
    bot = await launch(slack)
    await bot.ask(1, "!remember I keep bees")
    await bot.ask(1, "!forget bees")
    question = slack.posts[-1]
    await bot.pass_time(minutes=20)
    await bot.start()
    await slack.until(lambda: slack.sockets)
    if how == "button":
        await slack.press(1, question, "Forget")
    else:
        await slack.slash(1, "yes", "D1")
    await bot.drain()
    assert "no open question" in slack.texts()[-1]


async def test_a_question_dated_far_ahead_does_not_stay_open(bot):
    await bot.ask(1, "/remember I keep bees")
    bot.clock.ahead += YEAR
    await bot.ask(1, "/forget bees")
    bot.clock.ahead = timedelta(days=1)
    assert "no open question" in await bot.ask(1, "/yes")


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_postponed_reply_does_not_wait_for_the_wrong_date(bot, telegram, restarts):
    await set_clock(bot, YEAR)
    telegram.fail("sendMessage", error(429, "Too Many Requests", retry_after=300))
    await bot.ask(1, "one")
    if restarts:
        await bot.stop()
        bot.clock.ahead -= YEAR
        await bot.start()
    else:
        await set_clock(bot, -YEAR)
    assert not await bot.ask(1, "two")
    await bot.pass_time(minutes=6)
    assert telegram.texts() == ["You said: one", "You said: two"]


async def test_the_daily_note_is_still_written(bot):
    async with wrong_by(bot, YEAR):
        await bot.ask(1, "I keep bees")
    await bot.pass_time(hours=1)
    assert (await bot.model_calls()).get("note")


async def test_a_repeating_reminder_carries_on(bot, telegram, model):
    model.will(call("remind", text="Stretch", repeat="every 2h"), "Set.")
    await bot.ask(1, "remind me")
    async with wrong_by(bot, timedelta(days=400)):
        await bot.ask(1, "/help")
    before = len(telegram.posts)
    await bot.pass_time(hours=2)
    assert ["Stretch" in text for text in telegram.texts()[before:]] == [True]


async def test_a_link_code_still_lapses(telegram, slack, launch):
    bot = await launch(telegram, slack)
    async with wrong_by(bot, YEAR):
        code = await code_for(bot)
    await bot.pass_time(hours=1)
    lapsed = await bot.ask(1, code, on=slack)
    assert lapsed == await bot.ask(2, "!link AAAA-BBBB-CCCC", on=slack)


async def test_a_stranger_is_still_told_how_to_get_in(telegram, launch):
    bot = await launch(telegram, KITHBOT_ACCESS="pairing")
    async with wrong_by(bot, YEAR):
        await bot.ask(1, "hello")
    assert "approved" in await bot.ask(1, "hello?")


async def test_the_rate_limit_goes_by_the_platforms_clock(telegram, launch):
    bot = await launch(telegram, KITHBOT_RATE_LIMIT="2")
    telegram.clock = Clock()
    bot.clock.ahead = timedelta(minutes=20)
    assert "2 messages a minute" in [await bot.ask(1, "hi") for _ in range(3)][-1]
    later = telegram.clock.now() + timedelta(minutes=2)
    assert await bot.ask(1, "again", at=later) == "You said: again"


async def test_a_heartbeat_check_carries_on(bot, model):
    await set_clock(bot, MONDAY - bot.clock.now())
    await bot.ask(1, "/help")
    async with wrong_by(bot, YEAR):
        await bot.ask(1, "/help")
        await put(bot, "- Look at the kiln (every 4 hours)")
        await bot.pass_time(minutes=31)
        assert len(model.seen("check")) == 1
    await bot.pass_time(hours=5)
    assert len(model.seen("check")) == 2
