from datetime import timedelta

import pytest

from bot.settings import Settings
from context.errors import Refusal
from tests.console.driving import turn_states
from tests.fakes.model import call
from tests.fakes.telegram import error


def stored(bot, word):
    counts = [
        bot.sql(f"SELECT count(*) FROM {table} WHERE text LIKE ?", f"%{word}%")[0][0]
        for table in ("messages", "lines", "outbox")
    ]
    return sum(counts)


@pytest.fixture
async def bot(telegram, launch):
    return await launch(telegram, KITHBOT_RETENTION="30d", KITHBOT_HEARTBEAT="off")


async def test_old_talk_goes_from_prompts_and_search_and_memory_stays(bot, model):
    await bot.ask(1, "I had pertussis")
    await bot.ask(2, "we met in Zanzibar", room=1)
    await bot.ask(1, "!remember I like quinces")
    await bot.pass_time(days=29)
    await bot.ask(1, "I bought a theremin")
    assert "pertussis" in model.last.everything and stored(bot, "Zanzibar")

    await bot.pass_time(days=2)
    assert not stored(bot, "pertussis") and not stored(bot, "Zanzibar")
    assert "pertussis" not in await bot.cli("search", "pertussis", "--user", "telegram:1")
    assert "quinces" in await bot.cli("search", "quinces", "--user", "telegram:1")
    assert await bot.ask(1, "what did I have?") == "You said: what did I have?"
    assert "theremin" in model.last.everything and "pertussis" not in model.last.everything


async def test_transcripts_are_kept_by_default(telegram, launch):
    bot = await launch(telegram, KITHBOT_HEARTBEAT="off")
    await bot.ask(1, "I had pertussis")
    await bot.pass_time(days=4000)
    assert stored(bot, "pertussis")


@pytest.mark.sqlite
async def test_within_a_day_the_words_have_left_the_disk(bot, telegram):
    telegram.fail("sendMessage", error(403, "Forbidden: bot was blocked"))
    await bot.ask(1, "I had xylophobia")
    assert bot.sql("SELECT 1 FROM outbox WHERE text LIKE '%xylophobia%'")
    await bot.pass_time(days=31)
    await bot.pass_time(days=1)
    assert b"xylophob" not in bot.stored_bytes()


async def test_a_long_history_goes_in_parts_with_its_vectors_and_summary(
    telegram, launch, monkeypatch
):
    monkeypatch.setattr("bot.features.removal.retention._TURNS_AT_ONCE", 2)
    bot = await launch(telegram)
    for number in range(5):
        await bot.ask(1, f"pertussis, day {number}")
    bot.sql("UPDATE conversations SET summary = 'They had pertussis.'")
    bot.sql(
        "INSERT INTO vectors (line_id, agent_id, owner_id, vector) SELECT id, agent_id, owner_id, ?"
        " FROM lines WHERE turn_id IS NOT NULL",
        b"x",
    )
    bot.clock.ahead += timedelta(days=2)
    await bot.start(KITHBOT_RETENTION="1d")
    await bot.drain()
    assert bot.sql("SELECT count(*) FROM turns") == [(0,)]
    assert bot.sql("SELECT summary FROM conversations") == [("",)]
    assert not bot.sql("SELECT 1 FROM vectors")


async def test_a_task_is_as_old_as_its_last_change(bot, telegram, model):
    await bot.cli("project", "create", "site", "--room", telegram.room(1))
    model.will(call("ask", question="Which colour?"), purpose="task")
    await bot.ask(1, "!task paint the gazebo", room=1)
    await bot.pass_time(days=40)
    assert await turn_states(bot, "task") == ["waiting"]

    await bot.ask(1, "!task #1 vermilion", room=1)
    await bot.pass_time(days=29)
    assert await turn_states(bot, "task") == ["done"]
    await bot.pass_time(days=2)
    assert bot.sql("SELECT count(*) FROM turns") == bot.sql("SELECT count(*) FROM tasks") == [(0,)]


@pytest.mark.parametrize("typed", ["90", "3h", "0d", "for ever"])
def test_a_period_that_would_remove_too_much_is_refused(typed):
    with pytest.raises(Refusal, match=r"KITHBOT_RETENTION .* such as 90d"):
        Settings.parse({"KITHBOT_RETENTION": typed})
