"""A room has the bot react to an app's posts."""

import asyncio
from datetime import timedelta

import pytest

from tests.fakes.model import Fault, call

REQUEST = "when CI fails, say why in the thread"


@pytest.fixture
async def bot(slack, launch):
    return await launch(slack, KITHBOT_ADMINS="slack:U3")


async def set_watch(bot, model, app="CI", **more):
    model.will(call("watch", app=app, text=REQUEST, **more), "Will do.")
    return await bot.ask(1, REQUEST, room=1)


async def post(bot, text, app="CI", **options):
    """Post as an app, and return the thread and text of all that the bot sent as a result."""
    slack = bot.platforms[0]
    before = len(slack.posts)
    await slack.post_as_app(app, text, **options)
    await bot.drain()
    return list(
        zip((each.root for each in slack.posts[before:]), slack.texts()[before:], strict=True)
    )


def runs(model):
    return [request for request in model.requests if "This is a watch" in request.said]


async def test_when_ci_fails_say_why_in_the_thread(bot, slack, model):
    await slack.post_as_app("CI", "Build 40 passed")
    assert "May I use" in await set_watch(bot, model, "ci")
    assert "no watches" in await bot.ask(1, "!watches", room=1)
    assert "Watch 1, on CI" in await bot.ask(1, "!yes", room=1)

    model.will("NO_REPLY", "The lock file is stale.")
    assert not await post(bot, "Build 41 passed")
    assert not await post(bot, "Build failed", app="Other")
    assert not await post(bot, "Build failed", room=2)
    failed = await slack.post_as_app("CI", attachments=[{"text": "Build 42 failed: lock file"}])
    await bot.drain()
    assert (slack.posts[-1].root, slack.texts()[-1]) == (failed, "The lock file is stale.")
    assert REQUEST in model.last.said
    assert "CI (app): Build 42 failed: lock file" in model.last.system
    assert "watch" not in model.last.tools
    assert (await bot.model_calls())["watch"] == 2

    assert await bot.ask(2, "how do I fix it?", room=1, mention=False, thread_ts=failed)
    assert "The lock file is stale." in model.last.everything


async def test_a_burst_gets_one_reply_until_the_cooldown_is_over(bot, slack, model):
    await set_watch(bot, model, cooldown="10m")
    release = asyncio.Event()

    async def slowly(_):
        await release.wait()
        return "Why."

    model.will(slowly)
    for number in range(4):
        await slack.post_as_app("CI", f"Build {number} failed")
    release.set()
    await bot.pass_time(minutes=0)
    await bot.pass_time(minutes=9)
    assert not await post(bot, "Build 5 failed")
    assert len(runs(model)) == slack.texts().count("Why.") == 1
    await bot.pass_time(minutes=2)
    assert await post(bot, "Build 6 failed")


async def test_a_post_that_is_edited_into_a_failure_is_answered_once(bot, slack, model):
    await set_watch(bot, model)
    model.will("NO_REPLY", "Why.")
    build = await slack.post_as_app("CI", "Build running")
    await bot.drain()
    for text in ("Build failed", "Build failed after 3 minutes"):
        await slack.edit_as_app(build, text=text)
        await bot.drain()
        await bot.pass_time(minutes=6)
    assert len(runs(model)) == 2
    assert (slack.posts[-1].root, slack.texts()[-1]) == (build, "Why.")


async def test_an_app_that_answers_back_starts_no_loop(bot, slack, model):
    await set_watch(bot, model)
    ((thread, _),) = await post(bot, "Build failed")
    await bot.pass_time(minutes=6)
    assert not await post(bot, "Build failed again", thread_ts=thread)
    for _ in range(22):
        await post(bot, "Build failed again")
        await bot.pass_time(minutes=6)
    assert len(runs(model)) == 20
    assert "rests until someone does" in slack.texts()[-1]
    await slack.send(2, "morning", room=1, mention=False)
    assert await post(bot, "Build failed")


async def test_silent_runs_are_limited_and_old_posts_start_none(bot, model, monkeypatch):
    monkeypatch.setattr("bot.features.watches.reacting.MAX_RUNS_AN_HOUR", 3)
    await set_watch(bot, model)
    model.otherwise = "NO_REPLY"
    await post(bot, "Build failed", at=bot.clock.now() - timedelta(hours=2))
    assert not runs(model)
    for _ in range(5):
        await post(bot, "Build passed")
    assert len(runs(model)) == 3


@pytest.mark.parametrize("meanwhile", ["nothing", "deleted", "removed"])
async def test_a_run_waits_out_an_outage_unless_called_off(bot, slack, model, meanwhile):
    await set_watch(bot, model)
    model.otherwise = Fault(503)
    build = await slack.post_as_app("CI", "Build failed")
    await bot.drain()
    if meanwhile == "deleted":
        await slack.delete(0, build, room=1)
    elif meanwhile == "removed":
        await bot.ask(1, "!watches remove 1", room=1)
    model.otherwise = "Why."
    await bot.pass_time(minutes=2)
    assert ("Why." in slack.texts()) == (meanwhile == "nothing")


async def test_the_author_or_an_admin_removes_a_watch(bot, model):
    await set_watch(bot, model)
    assert "set by Alice" in await bot.ask(2, "!watches", room=1)
    assert "Only whoever set" in await bot.ask(2, "!watches remove 1", room=1)
    assert "no such watch" in await bot.ask(1, "!watches remove 1", room=2)
    assert "Write it as" in await bot.ask(1, "!watches remove one", room=1)
    assert "Removed" in await bot.ask(3, "!watches remove 1", room=1)
    assert not await post(bot, "Build failed")


async def test_bad_requests_are_explained(bot, slack, model):
    await set_watch(bot, model, cooldown="1s")
    assert "from 1m to 7d" in model.last.results[0]
    await slack.post_as_app("CircleCI", "Build passed")
    await set_watch(bot, model)
    await bot.ask(1, "!yes", room=1)
    assert "The apps that post here are: CircleCI" in model.last.results[0]
    assert "no watches" in await bot.ask(1, "!watches", room=1)


async def test_customers_and_direct_chats_get_no_watches(bot, model):
    await bot.cli("user", "set", "slack:C1", "--support")
    await set_watch(bot, model)
    assert "no such tool" in model.last.results[0]
    assert "Only staff" in await bot.ask(1, "!watches", room=1)
    await bot.ask(1, REQUEST)
    assert "watch" not in model.last.tools
    await bot.ask(3, REQUEST, room=1)
    assert "watch" in model.last.tools


async def test_forgetting_and_erasure_reach_posts_and_watches(bot, model):
    model.will(call("watch", app="CI", text="tell us of any quince"), "Will do.")
    await bot.ask(2, "watch CI", room=1)
    await set_watch(bot, model)
    model.otherwise = "NO_REPLY"
    await post(bot, "The quince build failed")
    assert "tell us of any quince" in await bot.ask(3, "!forget quince", room=1)
    await bot.ask(3, "!yes", room=1)
    assert b"quince" not in bot.stored_bytes()
    assert REQUEST in await bot.ask(3, "!watches", room=1)
    await bot.cli("user", "erase", "slack:U1", "--yes")
    assert "no watches" in await bot.ask(3, "!watches", room=1)
