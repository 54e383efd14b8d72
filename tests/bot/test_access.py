import re
from datetime import timedelta

import pytest

from bot.turns.limits import MAX_MESSAGE_CHARS


@pytest.fixture
async def bot(platform, launch):
    return await launch(platform, KITHBOT_ACCESS="", KITHBOT_ADMINS=platform.person(1))


def code_in(text):
    return re.search(r"user approve (\w+)", text)[1]


async def test_a_stranger_pairs_by_the_command_line(bot, platform, model):
    code = code_in(await bot.ask(2, "EARLY words"))
    assert await bot.ask(2, "hello?") == ""
    await bot.pass_time(minutes=2)
    assert code_in(await bot.ask(2, "/help")) == code
    assert code in await bot.cli("user", "list")
    assert model.requests == []
    assert b"EARLY" not in bot.stored_bytes()

    await bot.cli("user", "approve", code.lower())
    await bot.drain()
    assert "approved" in platform.texts(platform.direct_chat(2))[-1]
    assert await bot.ask(2, "hello") == "You said: hello"


async def test_an_admin_approves_with_a_button_and_nobody_else_can(bot, platform):
    await bot.cli("user", "approve", platform.person(3))
    code = code_in(await bot.ask(2, "hello"))
    assert "Only an admin" in await bot.ask(3, f"!approve {code}")
    assert "You said" not in await bot.ask(2, f"!approve {code}") + await bot.ask(2, "hello")

    (alert,) = [post for post in platform.posts if post.chat == platform.direct_chat(1)]
    await platform.press(1, alert, "Approve")
    await bot.drain()
    assert await bot.ask(2, "hello") == "You said: hello"


async def test_an_approved_room_lets_its_members_talk_there_only(bot, model):
    assert await bot.ask(2, "EARLY chatter", room=1, mention=False) == ""
    assert code_in(await bot.ask(2, "EARLY question", room=1))
    assert b"EARLY" not in bot.stored_bytes()

    assert "Approved" in await bot.ask(1, "!approve", room=1, mention=False)
    assert "You said" in await bot.ask(2, "hello", room=1)
    assert code_in(await bot.ask(2, "hello"))
    assert len(model.requests) == 1


async def test_an_allowlist_gives_no_codes(platform, launch):
    bot = await launch(platform, KITHBOT_ACCESS="allowlist")
    reply = await bot.ask(2, "hello")
    assert platform.person(2) in reply
    assert "code" not in reply
    await bot.cli("user", "approve", platform.person(2))
    assert "You said: hello" in await bot.ask(2, "hello")


async def test_someone_blocked_is_not_heard_anywhere(platform, model, launch):
    bot = await launch(platform)
    await bot.cli("user", "block", platform.person(2))
    await bot.cli("user", "block", platform.room(2))
    assert await bot.ask(2, "UNHEARD") == ""
    assert await bot.ask(2, "UNHEARD", room=1) == ""
    assert await bot.ask(1, "UNHEARD", room=2) == ""
    assert b"UNHEARD" not in bot.stored_bytes()


async def test_the_rate_limit_is_for_each_person_and_warns_once(telegram, model, launch):
    bot = await launch(telegram, KITHBOT_RATE_LIMIT="2")
    replies = [await bot.ask(1, f"number {n}") for n in range(4)]
    assert "more than 2 messages a minute" in replies[2]
    assert (replies[3], len(model.requests)) == ("", 2)
    assert await bot.ask(2, "hi") == "You said: hi"
    await bot.pass_time(seconds=62)
    assert await bot.ask(1, "hi") == "You said: hi"
    assert "number 2" not in model.last.everything


async def test_a_backlog_is_not_a_flood(telegram, model, launch):
    bot = await launch(telegram, KITHBOT_RATE_LIMIT="1")
    for hours in (3, 2, 1):
        assert "You said" in await bot.ask(1, "hi", at=bot.clock.now() - timedelta(hours=hours))


async def test_an_oversized_message_is_refused_with_the_limit(slack, model, launch):
    bot = await launch(slack)
    assert "I can take 50,000" in await bot.ask(1, "x" * (MAX_MESSAGE_CHARS + 1))
    assert model.requests == []


async def test_a_request_names_the_person_or_the_room(bot, platform):
    await bot.ask(2, "hello")
    await bot.ask(3, "hello", room=1)
    person, room = platform.texts(platform.direct_chat(1))
    name = {"slack": "room-1", "telegram": "Team"}[platform.name]
    assert "The person Bob" in person and name in room
    users = await bot.users()
    assert (users[platform.person(2)]["name"], users[platform.room(1)]["name"]) == ("Bob", name)


@pytest.mark.parametrize("access", ["pairing", "allowlist"])
async def test_an_admin_in_a_new_room_gets_a_button(platform, launch, access):
    bot = await launch(platform, KITHBOT_ACCESS=access, KITHBOT_ADMINS=platform.person(1))
    await bot.ask(2, "hello", room=1)
    notice = await bot.ask(1, "hello", room=1)
    assert "not approved yet" in notice and "kithbot" not in notice
    offer = platform.posts[-1]
    await platform.press(2, offer, "Approve this room")
    assert "You said" not in await bot.ask(2, "hello", room=1)
    await platform.press(1, offer, "Approve this room")
    await bot.drain()
    assert "You said" in await bot.ask(2, "hello", room=1)
