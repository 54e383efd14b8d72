"""The rate limit, for talk that is not addressed to the bot and for `stop`."""

import asyncio

import pytest
import sqlalchemy as sa

from adapters.messages import Address, Incoming
from bot.turns import intake
from tests.fakes.outage import freeze
from tests.fakes.team import Held


async def kept(bot, word):
    return word in await bot.cli("search", word, "--room", bot.platforms[0].room(1))


async def test_talk_in_a_room_has_an_allowance_of_its_own_for_each_person(telegram, launch):
    bot = freeze(await launch(telegram, KITHBOT_RATE_LIMIT="1"))
    for word in ("one", "two", "three", "four", "quince", "medlar"):
        await telegram.send(1, word, room=1, mention=False)
    await telegram.send(2, "sloe", room=1, mention=False)
    await bot.drain()
    assert not telegram.posts
    assert [await kept(bot, word) for word in ("quince", "medlar", "sloe")] == [True, False, True]
    assert "a minute" not in await bot.ask(1, "what do you think?", room=1)
    await bot.pass_time(seconds=61)
    await telegram.send(1, "damson", room=1, mention=False)
    assert await kept(bot, "damson")


async def test_a_flood_of_short_lines_in_a_room_becomes_little_in_the_index(telegram, launch):
    bot = freeze(await launch(telegram, KITHBOT_RATE_LIMIT="20"))
    for _ in range(99):
        telegram.leave(telegram.message(1, "a\n" * 2_048, room=1, mention=False))
    await telegram.send(1, "a\n" * 2_048, room=1, mention=False)
    assert bot.sql("SELECT count(*) FROM lines")[0][0] <= 25 * 40
    assert await bot.ask(2, "hello")


async def test_a_stop_that_stops_nothing_is_limited(telegram, launch):
    bot = freeze(await launch(telegram, KITHBOT_RATE_LIMIT="2"))
    replies = [await bot.ask(1, "/stop") for _ in range(5)]
    assert replies[:2] == ["Nothing is running."] * 2
    assert "more than 2 messages a minute" in replies[2] and replies[3:] == ["", ""]


async def test_someone_over_the_limit_can_still_stop_what_is_running(telegram, launch, model):
    bot = freeze(await launch(telegram, KITHBOT_RATE_LIMIT="1"))
    model.will(held := Held("Too late."))
    await telegram.send(1, "write an essay")
    await held.asked.wait()
    await telegram.send(1, "and another")
    await telegram.post_with("a minute")
    assert await bot.ask(1, "/stop") == "Stopped."
    held.set()
    assert not await bot.ask(1, "/stop")


@pytest.mark.parametrize("first_fails", [False, True])
async def test_copies_of_a_message_that_is_being_stored_take_no_write(
    bot, monkeypatch, first_fails
):
    take, tries = intake._take, []

    async def counted(*arguments, **options):
        tries.append(None)
        await asyncio.sleep(0.05)
        if first_fails and len(tries) == 1:
            raise sa.exc.OperationalError("", None, OSError("disk full"))
        await take(*arguments, **options)

    monkeypatch.setattr(intake, "_take", counted)
    message = Incoming("7", Address("telegram:4242", "1"), "telegram:1", "hi", bot.clock.now())
    copies = (intake.receive(bot.services, message) for _ in range(10))
    outcomes = await asyncio.gather(*copies, return_exceptions=True)
    assert len(tries) == 1 + first_fails and sum(map(bool, outcomes)) == first_fails
    assert bot.sql("SELECT count(*) FROM messages WHERE role = 'user'") == [(1,)]
