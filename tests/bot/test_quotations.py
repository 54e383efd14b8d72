"""A quotation goes when its speaker is erased, even from a room where they were never heard."""

import pytest

from tests.bot.test_linking import link
from tests.bot.test_removal_reach import erase, holding


@pytest.fixture
async def bot(launch, telegram, slack, model):
    started = await launch(telegram, slack)
    unheard = telegram.message(1, "CANARY is my secret", room=1, mention=False)
    model.will("I see.")
    await started.ask(2, "is that so?", room=1, reply_to_message=unheard)
    assert '<data name="transcripts/replied to (telegram:1)">' in model.last.said
    assert "CANARY" in model.last.said
    return started


async def test_it_goes_whichever_linked_account_asks(bot, slack):
    await link(bot)
    await bot.ask(2, "!erase", on=slack)
    assert "Erased" in await bot.ask(2, "!yes", on=slack)
    assert not holding(bot, "CANARY")
    assert holding(bot, "is that so?")


@pytest.mark.sqlite
async def test_it_goes_after_a_move(bot, postgres):
    await bot.stop()
    await bot.cli("move", url := postgres.new_database())
    await bot.start(KITHBOT_DATABASE_URL=url)
    assert holding(bot, "CANARY")
    await erase(bot, 1)
    assert not holding(bot, "CANARY")


async def test_the_reference_goes_with_its_turn(bot):
    assert "quotations" in holding(bot, "telegram:1")
    await erase(bot, 2)
    assert "quotations" not in holding(bot, "telegram:1")
