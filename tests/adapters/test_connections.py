"""Connections heal by themselves, say why they are down, and acknowledge only what is stored."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from adapters import reconnecting
from adapters.errors import BadCredentials, NotSent
from adapters.health import Health
from adapters.messages import Reconnected
from adapters.telegram import webhook
from tests.fakes import slack as fake_slack
from tests.fakes import telegram as fake_telegram
from tests.fakes.platform import IGNORE


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    monkeypatch.setattr(webhook, "CHECK_SECONDS", 0.05)


async def test_pauses_double_up_to_ten_seconds_and_start_again_after_it_works(monkeypatch):
    pauses, health = [], Health()

    async def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 9:
            raise asyncio.CancelledError

    async def session():
        if len(pauses) == 6:
            health.works()
        raise NotSent("down", retry_after=30 if len(pauses) == 8 else None)

    monkeypatch.setattr(reconnecting, "asyncio", SimpleNamespace(sleep=sleep))
    with pytest.raises(asyncio.CancelledError):
        await reconnecting.keep_connected("it", health, session)
    assert pauses == [1, 2, 4, 8, 10, 10, 1, 2, 30]
    assert health.trouble == "down"


async def test_a_revoked_token_is_named_until_it_works_again(platform, listener, caplog):
    await listener.until(lambda: listener.of(Reconnected))
    await platform.revoke()
    await listener.health_is(lambda health: "_BOT_TOKEN" in health.trouble)
    assert "_BOT_TOKEN" in caplog.text and "fake-" not in caplog.text
    platform.revoked = False
    await listener.until(lambda: len(listener.of(Reconnected)) == 2)
    await platform.send(1, "hello")
    await listener.healthy()
    assert len(listener.said) == 1


@pytest.mark.parametrize("by_webhook", [False, True])
async def test_slack_acknowledges_only_what_was_stored(slack, start, by_webhook):
    rig = await start(slack, by_webhook=by_webhook)
    rig.failures.append(OSError("disk full"))
    failed = await slack.deliver(message := slack.message(1, "hello"), wait=False)
    await slack.deliver(message)
    await slack.deliver({"type": "reaction_added", "user": "U1"})
    assert failed not in slack.acknowledged
    assert [event.text for event in rig.said] == ["hello"]


@pytest.mark.parametrize("by_webhook", [False, True])
async def test_telegram_confirms_only_what_was_stored(telegram, start, by_webhook):
    rig = await start(telegram, by_webhook=by_webhook)
    rig.failures.append(OSError("disk full"))
    await telegram.send(1, "hello")
    assert [event.text for event in rig.said] == ["hello"] and not rig.failures


async def test_slack_keeps_one_socket_through_twelve_drops(slack, start):
    rig = await start(slack)
    for count in range(1, 13):
        await slack.until(lambda count=count: slack.connections >= count and slack.sockets)
        await slack.sockets[-1].close()
    await slack.until(lambda: slack.connections == 13)
    await slack.send(1, "still there?")
    assert len(slack.sockets) == 1 and len(rig.of(Reconnected)) == 13
    assert [event.text for event in rig.said] == ["still there?"]


async def test_slack_replaces_a_socket_that_stops_answering_pings(slack, start):
    rig = await start(slack, ping_interval=0.5)
    slack.mute.add(silent := (await slack.until(lambda: slack.sockets))[0])
    await slack.until(lambda: slack.sockets and silent not in slack.sockets)
    await rig.healthy()
    assert slack.connections >= 2


@pytest.mark.slow
async def test_a_quiet_socket_outlasts_the_request_timeout_and_is_healthy(slack, start):
    rig = await start(slack, ping_interval=4, timeout=3)
    await rig.healthy()
    greeted_at = rig.adapter.health.heard_at
    await rig.health_is(lambda health: health.heard_at > greeted_at)
    assert slack.connections == 1


async def test_slack_changes_sockets_when_asked_and_warns_of_a_rival(slack, start, caplog):
    rig = await start(slack)
    (first,) = await slack.until(lambda: slack.sockets)
    await first.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await slack.until(lambda: slack.sockets and first not in slack.sockets)
    await slack.send(1, "hello")
    assert len(rig.said) == len(rig.of(Reconnected)) == 1
    assert "Not hearing" not in caplog.text and "another program" not in caplog.text

    rival = await start(slack)
    await rival.healthy()
    assert "If another program uses SLACK_APP_TOKEN" in caplog.text


async def test_slack_gets_through_passing_errors(slack, start):
    rig = await start(slack, listen=False)
    slack.fail("auth.test", fake_slack.error("service_unavailable", 503))
    limited = fake_slack.error("ratelimited", 429, **{"Retry-After": "0"})
    slack.fail("apps.connections.open", limited, fake_slack.error("internal_error"))
    rig.listen()
    await slack.send(1, "hello")
    assert len(rig.said) == 1 and not rig.adapter.health.failing_since


async def test_word_of_an_older_tokens_revocation_drops_nothing(slack, start):
    rig = await start(slack)
    await rig.healthy()
    checks = len(slack.called("auth.test"))
    await slack.deliver({"type": "app_uninstalled"})
    await slack.until(lambda: len(slack.called("auth.test")) > checks)
    await slack.send(1, "hello")
    assert slack.connections == 1


async def test_slack_takes_only_signed_and_recent_requests(slack, start, caplog):
    rig = await start(slack, by_webhook=True, listen=False)
    body = json.dumps({"type": "event_callback", "event": slack.message(1, "hello")})
    good = fake_slack.signed(body)
    for headers, data in [
        ({}, body.encode()),
        (fake_slack.signed(body, secret="another"), body.encode()),
        (fake_slack.signed(body, age=400), body.encode()),
        (good, body.replace("hello", "/erase").encode()),
        (good | {"x-slack-signature": "é"}, b"\xff"),
    ]:
        assert (await rig.adapter.webhook(headers, data, rig.receive)).status == 401
    assert rig.events == [] and caplog.text.count("SLACK_SIGNING_SECRET") == 1
    assert (await rig.adapter.webhook(good, body.encode(), rig.receive)).status == 200
    assert len(rig.said) == 1 and not slack.called("apps.connections.open")

    body = json.dumps({"type": "url_verification", "challenge": "abc"})
    answer = await rig.adapter.webhook(fake_slack.signed(body), body.encode(), rig.receive)
    assert (json.loads(answer.body), answer.content_type) == (
        {"challenge": "abc"},
        "application/json",
    )


async def test_slack_needs_an_app_token_or_a_signing_secret(slack, start):
    with pytest.raises(BadCredentials, match="SLACK_APP_TOKEN or SLACK_SIGNING_SECRET"):
        await start(slack, by_webhook=True, signing_secret=" ")


@pytest.mark.slow
async def test_telegram_recovers_from_a_stalled_poll_and_passing_errors(telegram, start):
    rig = await start(telegram, listen=False, timeout=1, poll_seconds=1)
    limited = fake_telegram.error(429, "Too Many Requests", retry_after=1)
    telegram.fail("getUpdates", IGNORE, fake_telegram.error(502, "Bad Gateway"), limited)
    telegram.leave(telegram.message(1, "while you were out"))
    rig.listen()
    assert "no answer from Telegram" in await rig.trouble()
    await rig.healthy()
    assert [event.text for event in rig.said] == ["while you were out"]


async def test_telegram_names_a_rival_poller_for_as_long_as_it_is_there(telegram, start):
    rig = await start(telegram)
    await rig.healthy()
    await start(telegram)
    assert "another program" in await rig.trouble()
    since, polls = rig.adapter.health.failing_since, len(telegram.called("getUpdates"))
    await telegram.until(lambda: len(telegram.called("getUpdates")) > polls + 5)
    assert rig.adapter.health.failing_since == since


@pytest.mark.parametrize("by_webhook", [False, True])
async def test_an_update_that_the_sdk_cannot_parse_blocks_no_other(
    telegram, start, caplog, by_webhook
):
    rig = await start(telegram, by_webhook=by_webhook)
    await telegram.send(1, "private words", poll={"shape": "new"})
    await telegram.send(1, "hello")
    assert [event.text for event in rig.said] == ["hello"]
    assert "unreadable" in caplog.text and "private words" not in caplog.text


async def test_telegram_polling_removes_a_leftover_webhook(telegram, start):
    telegram.webhook = {"url": "https://old.example/telegram"}
    rig = await start(telegram)
    await telegram.send(1, "hello")
    assert len(rig.said) == 1


@pytest.mark.parametrize("secret", [None, "chosen_secret"])
async def test_any_telegram_worker_takes_updates_with_the_secret_alone(telegram, start, secret):
    await (await start(telegram, by_webhook=True, webhook_secret=secret)).healthy()
    other = await start(telegram, by_webhook=True, webhook_secret=secret, listen=False)
    hook = telegram.webhook
    assert hook["url"] == "https://bot.example/telegram" and secret in (None, hook["secret_token"])

    async def status(token, body):
        headers = {"x-telegram-bot-api-secret-token": token} if token else {}
        return (await other.adapter.webhook(headers, body, other.receive)).status

    update = json.dumps({"update_id": 1, "message": telegram.message(1, "hello")}).encode()
    assert [await status(token, update) for token in (None, "wrong", "é\udcff")] == [401] * 3
    for body in (b"", b"[]", b"{}", b"\xff"):
        assert await status(hook["secret_token"], body) == 400
    assert other.events == []
    assert await status(hook["secret_token"], update) == 200 and len(other.said) == 1


async def test_telegrams_webhook_is_watched_and_put_back(telegram, start):
    rig = await start(telegram, by_webhook=True)
    await rig.healthy()
    telegram.webhook_error = "SSL error"
    telegram.leave(telegram.message(1, "waiting"))
    assert "cannot reach https://bot.example/telegram: SSL error" in await rig.trouble()
    telegram.unconfirmed.clear()
    await rig.healthy()
    telegram.webhook = {}
    await telegram.send(1, "hello")
    assert len(telegram.called("setWebhook")) == 2


async def test_a_webhook_address_that_telegram_refuses_names_its_setting(telegram, start):
    rig = await start(telegram, by_webhook=True, webhook_url="http://bot.example")
    assert "TELEGRAM_WEBHOOK_URL" in await rig.trouble()
