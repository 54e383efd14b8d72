"""`/healthz` is red during a lasting fault, green after it, and green for one chat's trouble."""

import asyncio
import json
import time
from datetime import timedelta

import pytest
from sqlalchemy.exc import OperationalError

from bot.operator.server import health
from bot.runtime import streaks
from bot.turns import intake
from context.storage import meta
from tests.fakes import slack as fake_slack
from tests.fakes.telegram import error
from tests.operating.test_monitoring import get, health_once


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(streaks, "LASTING_SECONDS", 0)
    monkeypatch.setattr(health, "_WRITES_APART", 0)


async def failing(root):
    status, text = await get(f"{root}/healthz")
    parts = json.loads(text)["failing"]
    assert status == (503 if parts else 200)
    return parts


async def retry(bot, times):
    for _ in range(times):
        await bot.pass_time(minutes=1)


async def disk_full(*_):
    raise OperationalError("", {}, OSError("database or disk is full"))


async def test_a_database_that_can_only_be_read_is_unhealthy(bot, monkeypatch, caplog):
    root = await bot.serve_http()
    with monkeypatch.context() as fault:
        fault.setattr(bot.services.db.backend, "commit", disk_full)
        assert await failing(root) == ["database"]
    assert "Unhealthy: database: it cannot be written (database or disk is full)" in caplog.text
    assert await failing(root) == []


async def test_a_held_write_lock_is_unhealthy_only_once_it_lasts(bot, monkeypatch):
    monkeypatch.setattr(health, "_ANSWER_SECONDS", 0.02)
    root = await bot.serve_http()
    async with bot.services.db.write():
        assert await failing(root) == []
        bot.services.state(health._DatabaseProbes)._probes[1]._started_at -= 31
        assert await failing(root) == ["database"]
    await health_once(root, 200)


async def test_many_requests_make_one_write(bot, monkeypatch):
    monkeypatch.setattr(health, "_WRITES_APART", 60)
    root, keys, put = await bot.serve_http(), [], meta.put
    monkeypatch.setattr(meta, "put", lambda tx, key, value: keys.append(key) or put(tx, key, value))
    for _ in range(2):
        assert await asyncio.gather(*(failing(root) for _ in range(10))) == [[]] * 10
    assert keys.count("health check") == 1


async def test_sends_that_keep_failing_are_unhealthy_until_one_works(bot, telegram):
    root = await bot.serve_http()
    telegram.fail("sendMessage", *[error(502, "Bad Gateway") for _ in range(50)])
    await bot.ask(1, "hello")
    assert await failing(root) == []
    await retry(bot, 2)
    assert await failing(root) == ["delivery"]
    telegram.faults.clear()
    await retry(bot, 1)
    assert (telegram.texts(), await failing(root)) == (["You said: hello"], [])


async def test_sends_that_every_chat_rejects_are_unhealthy(slack, launch, monkeypatch):
    bot = await launch(slack)
    root = await bot.serve_http()
    slack.scopes.remove("chat:write")
    for who in (1, 1, 1, 2):
        await bot.ask(who, "!help")
    assert await failing(root) == []
    await bot.ask(3, "!help")
    assert await failing(root) == ["delivery"]
    monkeypatch.setattr(streaks, "LAPSE_SECONDS", 0)
    assert await failing(root) == []


async def test_blocks_and_rate_limits_are_healthy(bot, telegram):
    root = await bot.serve_http()
    for who in (1, 2, 3):
        telegram.fail("sendMessage", error(403, "Forbidden: bot was blocked by the user"))
        await bot.ask(who, "/help")
    limit = [error(429, "Too Many Requests", retry_after=30) for _ in range(4)]
    telegram.fail("sendMessage", *limit)
    await bot.ask(4, "/help")
    await retry(bot, 3)
    assert not telegram.posts and await failing(root) == []


async def test_a_chat_that_fails_while_another_works_is_healthy(slack, launch):
    bot = await launch(slack)
    root, perform = await bot.serve_http(), slack.respond

    async def respond(method, params, then):
        if method == "chat.postMessage" and params["channel"] == "D1":
            return fake_slack.error("service_unavailable", 503)
        return await perform(method, params, then)

    slack.respond = respond
    await bot.ask(1, "!help")
    assert await bot.ask(2, "!help")
    await retry(bot, 4)
    assert await failing(root) == []


async def test_intake_that_keeps_failing_is_unhealthy(slack, launch, monkeypatch):
    bot = await launch(slack)
    root = await bot.serve_http()
    with monkeypatch.context() as fault:
        fault.setattr(intake, "admit", disk_full)
        for who in (1, 2, 3):
            await slack.deliver(slack.message(who, "hello"), wait=False)
        assert "intake" in await health_once(root, 503)
    await bot.ask(1, "hello")
    assert await failing(root) == []


async def test_intake_that_hangs_is_unhealthy(bot, telegram, monkeypatch):
    monkeypatch.setattr(health, "_ANSWER_SECONDS", 0.02)
    root, release, admit = await bot.serve_http(), asyncio.Event(), intake.admit

    async def slowly(*arguments):
        await release.wait()
        return await admit(*arguments)

    monkeypatch.setattr(streaks, "STUCK_SECONDS", 0)
    monkeypatch.setattr(intake, "admit", slowly)
    assert await failing(root) == []
    sending = asyncio.create_task(telegram.send(1, "hello"))
    assert "intake" in await health_once(root, 503)
    release.set()
    await sending
    await health_once(root, 200)


async def test_a_quiet_bot_is_healthy(bot):
    root = await bot.serve_http()
    bot.clock.ahead += timedelta(days=30)
    assert await failing(root) == []


def test_failures_in_quick_succession_are_not_yet_lasting(monkeypatch):
    monkeypatch.setattr(streaks, "LASTING_SECONDS", 30)
    streak = streaks.Streak()
    for _ in range(10):
        streak.add("down")
    assert not streak.trouble
    streak.first_at = time.monotonic() - 31
    assert streak.trouble == "down"
