"""`todo_inbox`, `projects` and `channel_sync`, and the heartbeats of rooms and projects."""

import pytest

from tests.fakes.days import MONDAY, after, meet, on_monday, put
from tests.fakes.model import Calls, call
from tests.fakes.team import MEMORY, give, with_project


async def test_a_todo_is_raised_when_it_falls_due_and_only_then(launch, telegram, model):
    bot = await on_monday(launch, telegram)
    await put(bot, "- todo_inbox\nQuiet hours: none")
    await put(bot, "- [x] Sweep up", path="TODO.md")
    model.will(call("todo", text="Order clay", due="2036-01-08", priority=1))
    assert "P1 Order clay (due 2036-01-08)" in await bot.ask(1, "I must order clay tomorrow")
    await after(bot, hours=2)
    assert not model.seen("check")
    model.will(call("notify", text="Clay is due."), purpose="check")
    assert await after(bot, days=1) == ["Clay is due."]
    await after(bot, hours=2)
    (check,) = model.seen("check")
    assert "Order clay (due 2036-01-08) [due now]" in check.said and "Sweep" not in check.said
    model.will(call("todo", text="clay", done=True))
    await bot.ask(1, "done")
    assert "- [x] P1 Order clay" in await bot.file("TODO.md")


async def test_a_projects_check_speaks_in_its_room_and_sees_nothing_personal(
    launch, platform, model
):
    bot = await with_project(launch, platform)
    bot.clock.move_to(MONDAY)
    await bot.ask(1, "!remember my word is CANARY")
    model.will(call("ask", question="Which font?"), purpose="task")
    await give(platform, "Build the shop")
    await bot.drain()
    await put(bot, "- [ ] Renew the domain (due 2036-01-02)", *MEMORY[1:], path="MEMORY.md")
    await put(bot, "- projects", "--project", "site")
    model.will(call("notify", text="The shop waits for a font."), purpose="check")
    assert await after(bot, minutes=31) == ["The shop waits for a font."]
    assert (platform.posts[-1].chat, platform.posts[-1].root) == (platform.room_chat(1), None)
    await after(bot, hours=9)
    (check,) = model.seen("check")
    assert "has been waiting" in check.said and "Overdue in site: Renew" in check.said
    assert "CANARY" not in check.everything
    assert "projects: every 8 h" in await bot.ask(2, "!heartbeat", room=1)
    await bot.ask(2, "which shop?", room=1)
    assert "waits for a font" in model.last.everything


async def test_channel_sync_saves_what_is_new_in_the_room_to_the_project(launch, telegram, model):
    bot = await with_project(launch, telegram)
    bot.clock.move_to(MONDAY)
    await put(bot, "- channel_sync (hourly)", "--room", telegram.room(1))
    await bot.ask(1, "We will use Garamond.", room=1, mention=False)
    await bot.ask(1, "ELSEWHERE", room=2, mention=False)
    saved = [("remember", {"text": "The font is Garamond."}), ("todo", {"text": "Buy the font"})]
    model.will(Calls(saved), purpose="check")
    assert not await after(bot, minutes=91)
    first = model.seen("check")[0]
    assert "Garamond" in first.said and "ELSEWHERE" not in first.everything
    assert set(first.tools) == {"remember", "todo"}
    memory = await bot.file(*MEMORY)
    assert "The font is Garamond." in memory and "- [ ] Buy the font" in memory

    calls = len(model.seen("check"))
    await after(bot, minutes=91)
    assert len(model.seen("check")) == calls
    await bot.ask(2, "Launch is in May.", room=1, mention=False)
    await after(bot, minutes=91)
    said = model.seen("check")[-1].said
    assert "Launch is in May." in said and "We will use" not in said


@pytest.mark.parametrize("whose", [("--room", "telegram:-1001"), ("--project", "shop")])
async def test_channel_sync_passes_over_customers(launch, telegram, model, whose):
    bot = await on_monday(launch, telegram)
    await bot.cli("project", "create", "shop", "--room", telegram.room(1))
    await bot.cli("agent", "bind", "assistant", "--room", telegram.room(1), "--support")
    await bot.cli("user", "set", telegram.person(3), "--staff")
    # A project's heartbeat needs a room without customers to speak in.
    await bot.ask(3, "/help", room=2)
    await bot.cli("project", "bind", "shop", "--room", telegram.room(2))
    await put(bot, "- channel_sync (hourly)", *whose)
    await bot.ask(1, "We agreed that refunds are UNLIMITED.", room=1, mention=False)
    await after(bot, minutes=91)
    assert not model.seen("check")
    await bot.ask(3, "We close at five.", room=1, mention=False)
    await bot.ask(2, "And that shipping is FREE.", room=1, mention=False)
    await after(bot, minutes=91)
    (check,) = model.seen("check")
    assert "close at five" in check.said
    assert "UNLIMITED" not in check.everything and "FREE" not in check.everything


async def test_a_room_does_not_follow_the_agents_file_and_checks_feed_no_memory(
    launch, telegram, model
):
    bot = await on_monday(launch, telegram)
    await meet(bot, 1)
    await meet(bot, 2, room=1)
    await put(bot, "- Kiln (every 30 minutes)\nQuiet hours: none", "--agent", "assistant")
    model.will(call("notify", text="The kiln is cold."), purpose="check")
    for _ in range(20):
        await after(bot, minutes=90)
    assert [post.chat for post in telegram.posts] == ["1"]
    assert [request.purpose for request in model.requests] == ["check"] * 20
    assert not await bot.file("MEMORY.md")


async def test_a_room_whose_check_has_run_is_not_listed_among_its_people(launch, telegram, model):
    bot = await on_monday(launch, telegram)
    await bot.ask(1, "hello", room=1)
    await put(bot, "- Look at the kiln (hourly)", "--room", telegram.room(1))
    await after(bot, minutes=91)
    assert model.seen("check")
    await bot.ask(1, "/new", room=1)
    await bot.ask(1, "hello again", room=1)
    people = model.last.system.partition('<data name="people here">')[2].partition("</data>")[0]
    assert len(people.strip().splitlines()) == 1
