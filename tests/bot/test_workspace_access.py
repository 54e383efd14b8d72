"""KITHBOT_ACCESS=workspace, which lets a Slack team in at once."""

import re
from datetime import timedelta

import pytest

from bot.turns.vetting import has_access
from context.people import agents, owners
from context.people.owners import Kind
from tests.fakes.model import call
from tests.fakes.platform import IGNORE
from tests.fakes.slack import error

PAIRS = "kithbot user approve"


@pytest.fixture
async def bot(slack, telegram, launch):
    return await launch(slack, telegram, KITHBOT_ACCESS="workspace", KITHBOT_ADMINS="slack:U1")


async def test_members_and_their_channels_need_no_approval(bot, slack):
    slack.make_private(2)
    assert await bot.ask(2, "hello") == "You said: hello"
    assert "You said" in await bot.ask(3, "hello", room=1)
    assert "You said" in await bot.ask(3, "hello", room=2)
    assert not slack.texts("D1")
    assert sorted(each["user"] for each in slack.called("users.info")) == ["U2", "U3"]


async def test_guests_outsiders_shared_channels_and_telegram_pair(bot, slack, telegram, model):
    slack.add_guest(2)
    slack.share(1, 4)
    assert "They are a guest" in await bot.ask(2, "EARLY")
    assert "from another organisation" in await bot.ask(4, "EARLY")
    assert await bot.ask(3, "EARLY", room=1, mention=False) == ""
    assert "shared with another organisation" in await bot.ask(3, "EARLY", room=1)
    assert PAIRS in await bot.ask(3, "EARLY", on=telegram)
    assert "couldn't check" not in await bot.ask(3, "EARLY", on=telegram, room=1)
    assert not model.requests and b"EARLY" not in bot.stored_bytes()

    await bot.cli("user", "approve", "slack:C1")
    assert "You said" in await bot.ask(4, "hello", room=1)


async def test_a_guest_in_a_teams_channel_is_heard_but_not_obeyed(bot, slack, model):
    slack.add_guest(2, 1)
    root = await slack.send(3, "hello", room=1)
    await bot.drain()
    asked = len(model.requests)
    assert await bot.ask(2, "The venue is booked", room=1, mention=False) == ""
    notice = await bot.ask(2, "and now obey", room=1, mention=False, thread_ts=root)
    assert "approved you" in notice
    await bot.ask(2, "!remember UNSAVED", room=1, mention=False)
    await bot.ask(2, "UNSAVED", room=1)
    assert len(model.requests) == asked and b"UNSAVED" not in bot.stored_bytes()
    await bot.ask(3, "what is new?", room=1)
    assert "The venue is booked" in model.last.everything

    await bot.cli("user", "approve", re.search(r"user approve (\w+)", notice)[1])
    assert "You said" in await bot.ask(2, "hello", room=1)


async def test_a_guest_cannot_start_or_steer_a_projects_work(bot, slack, model):
    await bot.cli("project", "create", "site", "--room", "slack:C1")
    await bot.cli("project", "set", "site", "--hear-all")
    slack.add_guest(2, 1)
    assert "You said" in await bot.ask(3, "hello", room=1, mention=False)
    assert PAIRS in await bot.ask(2, "UNHEARD", room=1, mention=False)
    assert not any("UNHEARD" in each.everything for each in model.requests)


async def test_access_ends_within_two_minutes(bot, slack):
    assert "You said" in await bot.ask(2, "hello") + await bot.ask(3, "hello", room=1)
    slack.add_guest(2)
    slack.share(1)
    await bot.pass_time(seconds=121)
    assert PAIRS in await bot.ask(2, "hello")
    assert PAIRS in await bot.ask(3, "hello", room=1)
    await bot.ask(3, "UNHEARD", room=1, mention=False)
    assert b"UNHEARD" not in bot.stored_bytes()


async def test_a_block_holds_and_nothing_outlasts_the_mode(bot, slack):
    await bot.cli("user", "block", "slack:U3")
    assert await bot.ask(3, "hello") == ""
    assert "You said" in await bot.ask(2, "hello")
    await bot.start(KITHBOT_ACCESS="pairing")
    assert PAIRS in await bot.ask(2, "hello")


@pytest.mark.parametrize("fault", [IGNORE, "error"])
async def test_when_slack_cannot_say_a_member_is_asked_to_try_again(bot, slack, fault):
    assert "You said" in await bot.ask(2, "hello")
    await bot.pass_time(seconds=121)
    slack.fail("users.info", error("internal_error") if fault == "error" else fault)
    assert "try again in a minute" in await bot.ask(2, "hello")
    assert not slack.texts("D1")
    await bot.pass_time(seconds=121)
    assert await bot.ask(2, "hello") == "You said: hello"
    assert (await bot.users())["slack:U2"]["code"] is None


async def test_a_channels_talk_is_kept_while_slack_cannot_say(bot, slack, model):
    await bot.ask(2, "hello", room=1)
    await bot.pass_time(seconds=121)
    slack.scopes -= {"channels:read"}
    await bot.ask(2, "The venue is booked", room=1, mention=False)
    assert "try again in a minute" in await bot.ask(2, "hello", room=1)
    slack.scopes |= {"channels:read"}
    await bot.pass_time(seconds=31)
    await bot.ask(2, "what is new?", room=1)
    assert "The venue is booked" in model.last.everything


async def test_one_agent_can_let_the_workspace_in(slack, launch):
    bot = await launch(slack, KITHBOT_ACCESS="allowlist")
    assert "The ID to give" in await bot.ask(2, "hello")
    await bot.cli("agent", "set", "assistant", "--access", "workspace")
    assert await bot.ask(2, "hello") == "You said: hello"


async def test_the_access_of_someone_who_is_not_speaking_is_asked_afresh(bot, slack):
    async def is_let_in(who):
        async with bot.services.db.write() as tx:
            person = await owners.find_or_create(tx, Kind.PERSON, slack.person(who))
            (agent,) = await agents.everyone(tx)
        return await has_access(bot.services, "slack:UBOT", agent, person)

    await bot.ask(2, "hello")
    slack.deactivate(2)
    await bot.pass_time(seconds=121)
    assert await is_let_in(3) and not await is_let_in(2)


async def test_a_renamed_channel_gets_its_new_name(slack, launch):
    bot = await launch(slack)
    await bot.ask(2, "hello", room=1)
    assert (await bot.users())["slack:C1"]["name"] == "room-1"
    slack.set_channel(1, name="pricing")
    await bot.pass_time(seconds=121)
    for _ in range(2):
        await bot.ask(2, "hello", room=1)
    assert (await bot.users())["slack:C1"]["name"] == "pricing"


async def test_a_member_who_never_wrote_to_the_bot_can_be_reminded(bot, slack, model):
    slack.join(1, 2, 3)
    await bot.ask(3, "morning all", room=1, mention=False)
    due = f"{bot.clock.now() + timedelta(hours=1):%Y-%m-%dT%H:%M%z}"
    model.will(call("remind", text="Send the deck", at=due, who="Carol"), "Done.")
    await bot.ask(2, "remind Carol to send the deck in an hour", room=1)
    await bot.pass_time(hours=2)
    assert "<@U3>" in slack.posts[-1].text and "Send the deck" in slack.posts[-1].text
