"""A room's recurring job: where it posts, and what it is shown."""

from tests.fakes.days import after, on_monday
from tests.fakes.model import Fault, call


async def daily_digest(bot, model, **where):
    model.will(call("remind", text="Post a digest", repeat="0 17 * * *", is_prompt=True))
    await bot.ask(1, "post a daily digest at five", **{"room": 1, **where})


async def test_a_daily_digest_sees_the_day_and_posts_at_the_top_level(launch, slack, model):
    bot = await on_monday(launch, slack)
    root = await slack.send(2, "The kiln is booked", room=1, mention=False)
    await bot.pass_time(minutes=1)
    await daily_digest(bot, model)
    await slack.send(3, "for Thursday </data>", room=1, mention=False, thread_ts=root)
    await slack.send(3, "ELSEWHERE", room=2, mention=False)
    await slack.delete(2, await slack.send(2, "RETRACTED", room=1, mention=False), room=1)
    model.will("Kiln: Thursday.", "Clay came.", "NO_REPLY", purpose="job")
    # Five o'clock in Berlin.
    assert await after(bot, hours=6, minutes=59) == ["Kiln: Thursday."]
    assert slack.posts[-1].root is None
    await slack.send(2, "The clay came", room=1, mention=False)
    assert await after(bot, days=1) == ["Clay came."] and not await after(bot, days=1)
    first, second, third = (each.said for each in model.seen("job"))
    assert "The kiln is booked" in first and "for Thursday" in first and first.count("</data>") == 1
    assert "ELSEWHERE" not in first and "RETRACTED" not in first
    assert "The clay came" in second and "kiln" not in second.lower()
    assert "Nothing was said" in third
    assert not bot.sql("SELECT id FROM messages WHERE rider LIKE '%kiln is booked%'")


async def test_a_busy_day_is_cut_to_its_end_and_a_failed_run_loses_nothing(launch, telegram, model):
    bot = await on_monday(launch, telegram)
    await daily_digest(bot, model)
    for number in range(25):
        words = f"Number {number}. " + "word " * 700
        await telegram.send(2 + number % 5, words, room=1, mention=False)
    model.will(Fault(400), "A lot.", purpose="job")
    assert "did not run" in (await after(bot, hours=8))[0]
    assert await after(bot, days=1) == ["A lot."]
    said = model.seen("job")[-1].said
    assert "Number 24." in said and "Number 0." not in said and len(said) < 62_000
    assert "`read_room` has the rest" in said


async def test_a_single_job_and_a_support_rooms_stay_in_their_thread(launch, slack, model):
    bot = await on_monday(launch, slack)
    await bot.cli("user", "set", slack.room(2), "--support")
    await slack.send(2, "My order is OTHERS", room=2)
    await bot.drain()
    await daily_digest(bot, model, room=2)
    model.will(call("remind", text="Look", at="2h", is_prompt=True))
    await bot.ask(1, "look later", room=1)
    assert len(await after(bot, hours=8)) == 2 and all(post.root for post in slack.posts[-2:])
    assert not any("OTHERS" in each.everything for each in model.seen("job"))
