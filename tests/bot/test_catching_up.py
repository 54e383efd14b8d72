"""Slack's history is read only after a break, and then nothing is lost or brought back."""

import asyncio
import time
from datetime import timedelta
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import OperationalError

from adapters import health, reconnecting
from adapters.messages import Reconnected
from adapters.slack import connection
from bot.features.platforms import catching_up
from bot.features.removal import actions
from bot.turns import intake
from context.people.owners import Kind
from context.storage import meta
from tests.fakes.slack import SIGNING_SECRET, error
from tests.harness import MovableClock, make_adapter

REFRESH = {"type": "disconnect", "reason": "warning"}


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(reconnecting, "FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(catching_up, "_MARK_SECONDS", 0.01)


async def marked(bot):
    """Wait until the bot has recorded how far it has heard."""
    async with asyncio.timeout(60):
        while not bot.sql("SELECT 1 FROM meta WHERE key LIKE 'heard %'"):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return bot


async def test_a_routine_change_of_socket_reads_no_history(slack, launch):
    bot = await marked(await launch(slack))
    for count in range(3):
        (old,) = slack.sockets
        await old.send_json(REFRESH)
        await slack.until(lambda old=old: slack.sockets and old not in slack.sockets)
        assert await bot.ask(1, f"n{count}") == f"You said: n{count}"
    assert not slack.called("users.conversations") and not slack.called("conversations.history")


async def test_the_old_socket_is_heard_until_the_new_one_is_open(slack, launch, monkeypatch):
    bot = await marked(await launch(slack))
    release, ask = asyncio.Event(), connection.Connection.socket_url

    async def slowly(self):
        await release.wait()
        return await ask(self)

    monkeypatch.setattr(connection.Connection, "socket_url", slowly)
    await slack.sockets[0].send_json(REFRESH)
    assert await bot.ask(1, "between") == "You said: between"
    assert slack.connections == 1


@pytest.mark.parametrize("warns", [False, True])
async def test_what_is_said_while_no_socket_is_open_is_fetched(slack, launch, warns):
    await marked(await launch(slack))
    (old,) = slack.sockets
    slack.leave(slack.message(1, "in the gap"))
    if warns:
        await old.send_json(REFRESH)
    await old.close()
    await slack.post_with("in the gap")


async def test_the_mark_does_not_pass_a_gap_that_is_yet_to_be_read(slack, launch, monkeypatch):
    bot = await marked(await launch(slack))
    handlers = bot.services.features.event_handlers

    async def late(services, event):
        await asyncio.sleep(0.1)
        await catching_up.reconnected(services, event)

    monkeypatch.setitem(handlers, Reconnected, late)
    slack.leave(slack.message(1, "in the gap"))
    bot.clock.ahead += timedelta(seconds=10)
    await slack.sockets[0].close()
    await slack.post_with("in the gap")


async def test_over_http_a_break_that_slack_covers_is_no_reconnection(slack, monkeypatch):
    monkeypatch.setattr(connection, "_TOKEN_CHECK_SECONDS", 0.01)
    slack.app_token, events = "", []
    adapter = make_adapter(slack, signing_secret=SIGNING_SECRET)

    async def receive(event):
        events.append(event)

    async def fail_a_check():
        checks = len(slack.called("auth.test"))
        await slack.until(lambda: len(slack.called("auth.test")) > checks + 1)
        slack.fail("auth.test", error("service_unavailable", 503))
        await slack.until(lambda: len(slack.called("auth.test")) > checks + 5)

    await adapter.connect()
    listening = asyncio.create_task(adapter.listen(receive))
    try:
        await fail_a_check()
        assert len(events) == 1
        monkeypatch.setattr(connection, "_RETRIED_FOR_SECONDS", 0)
        await fail_a_check()
        assert len(events) == 2
    finally:
        listening.cancel()
        await asyncio.wait([listening])
        await adapter.close()


async def test_what_slack_gave_up_on_while_the_database_was_away_is_fetched(
    slack, launch, monkeypatch
):
    bot = await marked(await launch(slack))
    monkeypatch.setattr(catching_up, "_REDELIVERED_FOR_SECONDS", 0.1)

    async def away(*_):
        raise OperationalError("", {}, OSError("disk full"))

    with monkeypatch.context() as outage:
        outage.setattr(meta, "put", away)
        outage.setattr(catching_up, "_fetch", away)
        slack.leave(slack.message(1, "never stored"))
        await asyncio.sleep(0.05)
        async with bot.services.db.write():
            await asyncio.sleep(0.1)
    await slack.post_with("never stored")


async def test_an_erasure_during_catching_up_is_not_undone(slack, launch, monkeypatch):
    bot = await marked(await launch(slack))
    await bot.ask(1, "CANARY")
    receive = intake.receive

    async def just_after_an_erasure(services, event, **options):
        if getattr(event, "text", "") == "CANARY":
            await actions.erase(services.db, Kind.PERSON, "slack:U1", "test")
        await receive(services, event, **options)

    monkeypatch.setattr(intake, "receive", just_after_an_erasure)
    await bot.stop()
    bot.sql("UPDATE meta SET value = '2000-01-01T00:00:00+00:00' WHERE key LIKE 'heard %'")
    slack.leave(slack.message(2, "later"))
    await bot.start()
    await slack.post_with("later")
    assert "CANARY" not in repr(bot.sql("SELECT text FROM messages"))


@pytest.mark.parametrize("minutes", [-20, 20])
async def test_a_wrong_clock_loses_nothing_and_brings_nothing_back(slack, launch, minutes):
    bot = await launch(slack)
    await bot.stop()
    bot.sql("DELETE FROM meta WHERE key LIKE 'heard %'")
    slack.clock = MovableClock(ahead=timedelta(minutes=minutes))
    await marked(await bot.start())
    await bot.ask(1, "CANARY")
    await actions.erase(bot.services.db, Kind.PERSON, "slack:U1", "test")
    await bot.stop()
    missed = slack.clock.now() + timedelta(seconds=10)
    slack.leave(slack.message(1, "meanwhile", at=missed))
    await bot.start()
    await slack.post_with("meanwhile")
    assert "CANARY" not in repr(bot.sql("SELECT text FROM messages"))


async def test_a_slow_answer_from_slack_is_not_taken_for_a_wrong_clock(slack, launch, monkeypatch):
    """Its time is as old as the answer was slow, which would date the erasure too early."""
    bot = await marked(await launch(slack))
    await bot.ask(1, "CANARY")
    await actions.erase(bot.services.db, Kind.PERSON, "slack:U1", "test")
    await bot.stop()
    bot.sql("UPDATE meta SET value = '2000-01-01T00:00:00+00:00' WHERE key LIKE 'heard %'")
    slack.leave(slack.message(2, "later"))
    respond, waited = slack.respond, 0

    async def slowly(method, params, perform):
        nonlocal waited
        response = await respond(method, params, perform)
        if method == "auth.test":
            waited += 20
            dated = slack.clock.now() - timedelta(seconds=20)
            response.headers["Date"] = formatdate(dated.timestamp(), usegmt=True)
        return response

    monkeypatch.setattr(slack, "respond", slowly)
    for module in (connection, health):
        hurried = SimpleNamespace(monotonic=lambda: time.monotonic() + waited)
        monkeypatch.setattr(module, "time", hurried)
    await bot.start()
    await slack.post_with("later")
    assert "CANARY" not in repr(bot.sql("SELECT text FROM messages"))


async def test_stopping_waits_for_slack_to_let_the_socket_go(slack, launch):
    """Otherwise Slack may give the next process's first event to the socket that is gone."""
    bot = await launch(slack)
    await bot.ask(1, "before")
    (old,) = slack.sockets
    (wire := old._req.transport).pause_reading()
    asyncio.get_running_loop().call_later(0.3, wire.resume_reading)
    await bot.start()
    async with asyncio.timeout(20):
        assert await bot.ask(1, "after") == "You said: after"
