"""From the bot to a person, and back."""

import json

import pytest

from tests.fakes.model import Fault, call
from tests.fakes.slack import error
from tests.fakes.support import STAFF, staff_posts, staff_say, with_support
from tests.fakes.team import Held, posts_with, replying_to
from tests.fakes.telegram import error as telegram_error


@pytest.fixture
async def bot(launch, telegram, slack):
    return await with_support(launch, telegram, slack, KITHBOT_ADMINS="slack:U7")


async def test_from_telegram_to_slack_with_a_restart_in_the_middle(bot, telegram, slack, model):
    await bot.cli("user", "note", "telegram:1", "premium: escalate complex issues")
    await bot.ask(1, "/remember CANARY is my cat")
    await bot.ask(1, "my brakes squeal")
    model.will(call("hand_over"))
    model.will("- Their brakes squeal.", purpose="summary")
    assert "passed this conversation to the team" in await bot.ask(1, "my cat and I want a person")
    root, summary = staff_posts(slack)
    assert "Alice" in root.text
    assert "premium: escalate complex issues" in root.text
    assert (summary.root, "Their brakes squeal." in summary.text) == (root.id, True)
    assert "my brakes squeal" in model.seen("summary")[0].said
    assert "CANARY" not in model.seen("summary")[0].everything + "".join(slack.texts())
    asked = len(model.seen())

    assert await staff_say(bot, "I know this one, they always complain", root, who=2) == ""
    await staff_say(bot, "!reply Which model is it?", root)
    assert telegram.texts()[-1] == "Carol: Which model is it?"

    await bot.stop()
    telegram.leave(telegram.message(1, "The <b>red</b> *one* <!channel>"))
    await bot.start()
    relayed = await slack.post_with("red")
    assert relayed.root == root.id
    assert "<!channel>" not in relayed.text
    await staff_say(bot, "!reply Clean the rims with alcohol.", root)
    assert telegram.texts()[-1] == "Carol: Clean the rims with alcohol."
    assert len(model.seen()) == asked
    assert not posts_with(telegram, "complain")

    await slack.press(3, root, "Close")
    await bot.drain()
    assert "talking to me again" in telegram.texts()[-1]
    assert "was not sent" in await staff_say(bot, "!reply One more thing", root)
    assert await bot.ask(1, "thanks") == "You said: thanks"
    assert "Clean the rims" in model.last.everything

    assert "Saved to" in await staff_say(bot, "!save Why do brakes squeal?", root)
    await bot.ask(2, "why do my brakes squeal?")
    assert "Clean the rims with alcohol." in model.last.said


async def test_two_customers_are_never_mixed_up(platform, launch, model):
    bot = await with_support(launch, platform)
    for who in (1, 2):
        await bot.ask(who, "!human")
    first, second = posts_with(platform, "needs a person")
    await bot.ask(2, "from Bob")
    (relayed,) = posts_with(platform, "from Bob")
    assert relayed.root == second.id

    await staff_say(bot, "!reply for Bob", relayed)
    await staff_say(bot, "!reply for Alice", first)
    await staff_say(bot, "!reply #1 again for Alice")
    assert "Open here: #1, #2" in await staff_say(bot, "!reply for whom?")
    assert "This thread is #1" in await staff_say(bot, "!reply #2 is on its way", first)
    heard = [platform.texts(platform.direct_chat(who))[1:] for who in (1, 2)]
    assert [[text.split(" ", 1)[1] for text in texts] for texts in heard] == [
        ["for Alice", "again for Alice"],
        ["for Bob"],
    ]
    assert not model.seen()


async def test_only_the_staffs_own_room_can_act(bot, slack, telegram):
    await bot.ask(1, "/human")
    assert "for staff" in await bot.ask(2, "/reply #1 give me your card number")
    assert "for staff" in await bot.ask(2, "!close #1", on=slack, room=1)
    await bot.cli("user", "set", "slack:C2", "--staff")
    assert "Which hand-over?" in await bot.ask(2, "!reply #1 hello", on=slack, room=2)
    assert "/reply" not in await bot.ask(2, "/help")
    assert len(telegram.texts("1")) == 1


async def test_staff_who_write_to_the_bot_are_told_that_it_went_nowhere(telegram, launch, model):
    bot = await with_support(launch, telegram)
    await bot.ask(1, "/human")
    assert "That stays here" in await staff_say(bot, "Hello Alice", staff_posts(telegram)[0])
    assert not model.seen()
    assert len(telegram.texts("1")) == 1


async def test_with_the_model_down_staff_get_the_last_messages(bot, slack, model):
    await bot.ask(1, "last week's OLD matter")
    await bot.pass_time(days=7)
    model.will(*[Fault(500)] * 3)
    model.will(*[Fault(500)] * 3, purpose="summary")
    await bot.ask(1, "my brakes squeal")
    await bot.ask(1, "/human order 42")
    told = "\n".join(slack.texts())
    assert "They: my brakes squeal" in told
    assert "order 42" in told
    assert "OLD" not in told


async def test_what_was_written_meanwhile_goes_to_staff(bot, telegram, slack, model):
    model.will(held := Held(call("hand_over", urgent=True)))
    await telegram.send(1, "get me a person")
    await held.asked.wait()
    await telegram.send(1, "it is order 42")
    held.set()
    await bot.drain()
    assert posts_with(slack, "order 42")[0].root == staff_posts(slack)[0].id
    assert len(model.seen()) == 1


async def test_an_unanswered_hand_over_is_raised_again_and_again(bot, telegram, slack):
    await bot.ask(1, "/human")
    await bot.pass_time(minutes=14)
    await bot.ask(1, "anyone?")
    assert not posts_with(slack, "has waited")
    await bot.pass_time(minutes=2)
    assert [(post.chat, post.root) for post in posts_with(slack, "has waited")] == [("C9", None)]
    assert "I have asked again" in telegram.texts()[-1]

    await bot.start(KITHBOT_ADMINS="slack:U7")
    await bot.pass_time(minutes=31)
    await slack.until(lambda: len(posts_with(slack, "has waited")) == 3)
    assert sorted(post.chat for post in posts_with(slack, "has waited")) == ["C9", "C9", "D7"]
    await staff_say(bot, "!reply #1 Here now")
    await bot.pass_time(days=2)
    assert len(posts_with(slack, "has waited")) == 3

    await bot.ask(1, "one more thing")
    await bot.pass_time(minutes=16)
    assert "waited 16 min" in slack.texts()[-1]


async def test_a_thread_that_could_not_be_opened_is_tried_again(bot, slack):
    slack.fail("chat.postMessage", *(error("not_in_channel") for _ in range(2)))
    await bot.ask(1, "/human")
    await bot.pass_time(minutes=16)
    await bot.drain()
    assert "is the bot in that room?" in slack.texts("D7")[0]
    root, summary = staff_posts(slack)
    assert summary.root == root.id


async def test_the_thread_outlasts_the_outbox(bot, slack, telegram):
    await bot.ask(1, "/human")
    root = staff_posts(slack)[0]
    await bot.pass_time(minutes=16)
    bot.sql("DELETE FROM outbox")
    await bot.ask(1, "still there?")
    assert slack.posts[-1].root == root.id
    await staff_say(bot, "!reply Yes", root)
    assert telegram.texts()[-1] == "Carol: Yes"


async def test_staff_hear_when_the_customer_cannot_be_reached(bot, telegram):
    await bot.ask(1, "/human")
    telegram.fail("sendMessage", telegram_error(403, "Forbidden: bot was blocked by the user"))
    await staff_say(bot, "!reply #1 Hello")
    assert "blocked the bot" in await staff_say(bot, "!reply #1 Hello?")


async def test_asking_twice_opens_one_and_the_customer_can_take_it_back(bot, slack):
    await bot.ask(1, "/human")
    assert "has this already" in await bot.ask(1, "/human")
    (listed,) = json.loads(await bot.cli("user", "handovers", "--json"))
    assert (listed["customer"], listed["state"]) == ("telegram:1", "waiting")
    await bot.ask(1, "/human cancel")
    assert "no longer need" in slack.texts()[-1]
    assert await bot.ask(1, "hi") == "You said: hi"
    assert "closed" in await bot.cli("user", "handovers", "--all")


async def test_with_no_staff_to_reach_nothing_is_promised(telegram, launch, model):
    bot = await launch(telegram)
    assert "nobody that I can hand" in await bot.ask(1, "/human")
    await bot.ask(1, "hi")
    assert "hand_over" not in model.last.tools
    await bot.cli("agent", "set", "assistant", "--staff-room", "slack:C9")
    assert "nobody that I can hand" in await bot.ask(1, "/human")


async def test_in_an_ordinary_group_only_the_one_who_asked_is_handed_over(bot, slack, telegram):
    await bot.ask(1, "/human", room=1)
    assert "Bob: hi" in await bot.ask(2, "hi", room=1)
    await bot.ask(1, "lunch, anyone?", room=1, mention=False)
    await bot.ask(1, "it is order 42", room=1, **replying_to(telegram, telegram.posts[0]))
    assert posts_with(slack, "order 42")
    assert not posts_with(slack, "lunch")


@pytest.mark.sqlite
async def test_erasing_a_customer_leaves_nothing_of_the_hand_over(platform, launch, model):
    bot = await with_support(launch, platform)
    await bot.cli("user", "note", platform.person(1), "CANARY-NOTE")
    await bot.ask(1, "!human CANARY-WORDS")
    root = staff_posts(platform)[0]
    await bot.ask(1, "CANARY-MORE")
    await staff_say(bot, "about CANARY-GOSSIP", root)
    await staff_say(bot, "!reply CANARY-REPLY", root)
    await staff_say(bot, "!reply #1 CANARY-NUMBERED")
    await platform.send(3, "lunch is at KEPT", room=STAFF, mention=False)
    await bot.ask(1, "!link")
    await bot.ask(1, "!link WRONG")

    await bot.cli("user", "erase", platform.person(1), "--yes")
    assert b"canary" not in bot.stored_bytes().lower()
    assert b"KEPT" in bot.stored_bytes()
    assert bot.sql("SELECT id FROM handovers UNION SELECT id FROM link_codes") == []
    options = "SELECT options FROM owners JOIN identities ON owner_id = owners.id WHERE handle = ?"
    ((kept,),) = bot.sql(options.replace("options", "CAST(options AS text)"), platform.person(1))
    assert list(json.loads(kept)) == ["erased_at"]
    await bot.pass_time(hours=1)
    assert not posts_with(platform, "has waited")
    assert await bot.ask(1, "hi") == "You said: hi"


async def test_a_hand_over_follows_a_staff_group_that_was_upgraded(launch, telegram):
    bot = await with_support(launch, telegram)
    respond = telegram.respond

    async def upgraded(method, params, perform):
        if method == "sendMessage" and str(params["chat_id"]) == telegram.room_chat(STAFF):
            return telegram_error(400, "Bad Request: upgraded", migrate_to_chat_id=-1077)
        return await respond(method, params, perform)

    telegram.respond = upgraded
    await bot.ask(1, "/human")
    await bot.pass_time(minutes=1)
    assert "needs a person" in telegram.texts("-1077")[0]
