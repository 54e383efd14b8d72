"""`forget` and `erase` reach words wherever a feature has put them, and no further."""

import asyncio

from context.storage.schema import metadata
from tests.fakes.telegram import error


def holding(bot, word):
    return [name for name in metadata.tables if word in repr(bot.sql(f'SELECT * FROM "{name}"'))]


async def erase(bot, who):
    await bot.ask(who, "!erase")
    assert "Erased" in await bot.ask(who, "!yes")


async def test_forget_takes_an_attached_files_words_and_name(bot, telegram, model):
    model.will("Got it.")
    await telegram.send_file(1, "zorbitis.txt", b"Fine.\nI have zorbitis.", "text/plain", "read")
    await bot.drain()
    assert "I have zorbitis" in await bot.ask(1, "/forget zorbitis")
    assert "Forgotten" in await bot.ask(1, "/yes")
    assert not holding(bot, "zorbitis")


async def test_catching_up_does_not_bring_back_what_was_erased(slack, launch):
    bot = await launch(slack)
    await bot.ask(2, "hi")
    while not bot.sql("SELECT 1 FROM meta WHERE key LIKE 'heard %'"):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    await bot.ask(1, "!remember CANARY")
    await bot.cli("user", "erase", "slack:U1", "--yes")
    await bot.stop()
    slack.leave(slack.message(2, "while you were away"))
    await bot.start()
    await slack.post_with("while you were away")
    await bot.drain()
    assert not holding(bot, "CANARY")


async def test_erase_takes_a_voice_note_that_someone_else_asked_about(bot, telegram, model):
    sound = telegram.file("v", b"CANARY is my secret", "audio/ogg")
    voice = telegram.message(1, None, room=1, mention=False, **sound)
    model.will("Heard.")
    await bot.ask(2, "what did she say?", room=1, reply_to_message=voice)
    assert "CANARY" in model.last.said
    await erase(bot, 1)
    assert not holding(bot, "CANARY")


async def test_erase_takes_a_threads_backstory_and_spares_a_document_beside_it(
    slack, launch, model
):
    bot = await launch(slack)
    root = slack.leave(slack.message(1, "CANARY, before the bot came", room=1, mention=False))
    model.will("Read.")
    await slack.send_file(
        2, "a.txt", b"CONTRACT terms.", "text/plain", "read", room=1, thread_ts=root
    )
    await bot.drain()
    assert "CANARY" in model.last.said
    await erase(bot, 1)
    assert not holding(bot, "CANARY")
    assert holding(bot, "CONTRACT")


async def test_erase_takes_a_reply_that_waits_to_go_to_a_room(bot, telegram):
    telegram.fail("sendMessage", error(429, "Too Many Requests", retry_after=300))
    await bot.ask(1, "CANARY", room=1)
    assert "outbox" in holding(bot, "CANARY")
    await erase(bot, 1)
    assert not holding(bot, "CANARY")


async def test_erase_renews_postgres_statistics(on_postgres, launch, telegram):
    bot = await launch(telegram)
    for who, text in [(1, "CANARY one"), (1, "CANARY two"), (2, "hello")]:
        await bot.ask(who, text)
    bot.sql("ANALYZE")
    samples = "concat(histogram_bounds::text, most_common_vals::text)"
    assert bot.sql(f"SELECT 1 FROM pg_stats WHERE {samples} LIKE '%CANARY%'")
    await erase(bot, 1)
    assert not bot.sql(f"SELECT 1 FROM pg_stats WHERE {samples} LIKE '%CANARY%'")
