"""Fetching the last 30 days of a Slack channel that has been let in."""

import asyncio
import re
from datetime import timedelta

import pytest

from tests.fakes.slack import error

ADMIN = {"KITHBOT_ADMINS": "slack:U1"}
ROOM = ("--room", "slack:C1")


def said(slack, who, text, days=1.0, **extra):
    """Leave a message in the first channel, some days ago."""
    at = slack.clock.now() - timedelta(days=days)
    return slack.leave(slack.message(who, text, room=1, mention=False, at=at, **extra))


def kept(bot):
    return [text for (text,) in bot.sql("SELECT text FROM lines WHERE turn_id IS NOT NULL")]


async def start(launch, slack, **variables):
    bot = await launch(slack, **{"KITHBOT_ACCESS": "pairing"} | ADMIN | variables)
    while not bot.services.adapters:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return bot


async def settle(bot):
    """Let the fetch run, and then the look-ups that it plans."""
    await bot.drain()
    await bot.drain()


async def approve(bot):
    await bot.cli("user", "approve", "slack:C1")
    await settle(bot)


@pytest.fixture
async def bot(slack, launch):
    return await start(launch, slack)


async def test_an_approved_channels_month_can_be_searched(bot, slack, model):
    slack.page_size = 2
    said(slack, 2, "ANCIENT", days=31)
    root = said(slack, 2, "What should the annual plan cost?", days=12)
    for number in range(5):
        said(slack, 3, f"Option {number} is {number}90 euros", days=11 - number, thread_ts=root)
        said(slack, 2, f"<@UBOT> lunch {number}?", days=number + 1)
    said(slack, 2, "!forget UNSAID")
    said(slack, 9, "Build failed", bot_id="BCI", bot_profile={"name": "CI"})
    await approve(bot)

    assert sorted(kept(bot)) == sorted(
        ["Bob: What should the annual plan cost?", "CI (app): Build failed"]
        + [f"Carol: Option {n} is {n}90 euros" for n in range(5)]
        + [f"Bob: lunch {n}?" for n in range(5)]
    )
    assert (await bot.users())["slack:C1"]["name"] == "room-1"
    await bot.pass_time(days=2)
    assert not model.requests and not slack.posts and not slack.refused
    found = await bot.ask(2, "!search annual plan", room=1)
    assert "annual plan cost" in found
    assert f"{bot.clock.now() - timedelta(days=14):%Y-%m-%d}" in found.replace("\\", "")


@pytest.mark.parametrize("route", ["button", "invitation", "open", "workspace", "added", "app"])
async def test_every_way_in_fetches_once(slack, launch, route):
    access = {"button": "pairing", "invitation": "pairing", "open": "open"}.get(route, "workspace")
    bot = await start(launch, slack, KITHBOT_ACCESS=access)
    said(slack, 2, "from before")
    if route == "added":
        await slack.add_bot(1)
    elif route == "app":
        await slack.post_as_app("CI", "Build failed")
    else:
        await bot.ask(1, "hello", room=1)
    if access == "pairing":
        assert not slack.called("conversations.history")
    if route == "button":
        await slack.press(1, slack.posts[-1], "Approve this room")
    elif route == "invitation":
        await bot.cli("agent", "invite", "assistant", "slack:C1")
    await settle(bot)
    assert "Bob: from before" in kept(bot)
    await approve(bot)
    assert len(slack.called("conversations.history")) == 1


async def test_being_added_to_a_channel_that_is_not_approved_keeps_nothing(bot, slack):
    said(slack, 2, "UNKEPT")
    await slack.add_bot(1)
    await settle(bot)
    assert not slack.called("conversations.history") and not slack.posts


async def test_a_channel_approved_before_the_bot_is_in_it_waits_for_that(bot, slack):
    said(slack, 2, "from before")
    slack.set_channel(1, is_member=False)
    await approve(bot)
    assert not kept(bot)
    await slack.add_bot(1)
    await settle(bot)
    assert kept(bot) == ["Bob: from before"]


async def test_old_messages_are_not_the_newest_history(bot, slack, model):
    root = said(slack, 3, "OLD question", days=20)
    said(slack, 3, "OLD answer", days=19, thread_ts=root)
    slack.fail("conversations.history", error("ratelimited", 429, **{"Retry-After": "20"}))
    await approve(bot)
    await bot.ask(2, "NEW remark", room=1, mention=False)
    await bot.pass_time(seconds=21)
    assert any("OLD answer" in line for line in kept(bot))

    await bot.ask(2, "hi", room=1)
    assert "NEW remark" in model.last.everything and "OLD" not in model.last.everything
    await bot.ask(2, "hi", room=1, thread_ts=root)
    assert "OLD question" in model.last.said and "OLD answer" in model.last.said


async def test_a_message_that_the_fetch_overtook_is_still_answered(bot, slack):
    slack.leave(message := slack.message(2, "hello", room=1))
    await approve(bot)
    assert kept(bot) == ["Bob: hello"]
    for _ in range(2):
        await slack.deliver(message)
        await bot.drain()
    assert len(slack.posts) == 1 and kept(bot).count("Bob: hello") == 1


async def test_it_keeps_within_the_rate_limit_and_outlasts_a_restart(bot, slack):
    for number in range(60):
        root = said(slack, 2, f"topic {number}", days=2)
        said(slack, 3, f"reply {number}", thread_ts=root)
    slack.rates_apply = True
    await approve(bot)
    assert len(kept(bot)) == 60 + 39
    await bot.start(KITHBOT_ACCESS="pairing")
    while not bot.services.adapters:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await bot.pass_time(seconds=61)
    assert len(kept(bot)) == len(set(kept(bot))) == 120 and not slack.refused


async def test_an_app_with_one_call_a_minute_gets_there_too(bot, slack):
    for number in range(70):
        said(slack, 2, f"line {number}", days=1 + number / 10)
    slack.rates_apply = slack.is_distributed = True
    await approve(bot)
    for minute in range(1, 5):
        assert len(kept(bot)) == 15 * minute
        await bot.pass_time(seconds=61)
    assert len(kept(bot)) == 70 and len(slack.refused) == 1


async def test_an_outage_and_a_lost_thread_cost_nothing_else(bot, slack):
    said(slack, 3, "reply", thread_ts=said(slack, 2, "first", days=3))
    said(slack, 3, "lost", thread_ts=said(slack, 2, "second", days=2))
    slack.fail("conversations.history", error("internal_error"))
    slack.fail("conversations.replies", error("thread_not_found"))
    await approve(bot)
    await bot.pass_time(seconds=61)
    await settle(bot)
    assert sorted(kept(bot)) == ["Bob: first", "Bob: second", "Carol: reply"]


async def test_the_erased_the_blocked_the_expired_and_secrets_stay_out(slack, launch):
    bot = await start(launch, slack, KITHBOT_RETENTION="10d")
    said(slack, 2, "UNKEPT erased")
    said(slack, 2, "UNKEPT through an app", bot_id="BX")
    said(slack, 3, "UNKEPT blocked")
    said(slack, 1, "UNKEPT expired", days=11)
    said(slack, 1, "the key is xoxb-1234567890-1234567890-UNKEPTabcdefghijklmnopqr", days=9)
    await bot.cli("user", "approve", "slack:U2")
    await bot.cli("user", "erase", "slack:U2", "--yes")
    await bot.cli("user", "block", "slack:U3")
    await approve(bot)
    assert len(kept(bot)) == 1 and b"UNKEPT" not in bot.stored_bytes()


async def test_an_erased_account_stays_out_once_it_is_linked_to_another(bot, slack):
    said(slack, 2, "UNKEPT erased")
    said(slack, 3, "Good morning")
    await bot.cli("user", "approve", "slack:U2")
    await bot.cli("user", "erase", "slack:U2", "--yes")
    await bot.pass_time(hours=2)
    await bot.ask(2, re.search(r"!link \S+", await bot.ask(1, "!link"))[0])
    assert "are linked" in await bot.ask(1, "!yes")
    await approve(bot)
    assert len(kept(bot)) == 1 and b"UNKEPT" not in bot.stored_bytes()


@pytest.mark.parametrize("ending", ["forget", "erase", "block", "support"])
async def test_what_ends_a_fetch_halfway(bot, slack, ending):
    for number in range(20):
        said(slack, 2, f"the password is marmalade {number}", days=1 + number)
    slack.rates_apply = slack.is_distributed = True
    await approve(bot)
    assert len(kept(bot)) == 15
    if ending == "forget":
        await bot.ask(1, "!forget marmalade", room=1, mention=False)
        assert "Forgotten" in await bot.ask(1, "!yes", room=1, mention=False)
    elif ending == "support":
        await bot.cli("user", "set", "slack:C1", "--support")
    else:
        await bot.cli("user", ending, "slack:C1", *["--yes"] * (ending == "erase"))
    if ending in ("forget", "erase"):
        await approve(bot)
    await bot.pass_time(minutes=2)
    left = 0 if ending in ("forget", "erase") else 15
    assert sum("marmalade" in line for line in kept(bot)) == left


async def test_a_fetched_message_can_be_edited_and_deleted(bot, slack):
    first, second = said(slack, 2, "tpyo"), said(slack, 2, "regret")
    await approve(bot)
    await slack.edit(2, first, "typo", room=1)
    await slack.delete(2, second, room=1)
    assert kept(bot) == ["Bob: typo"]


async def test_someone_who_is_only_overheard_gets_their_name(bot, slack):
    await approve(bot)
    await bot.ask(3, "a remark", room=1, mention=False)
    assert kept(bot) == ["Carol: a remark"]
