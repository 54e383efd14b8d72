"""Rules for tools, waiting for a yes, and actions whose outcome nobody knows."""

import asyncio
from dataclasses import replace

import pytest

from bot import features
from bot.turns.tools import Reach, Result, tool
from tests.fakes.model import Calls, call
from tests.fakes.team import MEMORY, give, posts_with, replying_to, with_project
from tests.fakes.wire import never


class Orders(list):
    def __init__(self):
        super().__init__()
        self.hanging = asyncio.Event()


@pytest.fixture(autouse=True)
def orders(monkeypatch):
    made = Orders()

    @tool(reach=Reach.ACTS_OUTSIDE)
    async def order(run, item: str):
        """Order an item."""
        made.append(item)
        if item == "hang":
            made.hanging.set()
            await never()
        return Result("Ordered.")

    monkeypatch.setattr(
        features, "FEATURES", replace(features.FEATURES, tools=(*features.FEATURES.tools, order))
    )
    return made


@pytest.fixture
async def bot(telegram, launch):
    return await with_project(launch, telegram)


async def asked(bot, model, *replies):
    model.will(*replies, purpose="task")
    await give(bot.platforms[0], "Stock up")
    await bot.drain()
    return posts_with(bot.platforms[0], "May I use")[-1]


async def press(bot, who, post, label):
    await bot.platforms[0].press(who, post, label)
    await bot.drain()
    return bot.platforms[0].texts()[-1]


async def test_a_yes_survives_a_restart_and_is_the_requesters(platform, model, launch, orders):
    bot = await with_project(launch, platform, "--max-tasks=1")
    question = await asked(bot, model, call("order", item="tea"))
    assert '"tea"' in question.text
    assert "Task finished." in await bot.ask(2, "!task Something else", room=1)
    await bot.start(KITHBOT_ADMINS=platform.person(3))
    assert "Only whoever asked" in await press(bot, 2, question, "Allow")
    assert orders == []

    await press(bot, 1, question, "Allow")
    assert posts_with(platform, "Task finished.")[-1].root == question.root
    assert "no open question" in await press(bot, 1, question, "Allow")
    assert orders == ["tea"]


async def test_each_call_gets_its_own_answer_and_an_admin_may_give_it(bot, telegram, model, orders):
    first = await asked(bot, model, Calls([("order", {"item": item}) for item in ("tea", "gold")]))
    await press(bot, 3, first, "Allow")
    await press(bot, 1, first, "Allow")
    await press(bot, 3, posts_with(telegram, '"gold"')[0], "Deny")
    assert orders == ["tea"]
    assert "They said no" in model.seen("task")[-1].results[1]


async def test_a_typed_yes_in_the_thread_counts(platform, model, launch, orders):
    bot = await with_project(launch, platform)
    question = await asked(bot, model, call("order", item="tea"))
    assert "Only whoever" in await bot.ask(2, "yes", room=1, **replying_to(platform, question))
    assert "Task finished." in await bot.ask(1, "Yes!", room=1, **replying_to(platform, question))
    assert orders == ["tea"]


@pytest.mark.parametrize("words", ["make it coffee", "/stop"])
async def test_other_words_withdraw_the_request(bot, telegram, model, orders, words):
    question = await asked(bot, model, call("order", item="tea"))
    await bot.ask(1, words, room=1, **replying_to(telegram, question))
    assert "no open question" in await press(bot, 1, question, "Allow")
    assert orders == []


async def test_a_yes_in_a_paused_project_says_that_it_waits(bot, telegram, model, orders):
    question = await asked(bot, model, call("order", item="x" * 3_000))
    assert any(b"x" * 3_000 in post.file[1] for post in telegram.posts if post.file)
    await bot.ask(1, "/project pause", room=1)
    assert "once the project is resumed" in await bot.ask(1, "/yes", room=1)
    assert "so this waits" in posts_with(telegram, "Handed to")[0].edits[-1]
    assert "in the file" in question.text and orders == []
    await bot.ask(1, "/project resume", room=1)
    assert len(orders) == 1


async def test_the_strictest_rule_wins(bot, model, orders):
    await bot.cli("tool", "set", "ord*", "allow")
    await bot.cli("tool", "set", "order", "ask", "--project", "site")
    await bot.cli("tool", "set", "order", "deny", "--user", "telegram:2")
    for who, where, item in [(1, {}, "allowed"), (1, {"room": 1}, "asked"), (2, {}, "denied")]:
        model.will(call("order", item=item))
        await bot.ask(who, "order it", **where)
    assert orders == ["allowed"]
    assert "order" not in model.last.tools


async def test_a_no_stands_when_the_rule_has_since_gone(bot, model):
    await bot.cli("tool", "set", "todo", "ask")
    question = await asked(bot, model, call("todo", text="unwanted"))
    await bot.cli("tool", "set", "todo", "default")
    await press(bot, 1, question, "Deny")
    assert "unwanted" not in await bot.file(*MEMORY)


async def test_an_interrupted_action_is_not_repeated_unasked(bot, telegram, model, orders):
    await bot.cli("tool", "set", "order", "allow")
    model.will(*[call("order", item="hang")] * 3, "I left it.", purpose="task")
    await give(telegram, "Stock up")
    await orders.hanging.wait()
    await bot.start()
    question = await telegram.post_with("may do something twice")
    assert "may or may not" in model.seen("task")[1].results[0]

    await telegram.send(1, "hm, what?", room=1, **replying_to(telegram, question))
    await telegram.until(lambda: len(posts_with(telegram, "twice")) + len(orders) == 3)
    assert orders == ["hang"]
    assert "can't tell whether it took effect" in await bot.ask(1, "/no", room=1)


async def test_stop_during_an_action_says_that_it_may_have_happened(bot, telegram, model, orders):
    await bot.cli("tool", "set", "order", "allow")
    model.will(call("order", item="hang"), purpose="task")
    await give(telegram, "Stock up")
    await orders.hanging.wait()
    assert "can't tell whether it took effect" in await bot.ask(1, "/stop", room=1)
