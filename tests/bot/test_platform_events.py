"""Edits, deletions, the home page, outages and webhooks."""

import asyncio

import aiohttp
import pytest

from bot.operator.server import health
from tests.fakes.slack import SIGNING_SECRET
from tests.harness import logged, process


async def test_an_edit_updates_the_transcript_and_search(platform, launch, model):
    bot = await launch(platform)
    model.will("Noted.")
    said = await platform.send(1, "my boat is called Petrel")
    await bot.drain()
    await platform.edit(1, said, "my boat is called Gannet\nand it is blue")
    found = await bot.ask(1, "!search boat blue")
    assert ("Gannet" in found, "blue" in found, "Petrel" in found) == (True, True, False)
    await bot.ask(1, "hello")
    assert "Gannet" in model.last.everything
    assert "Petrel" not in model.last.everything
    assert len(platform.posts) == 3


async def test_a_deleted_message_is_gone_even_from_what_recalled_it(slack, launch, model):
    bot = await launch(slack)
    await slack.deliver(message := slack.message(1, "my boat is called Petrel"))
    await bot.drain()
    bot.sql("UPDATE conversations SET history_after = 1")
    model.will("A fine boat.")
    await bot.ask(1, "what of my boat?")
    assert "Petrel" in model.last.said

    await slack.delete(1, message["ts"])
    await slack.deliver(message)
    await bot.ask(1, "and my boat?")
    assert "Petrel" not in model.last.everything
    assert "Petrel" not in await bot.ask(1, "!search boat")


async def test_someone_who_blocks_the_bot_is_not_written_to(bot, telegram):
    await bot.ask(1, "hi")
    await telegram.block(1)
    assert bot.sql("SELECT seen_at FROM owners WHERE kind = 'person'") == [(None,)]


async def test_home_shows_and_changes_only_ones_own(slack, launch):
    bot = await launch(slack)
    await bot.ask(1, "!remember I keep bees")
    await bot.ask(2, "!remember I keep goats")
    for who in (1, 3):
        await slack.open_home(who)
    await slack.until(lambda: slack.home(1) and slack.home(3))
    for part in ("Your profile", "I keep bees", "Reminders", "Projects", "Usage"):
        assert part in slack.home(1)
    assert "goats" not in slack.home(1)
    assert "slack:U3" not in await bot.users()

    await slack.press_home(1, "Edit…")
    await slack.until(lambda: slack.forms)
    await slack.submit(1, "- Name: Ada")
    await slack.until(lambda: "Ada" in slack.home(1))
    assert "has changed since" in await bot.ask(1, "!edit USER.md@1 - Name: Stale")
    assert await bot.file("USER.md") == "- Name: Ada\n"

    await slack.press_home(1, "Pause check-ins")
    await slack.until(lambda: "Resume check-ins" in str(slack.homes["U1"]))
    await slack.press_home(1, "Export")
    await slack.until(lambda: any(post.file for post in slack.posts))


async def test_slack_messages_missed_in_an_outage_are_answered_once(slack, launch):
    bot = await launch(slack)
    await bot.ask(1, "before")
    while not bot.sql("SELECT 1 FROM meta WHERE key LIKE 'heard %'"):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    await bot.stop()
    slack.leave(slack.message(1, "meanwhile"))
    await bot.start()
    await slack.post_with("meanwhile")
    await bot.start()
    await bot.ask(1, "after")
    assert slack.texts() == ["You said: before", "You said: meanwhile", "You said: after"]


async def test_a_lasting_fault_turns_health_red_and_spares_the_other(
    slack, telegram, launch, monkeypatch, caplog
):
    monkeypatch.setattr(health, "_FAILING_AFTER", -health._FAILING_AFTER)
    bot = await launch(slack, telegram)
    await bot.ask(1, "hi", on=telegram)
    url = f"{await bot.serve_http()}/healthz"
    await telegram.revoke()
    async with aiohttp.ClientSession() as session:
        while (answer := await session.get(url)).status == 200:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        assert (await answer.json())["failing"] == ["telegram"]
    assert "Unhealthy: telegram" in caplog.text
    assert await bot.ask(1, "still here") == "You said: still here"


@pytest.mark.slow
async def test_the_real_process_takes_both_platforms_over_http(slack, telegram, model, home):
    slack.app_token = ""
    variables = {"SLACK_SIGNING_SECRET": SIGNING_SECRET, "TELEGRAM_WEBHOOK_URL": "https://bot.test"}
    server = await process("serve", **slack.settings, **telegram.settings, **variables)
    try:
        log = await logged(server, "Listening on", "Connected as slack", "Connected as telegram")
        slack.bot_url = telegram.bot_url = f"http://{log.partition('Listening on ')[2].split()[0]}"
        for platform in (slack, telegram):
            await platform.send(1, "hello")
            await platform.post_with("You said: hello")
    finally:
        server.terminate()
        await server.communicate()
    assert not slack.connections
    assert not telegram.called("getUpdates")
