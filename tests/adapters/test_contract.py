"""What the bot relies on from each platform's adapter."""

import asyncio
import json
from contextlib import asynccontextmanager
from importlib import resources

import pytest

from adapters.errors import BadCredentials, NotSent, OutcomeUnknown
from adapters.messages import Address, Addressee, Attachment, Button, Outgoing
from tests.fakes import slack as fake_slack
from tests.fakes import telegram as fake_telegram
from tests.fakes.platform import SWALLOW
from tests.harness import make_adapter

SEND = {"slack": "chat.postMessage", "telegram": "sendMessage"}


@asynccontextmanager
async def listening(platform, receive=None, **options):
    adapter, events = make_adapter(platform, **options), []

    async def keep(event):
        events.append(event)

    adapter.account, adapter.events = await adapter.connect(), events
    task = asyncio.create_task(adapter.listen(receive or keep))
    try:
        yield adapter
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await adapter.close()


@pytest.fixture
async def adapter(platform):
    async with listening(platform) as connected:
        yield connected


async def send(adapter, chat, markdown, **more):
    message = Outgoing("key", markdown, **more)
    return [sent async for sent in adapter.send(Address(adapter.account, chat), message)]


async def test_direct_and_room_messages(platform, adapter):
    await platform.send(1, "hello")
    await platform.send(2, "do it", room=1)
    await platform.send(2, "lunch?", room=1, mention=False)
    assert [(e.sender, e.text, e.addressee, e.room and e.room.handle) for e in adapter.events] == [
        (platform.person(1), "hello", Addressee.BOT, None),
        (platform.person(2), "do it", Addressee.BOT, platform.room(1)),
        (platform.person(2), "lunch?", Addressee.ROOM, platform.room(1)),
    ]


async def test_other_bots_and_itself_are_ignored(platform, adapter):
    for who in ({"id": 9, "is_bot": True, "first_name": "Other"}, fake_telegram.BOT):
        await platform.send(1, "beep", room=1, bot_id="B9", **{"from": who})
    assert adapter.events == []


async def test_a_long_reply_is_split_and_can_be_resumed(platform, adapter):
    words = [f"word{number}" for number in range(1500)]
    sent = await send(adapter, platform.direct_chat(1), " ".join(words))
    assert " ".join(platform.texts()).split() == words
    assert [each.last for each in sent] == [False] * (len(sent) - 1) + [True]

    await send(adapter, platform.direct_chat(1), " ".join(words), parts_sent=len(sent) - 1)
    assert platform.texts()[len(sent) :] == [platform.texts()[len(sent) - 1]]


async def test_a_button_sends_its_command_as_whoever_pressed_it(platform, adapter):
    await send(adapter, platform.room_chat(1), "Sure?", buttons=(Button("Yes", "/approve X"),))
    await platform.press(2, platform.posts[0], "Yes")
    (press,) = adapter.events
    assert (press.sender, press.text) == (platform.person(2), "/approve X")
    assert press.room.handle == platform.room(1)


async def test_a_file(platform, adapter):
    await send(adapter, platform.direct_chat(1), "Here.", attachment=Attachment("a.zip", b"\0\1"))
    assert [(p.text, p.file) for p in platform.posts] == [("Here.", None), ("", ("a.zip", b"\0\1"))]


async def test_profile_membership_and_typing(platform, adapter):
    platform.members.add((platform.room_chat(1), platform.person(1)))
    assert (await adapter.profile(platform.person(1))).name == "Alice"
    assert await adapter.is_member(platform.room(1), platform.person(1))
    assert not await adapter.is_member(platform.room(1), platform.person(2))
    await adapter.typing(Address(adapter.account, platform.room_chat(1), "55"))
    assert platform.called("sendChatAction") or platform.called("assistant.threads.setStatus")


async def test_a_rate_limit_is_reported_and_not_retried(platform, adapter):
    limited = {
        "slack": fake_slack.error("ratelimited", 429, **{"Retry-After": "30"}),
        "telegram": fake_telegram.error(429, "Too Many Requests", retry_after=30),
    }
    platform.fail(SEND[platform.name], limited[platform.name])
    with pytest.raises(NotSent) as caught:
        await send(adapter, platform.direct_chat(1), "hi")
    assert caught.value.retry_after == 30
    assert len(platform.called(SEND[platform.name])) == 1


async def test_an_unanswered_send_has_an_unknown_outcome(platform):
    platform.fail(SEND[platform.name], SWALLOW)
    async with listening(platform, timeout=1) as adapter:
        with pytest.raises(OutcomeUnknown):
            await send(adapter, platform.direct_chat(1), "hi")
    assert platform.texts() == ["hi"]


async def test_a_wrong_token_names_its_setting_and_not_its_value(platform, monkeypatch):
    adapter = make_adapter(platform)
    monkeypatch.setattr(fake_slack, "APP_TOKEN", "another")
    monkeypatch.setattr(fake_telegram, "TOKEN", "another")
    with pytest.raises(BadCredentials, match=r"SLACK_APP_TOKEN|TELEGRAM_BOT_TOKEN") as caught:
        await adapter.connect()
    await adapter.close()
    assert "fake" not in str(caught.value)


async def test_slack_acknowledges_only_what_was_stored(slack):
    async def receive(event):
        if event.text == "lost":
            raise OSError("disk full")

    async with listening(slack, receive):
        failed = await slack.deliver(slack.message(1, "lost"), wait=False)
        await slack.send(1, "kept")
        await slack.deliver({"type": "reaction_added", "user": "U1"})
    assert failed not in slack.acknowledged


async def test_telegram_confirms_only_what_was_stored(telegram):
    attempts = []

    async def receive(event):
        attempts.append(event.text)
        if len(attempts) == 1:
            raise OSError("disk full")

    async with listening(telegram, receive):
        await telegram.send(1, "hello")
    assert attempts == ["hello", "hello"]


async def test_telegram_recovers_from_a_poll_that_is_never_answered(telegram):
    telegram.fail("getUpdates", SWALLOW)
    async with listening(telegram, timeout=0.5, poll_seconds=1) as adapter:
        await telegram.send(1, "anyone there?")
    assert [event.text for event in adapter.events] == ["anyone there?"]


async def test_telegram_falls_back_to_plain_text(telegram):
    telegram.fail("sendMessage", fake_telegram.error(400, "Bad Request: can't parse entities"))
    async with listening(telegram) as adapter:
        await send(adapter, "1", "**bold** [link](http://localhost)")
    assert telegram.texts() == ["bold link", "http://localhost"]


async def test_slack_keeps_one_socket_through_drops_and_missing_pongs(slack):
    async with listening(slack, ping_interval=0.1) as adapter:
        for count in range(1, 13):
            await slack.until(lambda count=count: slack.connections >= count and slack.sockets)
            await slack.sockets[-1].close()
        await slack.until(lambda: slack.connections > 12 and slack.sockets)
        slack.mute.add(silent := slack.sockets[-1])
        await slack.until(lambda: slack.sockets and silent not in slack.sockets)
        await slack.send(1, "still there?")
        assert len(slack.sockets) == 1
    assert [event.text for event in adapter.events] == ["still there?"]


def test_the_slack_manifest_covers_what_the_adapter_uses():
    manifest = json.loads((resources.files("adapters.slack") / "manifest.json").read_text())
    scopes = set(manifest["oauth_config"]["scopes"]["bot"])
    for kind in ("im", "mpim", "channels", "groups"):
        assert f"message.{kind}" in manifest["settings"]["event_subscriptions"]["bot_events"]
        assert {f"{kind}:history", f"{kind}:read"} <= scopes
    assert {"chat:write", "commands", "files:write", "im:write", "users:read"} <= scopes
    assert manifest["settings"]["socket_mode_enabled"]
    assert not manifest["features"]["app_home"]["messages_tab_read_only_enabled"]
